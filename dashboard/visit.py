"""One visitor's view of the library: which images, which model, who is reviewing."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from dashboard import library, link
from dashboard.text import plain
from engine.errors import InputError
from engine.model import Model
from engine.progress import Item
from engine.review import filters
from engine.review.collection import Collection, OpenCase
from engine.review.uploads import Uploads


def header() -> None:
    st.session_state["models"] = library.current().models()
    # One fixed place for progress, so that a bar never shifts or remounts the page.
    st.session_state["progress"] = st.container(key="progress-bar").empty()
    with st.container(horizontal=True, vertical_alignment="center", key="masthead"):
        st.html('<span class="brand">Lesion<b>Lens</b></span>', width="content")
        shared = library.current().collection
        if uploads().collection:
            sources = {"": shared.name, "uploads": "your uploads"}
            resets = ("case", "page", "list", *link.FILTERS)
            link.choice("Images", "source", sources, resets=resets, **_compact(180))
        else:
            notices = len(shared.dataset.findings.notices())
            aside = f" ({notices} to note under Data)" * bool(notices)
            st.caption(
                plain(f"{len(shared.cases):,} images in {shared.name}{aside}"), width="content"
            )
        st.space("stretch")
        titles = {name: model.title for name, model in models().items()}
        if not titles:
            raise InputError("There are no models: the trained folder is missing.")
        link.choice("Model", "model", titles, resets=("lasso", "page", "patch"), **_compact(160))
        st.text_input("Reviewer", key="reviewer", placeholder="Your name", **_compact(150))
        link.toggle("Blind", "blind", help="Give your own diagnosis before seeing any other.")


def _compact(width: int) -> dict[str, Any]:
    return {"label_visibility": "collapsed", "width": width}


def models() -> dict[str, Model]:
    return st.session_state["models"]


def model() -> Model:
    known = models()
    return known[link.get("model", next(iter(known)))]


def uploads() -> Uploads:
    if "uploads" not in st.session_state:
        st.session_state["uploads"] = Uploads()
    return st.session_state["uploads"]


def collection() -> Collection:
    if not link.get("source"):
        return library.current().collection
    if private := uploads().collection:
        return private
    raise InputError(
        "This link is to an upload, and uploads last only as long as their browser tab."
    )


def reviewer() -> str:
    return " ".join(st.session_state.get("reviewer", "").split())


def is_blind() -> bool:
    return bool(link.get("blind"))


def reference(row: Any) -> str:
    """A case as it goes into a link. A file's name or folder can give its diagnosis away."""
    return row.digest if is_blind() else row.id


def name_of(row: Any) -> str:
    return f"Case {row.digest[:6]}" if is_blind() else row.id


def current_filters() -> filters.Filters:
    pairs = {key: link.numbers(key) for key in ("age", "confidence", "lasso")}
    for key, values in pairs.items():
        if values and (len(values) % 2 or (len(values) > 2) != (key == "lasso")):
            raise link.unknown(key)
    if link.get("ready") not in ("", *filters.LISTS):
        raise link.unknown("ready")
    given: dict[str, Any] = {key: link.get(key) for key in link.FILTERS} | pairs
    chosen = filters.Filters(**given)
    if not is_blind():
        return chosen
    harmless = {key: given[key] for key in ("split", "site", "sex", "age")}
    return replace(
        filters.Filters(**harmless), review=chosen.review if chosen.review == "new" else ""
    )


def selection() -> pd.Index:
    """The rows that the filters in the address leave."""
    images, others = collection(), list(models().values())
    rows = filters.select(images, current_filters(), model(), others, track)
    # In order of name, a folder for each class would be read off the sequence.
    return images.cases["digest"][rows].sort_values().index if is_blind() else rows


def open_case(among: pd.Index) -> OpenCase:
    images = collection()
    if not link.get("case"):
        if not len(among):
            raise InputError("No case matches the filters.")
        link.put(case=reference(next(images.cases.loc[among[:1]].itertuples())))
    return images.open(link.get("case"))


def track(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    """A bar for slow work. Drawing it is also what lets a click interrupt that work."""
    slot, drawn = st.session_state["progress"], time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - drawn > 0.3:
            slot.progress(min(done / max(total, 1), 1.0), plain(f"{label}: {done:,} of {total:,}"))
            drawn = time.monotonic()
    slot.empty()
