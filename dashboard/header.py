"""The bar on every page: which images, which model, who is reviewing."""

from typing import Any

import streamlit as st

from dashboard import inbox, library, link, visit
from dashboard.text import plain
from dashboard.widgets import components
from engine.errors import InputError
from engine.review import PHANTOMS, UPLOADS


def draw() -> None:
    visit.begin()
    with st.container(horizontal=True, vertical_alignment="center", key="masthead"):
        st.html('<span class="brand">Lesion<b>Lens</b></span>', width="content")
        images = st.container(horizontal=True, vertical_alignment="center")
        model = st.container(width=160)
        # First, since the visitor's work arrives through it and the rest may fail.
        _reviewer()
        link.toggle(
            "Blind", "blind", resets=("page",), help="Give your own diagnosis before any other."
        )
    notices = st.container()
    with model:
        _model()
    with images:
        _images()
    if (refused := st.session_state.get("refused-uploads")) and not visit.is_blind():
        notices.warning("\n\n".join(map(plain, refused)))
        notices.button("Dismiss", on_click=st.session_state.pop, args=("refused-uploads", None))


def _reviewer() -> None:
    inbox.receive(st.session_state.get("reviewer"))
    # Just after a change of page, only the component itself has its state.
    if inbox.receive(components.reviewer()):
        st.rerun()


def _model() -> None:
    titles = {name: model.title for name, model in visit.models().items()}
    if not titles:
        raise InputError("There are no models: the trained folder is missing.")
    resets = ("lasso", "page", "patch", "evaluation")
    link.choice("Model", "model", titles, resets=resets, **_compact(160))


def _images() -> None:
    shared = library.current()
    if not link.get("source"):
        link.put(source=shared.default_source())
    collection, sources = visit.collection(), shared.titles(link.get("source"))
    if visit.desk().uploads.collection:
        sources = (sources or {PHANTOMS: "the phantoms"}) | {UPLOADS: "your uploads"}
    if len(sources) > 1:
        link.choice("Images", "source", sources, resets=tuple(link.NO_FILTERS), **_compact(200))
    count, notices = len(collection.cases), len(collection.dataset.findings.notices())
    said = f"{count:,} image{'s' * (count != 1)}" + f" in {collection.name}" * (len(sources) < 2)
    st.caption(plain(said + f" ({notices} to note under Data)" * bool(notices)))


def _compact(width: int) -> dict[str, Any]:
    return {"label_visibility": "collapsed", "width": width}
