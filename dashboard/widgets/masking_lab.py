"""Masking by hand, with every model answering."""

import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets import components
from engine.errors import InputError
from engine.review import HandMasking, OpenCase, Sketch, readouts


def _sketch() -> Sketch:
    return Sketch(link.get("mask"))


def _reset() -> None:
    link.put(mask=_sketch().replaced_by([]).text)


def _undo() -> None:
    link.put(mask=_sketch().undone().text)


def controls(case: OpenCase, fill: str) -> str:
    tool = link.tabs("tool", {"brush": "Brush", "window": "Windows"})
    st.button("Undo", disabled=not link.get("mask"), on_click=_undo)
    st.button("Reset", disabled=not _sketch().shapes, on_click=_reset)
    if st.button(
        "Smallest change of mind", help="A small set of windows that flips the prediction."
    ):
        try:
            with st.spinner("Searching"):
                windows = HandMasking.change_of_mind(case, visit.model(), fill)
        except InputError as error:
            st.info(plain(str(error)))
        else:
            link.put(mask=_sketch().replaced_by(windows).text)
            st.rerun()
    return tool


def draw(case: OpenCase, fill: str, tool: str) -> None:
    lineup, model, sketch = visit.lineup(), visit.model(), _sketch()
    masking = st.session_state.setdefault("hand-masking", HandMasking())
    scene = masking.scene(lineup.leading_view(case, case.predicted(model)), fill, sketch, tool)

    pictures, answers = st.columns([5, 2])
    with answers:
        masked = {model.name: masking.probabilities(case, model, fill, sketch)}
        st.html(readouts.answers(case, [model], masked))
    with pictures:
        stroke = {"kind": "stroke", "source": link.get("source"), "case": link.get("case")}
        components.viewer(scene, stroke)
    answers.caption("Bars are for the masked image; a tick marks the unedited one.")
    # The slower models answer after the pictures are drawn.
    others = [other for other in lineup.models.values() if other is not model]
    masked = {other.name: masking.probabilities(case, other, fill, sketch) for other in others}
    st.html(readouts.answers(case, others, masked))
