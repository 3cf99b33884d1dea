"""What the views of a study share: its choices, its sentences and its cases."""

from collections.abc import Sequence

import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets import components, measurements
from dashboard.widgets.tiles import tile
from engine.results import FidelityStudy

SHOWN_CASES = 8
_ENDS = {"worst": "Worst cases", "best": "Best cases"}


def choose_guide(study: FidelityStudy, column: str) -> str:
    measured = {name: study.guides[name] for name in study.scores[column]}
    return link.choice("Method", "guide", measured, width=330)


def choose_column(study: FidelityStudy, test: str) -> str:
    columns = {name: study.columns[name] for name in study.scores}
    titles = {name: column.title for name, column in columns.items() if column.test == test}
    return link.choice("Measure", "score", titles, width=290)


def with_references(study: FidelityStudy, guide: str, references: Sequence[str]) -> list[str]:
    wanted = dict.fromkeys([guide, next(iter(study.guides)), *references])
    return [name for name in wanted if name in study.guides]


def cases(study: FidelityStudy, column: str, guide: str) -> None:
    """The cases behind one number of the scorecard, from either end."""
    st.subheader(plain(f"{study.guides[guide]}: cases"))
    if visit.is_blind():
        st.info("Switch blind mode off to see the cases.")
        return
    ranked = study.ranked_cases(column, guide, worst_first(), SHOWN_CASES)
    collection = visit.collection()
    found = study.found_among(ranked, collection.scored(visit.model()).cases)
    if len(found) < len(ranked):
        names = {"id": "Case", "value": study.columns[column].title}
        measurements.table(ranked[list(names)].rename(columns=names), "cases", study.dataset)
        st.caption(plain(f"Open {study.results['dataset']} under Data to see their pictures."))
        return
    tiles = [tile(collection, row) for row in found.itertuples()]
    for item, value in zip(tiles, found["value"], strict=True):
        item["lines"] = [f"Score {value:.2f}", *item.get("lines", [])]
    if chosen := components.gallery(tiles, "cases"):
        link.go("compare", **link.NO_FILTERS | {"case": chosen, "panels": study.map_of(guide)})


def worst_first() -> bool:
    return link.tabs("end", _ENDS) == "worst"


def bullets(sentences: Sequence[str]) -> None:
    st.markdown("\n".join(f"- {plain(sentence)}" for sentence in sentences))
