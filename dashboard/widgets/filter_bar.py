"""The filters above the gallery."""

import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets.measurements import OFFICIAL, SELECTIONS
from engine.data import labels
from engine.review import filters
from engine.review.collection import Collection

_RESETS = ("page", "case")


def draw() -> None:
    collection, blind = visit.collection(), visit.is_blind()

    def select(label: str, key: str, options: dict[str, str]) -> None:
        if options or link.get(key):
            link.choice(label, key, {"": "All"} | options, resets=_RESETS)

    def values(column: str) -> dict[str, str]:
        return {value: value.capitalize() for value in labels.ordered(collection.values(column))}

    with st.container(horizontal=True, vertical_alignment="bottom", key="filters"):
        if not blind:
            link.text("Search", "search", _RESETS, placeholder="Image or lesion id")
            classes = visit.model().card.classes
            select("Recorded diagnosis", "label", _diagnoses(collection, classes))
            select(
                "Prediction", "predicted", {code: labels.clinical_name(code) for code in classes}
            )
            select("Right or wrong", "outcome", filters.OUTCOMES)
            # These two come with a cell of a confusion matrix.
            if link.get("selection"):
                select("Measured cases", "selection", SELECTIONS)
            if name := link.get("evaluation"):
                select("Measured on", "evaluation", {name: OFFICIAL.get(name, name)})
        select("Split", "split", values("split"))
        with st.popover("More filters"):
            if not blind:
                link.span("Confidence, %", "confidence", 0, 100, _RESETS)
            if collection.values("age"):
                link.span("Age", "age", 0, 100, _RESETS)
            select("Site", "site", values("site"))
            select("Sex", "sex", values("sex"))
            if not blind or link.get("review") in ("", "new"):
                select(
                    "Review", "review", {"new": "Not reviewed"} if blind else filters.REVIEW_STATES
                )


def _diagnoses(collection: Collection, classes: tuple[str, ...]) -> dict[str, str]:
    """Those recorded, and the model's class in the link, which may be an empty row of a matrix."""
    offered = {*collection.values("label"), *({link.get("label")} & set(classes))}
    return {label: labels.clinical_name(label) for label in labels.ordered(offered)}


def ready_lists() -> None:
    collection, offered = visit.collection(), dict(filters.LISTS)
    if not link.get("ready"):
        useless = [] if collection.values("label") else ["missed", "mistakes"]
        has_evidence = collection.values("mask_file") and visit.model().card.pooled_head
        useless += [] if has_evidence else ["outside"]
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
        filters.REVIEW_STATES.get(chosen.review, "").lower(),
    ]
    said = [f"{count:,} case{'s' * (count != 1)}", *(str(part) for part in hidden if part)]
    st.markdown(plain(", ".join(said)), width="content")
    if chosen != filters.Filters():
        st.button("Clear filters", type="tertiary", on_click=link.put, kwargs=link.NO_FILTERS)
