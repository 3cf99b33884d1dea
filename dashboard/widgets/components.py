"""The browser components."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from dashboard import link, visit
from engine.drawing import markup
from engine.drawing.viewer import CSS, JS
from engine.review import Drafts

_HERE = Path(__file__).parent
# A component is a single inline module, so what it shares with others is put in front of it.
_SHARED_SCRIPTS = {"viewer": ["outbox"], "note": ["outbox"], "reviewer": ["history", "outbox"]}


@cache
def _component(name: str) -> Callable[..., Any]:
    def read(file: str) -> str:
        return (_HERE / file).read_text("utf-8")

    shared = "".join(read(f"{script}.js") for script in _SHARED_SCRIPTS.get(name, ()))
    if name == "viewer":
        return st.components.v2.component(name, css=CSS, js=shared + JS)
    html = None
    if (_HERE / f"{name}.html").exists():
        html = markup.template(_HERE / f"{name}.html").render(form=Drafts)
    js = shared + read(f"{name}.js")
    return st.components.v2.component(name, html=html, css=read(f"{name}.css"), js=js)


def viewer(scene: dict[str, Any], message: dict[str, Any] | None = None) -> None:
    """Each shape drawn with the scene's tool is posted to the inbox as part of `message`."""
    data = scene | {"message": message, "received": visit.receipt()["number"]}
    _component("viewer")(key="viewer", data=data)


def reviewer() -> Any:
    """Returns its state, which holds the browser's outbox."""
    data = {"name": visit.reviewer(), "desk": visit.desk().mark, "receipt": visit.receipt()}
    draw = _component("reviewer")
    return draw(key="reviewer", data=data, width=150, on_outbox_change=lambda: None)


def note(about: dict[str, Any], answers: dict[str, Any], unsaved: bool, saved: str) -> None:
    """`saved` is what to say of a note that has been saved, or "" if there is none."""
    data = {"about": about, "answers": answers, "unsaved": unsaved, "saved": saved}
    _component("note")(key="note", data=data | {"receipt": visit.receipt()})


def gallery(items: Sequence[dict[str, Any]], key: str, tile: int = 150) -> str | None:
    """Items have a `value`, `picture`, `title`, `lines` and `flags`. Returns a clicked value."""
    data = {"items": list(items), "tile": tile}
    return _component("gallery")(key=key, data=data, on_chosen_change=lambda: None).chosen


def scorecard(columns: Sequence[dict[str, Any]], rows: Sequence[dict[str, Any]]) -> str | None:
    """Returns the `value` of a clicked cell."""
    data = {"columns": list(columns), "rows": list(rows)}
    return _component("scorecard")(key="scorecard", data=data, on_chosen_change=lambda: None).chosen


def stepper(case: str, position: str, previous: str, following: str) -> None:
    def stepped() -> None:
        if chosen := st.session_state["stepper"].get("chosen"):
            link.put(case=chosen)

    data = {"case": case, "position": position, "previous": previous, "next": following}
    _component("stepper")(key="stepper", data=data, width="content", on_chosen_change=stepped)
