"""The top of every page that shows one case."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets import components
from engine.drawing import markup, viewer
from engine.drawing.words import clinical_name
from engine.errors import InputError
from engine.model import Model
from engine.review import MapView, OpenCase, readouts


def begin(among: pd.Index) -> OpenCase | None:
    """Draw the title and the arrows.

    None if nothing more may be shown: no case, unreadable, unanswered when blind, or out of scope.
    """
    collection, model = visit.collection(), visit.model()
    if not link.get("case"):
        if not len(among):
            st.info("No case matches the filters.")
            st.button("Clear filters", on_click=link.put, kwargs=link.NO_FILTERS)
            return None
        link.put(case=_reference_at(among, 0))
    row = collection.row(link.get("case"))
    with st.container(horizontal=True, vertical_alignment="center"):
        title = st.container()
        _stepper(row, among)
    try:
        case = collection.open(row.id)
    except InputError as error:
        title.html(markup.title(visit.name_of(row)))
        # The reason names the file, and its name can give the diagnosis away.
        st.warning("This image cannot be read." if visit.is_blind() else plain(str(error)))
        return None
    revealed = not visit.is_blind() or _blind_answer(case)
    if revealed and row.digest in visit.desk().shown_anyway:
        case = case.anyway
    title.html(readouts.title(case, visit.name_of(row), bool(revealed)))
    if not revealed:
        _ask_blind(case)
    elif case.refusal(model):
        refuse(case, model)
    else:
        if case.shown_anyway:
            _offer_to_hide(case, model)
        if isinstance(revealed, str):
            st.text(f"Your blind diagnosis: {clinical_name(revealed)}")
        return case
    components.viewer(case.scene([viewer.PHOTO]))
    # Someone may have chosen to see it anyway.
    if revealed and (notes := collection.notes.latest(row.digest)):
        st.html(readouts.notes(notes, visit.models()))
    return None


def refuse(case: OpenCase, model: Model) -> None:
    """The choice is the visitor's own, so it is kept at their desk and stays out of links."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(plain(case.refusal(model)))
        st.button("Show anyway", on_click=visit.desk().shown_anyway.add, args=(case.row.digest,))


def _offer_to_hide(case: OpenCase, model: Model) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(plain(case.flag(model) or case.watermark))
        st.button("Hide again", on_click=visit.desk().shown_anyway.discard, args=(case.row.digest,))


def finish(views: Sequence[MapView]) -> None:
    """Last on a page: compute the maps that were shown as coarse or missing, and redraw."""
    pending = [view for view in views if view.pending]
    for view in visit.track(pending, len(pending), "Computing maps"):
        view.heatmap()
    if pending:
        st.rerun()


def _reference_at(among: pd.Index, position: int) -> str:
    rows = visit.collection().cases.loc[among[max(position, 0) : position + 1]]
    return next((visit.reference(row) for row in rows.itertuples()), "")


def _stepper(row: Any, among: pd.Index) -> None:
    if row.Index in among:
        here = among.get_loc(row.Index)
        position, steps = f"{here + 1:,} of {len(among):,}", (here - 1, here + 1)
    else:
        # It may just have left the list, by being reviewed.
        position, steps = f"{len(among):,} others", (-1, 0)
    components.stepper(row.id, position, *(_reference_at(among, step) for step in steps))


def _blind_answer(case: OpenCase) -> str:
    return case.collection.notes.blind_diagnosis(visit.reviewer(), case.row.digest)


def _ask_blind(case: OpenCase) -> None:
    if not visit.reviewer():
        st.info("Blind review: enter your name at the top, then give your diagnosis.")
        return
    options = [*visit.model().card.classes, "something else"]
    notes, row, reviewer = case.collection.notes, case.row, visit.reviewer()
    key = f"blind-{row.digest}-{reviewer}"

    def record() -> None:
        if answer := st.session_state.get(key):
            notes.save_blind_diagnosis(reviewer, row.digest, row.id, answer)

    chosen = st.pills("Your diagnosis", options, format_func=_label, key=key)
    st.button("Record and reveal", type="primary", disabled=not chosen, on_click=record)


def _label(code: str) -> str:
    return plain(clinical_name(code))
