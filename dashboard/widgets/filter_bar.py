"""The filters above the gallery."""

from collections.abc import Callable

import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from engine.data import labels
from engine.review import filters

_RESETS = ("page", "case")


def draw() -> None:
    collection, blind = visit.collection(), visit.is_blind()

    def select(label: str, key: str, options: dict[str, str]) -> None:
        if options or link.get(key):
            link.choice(label, key, {"": "All"} | options, resets=_RESETS)

    def values(column: str, name: Callable[[str], str] = str.capitalize) -> dict[str, str]:
        return {value: name(value) for value in labels.ordered(collection.values(column))}

    with st.container(horizontal=True, vertical_alignment="bottom", key="filters"):
        if not blind:
            link.text("Search", "search", _RESETS, placeholder="Image or lesion id")
            select("Recorded diagnosis", "label", values("label", labels.clinical_name))
            classes = visit.model().card.classes
            select(
                "Prediction", "predicted", {code: labels.clinical_name(code) for code in classes}
            )
            select("Right or wrong", "outcome", filters.OUTCOMES)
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


def ready_lists() -> None:
    collection, offered = visit.collection(), dict(filters.LISTS)
    if not link.get("ready"):
        useless = [] if collection.values("label") else ["missed", "mistakes"]
        useless += [] if collection.values("mask_file") else ["outside"]
        offered = {key: title for key, title in offered.items() if key not in useless}
    link.choice("Lists", "ready", offered, "", st.pills, _RESETS, label_visibility="collapsed")


def summary(count: int) -> None:
    """The count, and the filters that no widget in sight shows."""
    chosen = visit.current_filters()
    hidden = [
        chosen.truth and f"recorded as {labels.clinical_name(chosen.truth)}",
        chosen.selection and f"among the {chosen.selection} cases of Results",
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
        cleared = dict.fromkeys((*link.FILTERS, *_RESETS), "")
        st.button("Clear filters", type="tertiary", on_click=link.put, kwargs=cleared)
