"""The top of every page that shows one case."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from dashboard import link, readouts, visit
from dashboard.text import plain
from dashboard.viewer import panels
from dashboard.viewer.panels import MapView
from dashboard.widgets import components
from engine.data.labels import clinical_name
from engine.review.collection import OpenCase

# Settings that belong to one case.
_PER_CASE = dict.fromkeys(("patch", "mask", "region", "class", "versus"), "")


def switch_to(reference: str) -> None:
    link.put(case=reference, **_PER_CASE)


def begin(among: pd.Index) -> OpenCase | None:
    """Draw the title. None if nothing more may be shown: unanswered when blind, or out of scope."""
    case, model = visit.open_case(among), visit.model()
    revealed = not visit.is_blind() or _blind_answer(case)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(readouts.title(case, visit.name_of(case.row), bool(revealed)), width="stretch")
        _stepper(case, among)
    if not revealed:
        _ask_blind(case)
    elif case.out_of_scope(model):
        st.html(readouts.answers(case, [model]))
    else:
        if isinstance(revealed, str):
            st.text(f"Your blind diagnosis: {clinical_name(revealed)}")
        return case
    components.viewer(panels.scene(case, [panels.PHOTO]))
    return None


def finish(views: Sequence[MapView]) -> None:
    """Last on a page: compute the maps that were shown as coarse or missing, and redraw."""
    pending = [view for view in views if view.pending]
    for view in visit.track(pending, len(pending), "Computing maps"):
        view.heatmap()
    if pending:
        st.rerun()


def _stepper(case: OpenCase, among: pd.Index) -> None:
    def at(position: int) -> str:
        rows = case.collection.cases.loc[among[max(position, 0) : position + 1]]
        return next((visit.reference(row) for row in rows.itertuples()), "")

    if case.row.Index in among:
        here = among.get_loc(case.row.Index)
        components.stepper(f"{here + 1:,} of {len(among):,}", at(here - 1), at(here + 1), switch_to)
    else:
        # It may just have left the list, by being reviewed.
        components.stepper(f"{len(among):,} others", "", at(0), switch_to)


def _blind_answer(case: OpenCase) -> str:
    return case.collection.notes.blind_diagnosis(visit.reviewer(), case.row.digest)


def _ask_blind(case: OpenCase) -> None:
    if not visit.reviewer():
        st.info("Blind review: enter your name at the top, then give your diagnosis.")
        return
    options = [*visit.model().card.classes, "something else"]
    answer = st.pills("Your diagnosis", options, format_func=_label, key=f"blind-{case.row.digest}")
    if st.button("Record and reveal", type="primary", disabled=not answer) and answer:
        notes, row = case.collection.notes, case.row
        notes.save_blind_diagnosis(visit.reviewer(), row.digest, row.id, answer)
        st.rerun()


def _label(code: str) -> str:
    return plain(clinical_name(code))
