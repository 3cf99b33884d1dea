"""The browser components."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from dashboard.viewer import panels

_HERE = Path(__file__).parent
_STEPPER = """<nav><button aria-label="Previous case">←</button><span></span>
<button aria-label="Next case">→</button><button>Full screen</button></nav>"""
_STEPPER_STYLE = """nav { display: flex; gap: 0.5rem; align-items: center; white-space: nowrap; }
button { font: inherit; color: inherit; background: none; border: 1px solid #8886; cursor: pointer;
  border-radius: 6px; padding: 0.3rem 0.8rem; } button:disabled { opacity: 0.35; }"""


@cache
def _component(name: str) -> Callable[..., Any]:
    if name == "viewer":
        return st.components.v2.component(name, css=panels.CSS, js=panels.JS)
    js = (_HERE / f"{name}.js").read_text("utf-8")
    if name == "stepper":
        return st.components.v2.component(name, html=_STEPPER, css=_STEPPER_STYLE, js=js)
    return st.components.v2.component(name, css=(_HERE / f"{name}.css").read_text("utf-8"), js=js)


def viewer(scene: dict[str, Any], on_shapes: Callable[[list[str]], None] | None = None) -> None:
    """`on_shapes` gets what was drawn with the scene's tool, before the page is drawn again."""
    state = st.session_state

    def drawn() -> None:
        new = [shape for shape in state["viewer"]["shapes"] if shape[0] > state.get("received", 0)]
        if new and on_shapes:
            state["received"] = new[-1][0]
            on_shapes([str(shape) for _, shape in new])

    data = scene | {"received": state.get("received", 0)}
    _component("viewer")(key="viewer", data=data, on_shapes_change=drawn)


def gallery(items: Sequence[dict[str, Any]], key: str, tile: int = 150) -> str | None:
    """Items have a `value`, `picture`, `title`, `lines` and `flags`. Returns a clicked value."""
    data = {"items": list(items), "tile": tile}
    return _component("gallery")(key=key, data=data, on_chosen_change=lambda: None).chosen


def scorecard(columns: Sequence[dict[str, Any]], rows: Sequence[dict[str, Any]]) -> str | None:
    """Returns the `value` of a clicked cell."""
    data = {"columns": list(columns), "rows": list(rows)}
    return _component("scorecard")(key="scorecard", data=data, on_chosen_change=lambda: None).chosen


def stepper(position: str, previous: str, following: str, on_step: Callable[[str], None]) -> None:
    def stepped() -> None:
        if chosen := st.session_state["stepper"].get("chosen"):
            on_step(chosen)

    data = {"position": position, "previous": previous, "next": following}
    _component("stepper")(key="stepper", data=data, width="content", on_chosen_change=stepped)
