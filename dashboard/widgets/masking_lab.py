"""Masking by hand, with every model answering."""

from typing import TYPE_CHECKING

import streamlit as st

from dashboard import link, readouts, visit
from dashboard.viewer import panels
from dashboard.widgets import components
from engine.explain.cells import cell_map
from engine.masking.change_of_mind import MOST_WINDOWS, smallest_change_of_mind
from engine.masking.fills import masked_photo
from engine.masking.windows import Mask
from engine.model import Model
from engine.review import regions
from engine.review.collection import OpenCase

if TYPE_CHECKING:
    from engine.masking.session import MaskingSession


def _shapes() -> list[str]:
    return regions.visible_shapes(link.get("mask"))


def _replace(shapes: list[str]) -> None:
    """As one more step, so that Undo brings back what was there."""
    link.put(mask=regions.with_step(link.get("mask"), regions.WIPE, *shapes))


def _undo() -> None:
    link.put(mask=regions.without_last_step(link.get("mask")))


def controls(case: OpenCase, fill: str) -> str:
    tool = link.tabs("tool", {"brush": "Brush", "window": "Windows"})
    st.button("Undo", disabled=not link.get("mask"), on_click=_undo)
    st.button("Reset", disabled=not _shapes(), on_click=_replace, args=([],))
    if st.button(
        "Smallest change of mind", help="A small set of windows that flips the prediction."
    ):
        with st.spinner("Searching"):
            windows = smallest_change_of_mind(case.subject(visit.model()), fill)
        if windows is None:
            st.info(
                f"No set of up to {MOST_WINDOWS} windows was found that changes the prediction."
            )
        else:
            _replace([f"w{row}.{column}" for row, column in windows])
            st.rerun()
    return tool


def _masked(case: OpenCase, model: Model, fill: str, mask: Mask) -> "MaskingSession":
    from engine.masking.session import MaskingSession

    # Taken out while in use: a rerun may start before this one has stopped.
    name, wanted = f"masking-{model.name}", (case.row.digest, model.key, fill)
    made_for, session = st.session_state.pop(name, (None, None))
    if made_for != wanted:
        session = MaskingSession(case.subject(model), fill)
    if (session.mask != mask).any():
        session.jump(mask)
    st.session_state[name] = wanted, session
    return session


def draw(case: OpenCase, fill: str, tool: str) -> None:
    models, model = visit.models(), visit.model()
    mask = regions.rasterise(_shapes(), case.aspect)
    session, card = _masked(case, model, fill, mask), model.card
    method = "evidence" if card.network.is_local else "cam"
    view = panels.MapView.named(f"{model.name}:{method}", case, models, case.predicted(model))
    shown = [{"title": "What the models see", "about": f"{mask.mean():.1%} of the frame is masked"}]
    if card.pooled_head:
        placed = cell_map(card, session.cells, view.target, session.subject.frame.shape)
        shown.append(view.panel(placed))
    photo = panels.picture(masked_photo(case.preview, mask, session.filler))
    windows = panels.windows(view, session.cells)

    pictures, answers = st.columns([5, 2])
    with answers:
        st.html(readouts.answers(case, [model], {model.name: session.probabilities}))
    with pictures:
        scene = panels.scene(case, shown, photo=photo, tool=tool, windows=windows)
        stroke = {"kind": "stroke", "source": link.get("source"), "case": link.get("case")}
        components.viewer(scene, stroke)
    answers.caption("Bars are for the masked image; a tick marks the unedited one.")
    # The slower models answer after the pictures are drawn.
    others = [other for other in models.values() if other is not model]
    masked = {other.name: _masked(case, other, fill, mask).probabilities for other in others}
    st.html(readouts.answers(case, others, masked))
