"""The filters above the gallery."""

import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from engine.drawing.words import EVALUATIONS, clinical_name
from engine.review import Filters

_RESETS = ("page", "case")


def draw() -> None:
    collection, blind = visit.collection(), visit.is_blind()
    choices = Filters.choices(visit.model())

    def select(label: str, key: str, options: dict[str, str]) -> None:
        if options or link.get(key):
            link.choice(label, key, {"": "All"} | options, resets=_RESETS)

    def values(column: str) -> dict[str, str]:
        return {value: value.capitalize() for value in collection.values(column)}

    with st.container(horizontal=True, vertical_alignment="bottom", key="filters"):
        if not blind:
            link.text("Search", "search", _RESETS, placeholder="Image or lesion id")
            classes = visit.model().card.classes
            # The class in a link may be an empty row of a matrix.
            linked = {link.get("label")} & set(classes)
            select("Recorded diagnosis", "label", collection.diagnoses(linked))
            select("Prediction", "predicted", {code: clinical_name(code) for code in classes})
            select("Right or wrong", "outcome", choices["outcome"])
            # These two come with a cell of a confusion matrix.
            if link.get("selection"):
                select("Measured cases", "selection", choices["selection"])
            if name := link.get("evaluation"):
                select("Measured on", "evaluation", {name: EVALUATIONS.get(name, name)})
        select("Split", "split", values("split"))
        with st.popover("More filters"):
            if not blind:
                link.span("Confidence, %", "confidence", 0, 100, _RESETS)
            if collection.values("age"):
                link.span("Age", "age", 0, 100, _RESETS)
            select("Site", "site", values("site"))
            select("Sex", "sex", values("sex"))
            if not blind or link.get("review") in ("", "new"):
                select("Review", "review", {"new": "Not reviewed"} if blind else choices["review"])


def ready_lists() -> None:
    collection, offered = visit.collection(), Filters.choices(visit.model())["ready"]
    if not link.get("ready"):
        useless = [] if collection.values("label") else ["missed", "mistakes"]
        useless += [] if collection.values("mask_file") else ["outside"]
        offered = {key: title for key, title in offered.items() if key not in useless}
    link.choice("Lists", "ready", offered, "", st.pills, _RESETS, label_visibility="collapsed")


def summary(count: int) -> None:
    """The count, and the filters that no widget in sight shows."""
    chosen = visit.current_filters()
    hidden = [
        chosen.lasso and "inside the lasso",
        chosen.confidence and "confidence {:.0f} to {:.0f}%".format(*chosen.confidence),
        chosen.age and "age {:.0f} to {:.0f}".format(*chosen.age),
        chosen.site,
        chosen.sex,
        Filters.choices(visit.model())["review"].get(chosen.review, "").lower(),
    ]
    said = [f"{count:,} case{'s' * (count != 1)}", *(str(part) for part in hidden if part)]
    st.markdown(plain(", ".join(said)), width="content")
    if chosen != Filters():
        st.button("Clear filters", type="tertiary", on_click=link.put, kwargs=link.NO_FILTERS)
