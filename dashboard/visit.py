"""One visitor's view of the library: which images, which model, who is reviewing."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from dashboard import library, link
from dashboard.desk import KEPT_HOURS, Desk
from dashboard.guard import BROWSER_COOKIE
from dashboard.place import FILTERS
from dashboard.text import plain
from engine.errors import InputError
from engine.model import Model
from engine.progress import Item
from engine.review import PHANTOMS, UPLOADS, Collection, Filters, Lineup, select


def begin() -> None:
    st.session_state["models"] = library.current().models()
    # One fixed place for progress, so that a bar never shifts or remounts the page.
    st.session_state["progress"] = st.container(key="progress-bar").empty()


def start_over() -> None:
    """Keep nothing but blind mode and, if they can still be opened, the images."""
    link.place().forget(keep=("blind", "source"))
    try:
        collection()
    except (InputError, OSError):
        default = library.current().default_source()
        link.put(source=PHANTOMS if link.get("source") == default else default)


def receipt() -> dict[str, Any]:
    """This session's name, the number of the last message received, and why a note was refused."""
    fresh = {"session": secrets.token_hex(16), "number": 0, "refusal": {}}
    return st.session_state.setdefault("receipt", fresh)


def desk() -> Desk:
    """A browser that refuses cookies has one for each session."""
    return library.desks().of(st.context.cookies.get(BROWSER_COOKIE) or receipt()["session"])


def models() -> dict[str, Model]:
    return st.session_state["models"]


def model() -> Model:
    known = models()
    return known[link.get("model", next(iter(known)))]


def lineup() -> Lineup:
    return Lineup(models(), model())


def collection() -> Collection:
    if link.get("source") != UPLOADS:
        return library.current().collection(link.get("source"), track)
    if private := desk().uploads.collection:
        return private
    raise InputError(
        "This link is to an upload. Uploads open only in the browser that made them, until it is"
        f" closed, the server stops, or {KEPT_HOURS} hours pass without a visit."
    )


def reviewer() -> str:
    return desk().reviewer


def is_blind() -> bool:
    return bool(link.get("blind"))


def reference(row: Any) -> str:
    """A case as it goes into a link. A file's name or folder can give its diagnosis away."""
    return row.digest if is_blind() else row.id


def name_of(row: Any) -> str:
    return f"Case {row.digest[:6]}" if is_blind() else row.id


def current_filters() -> Filters:
    pairs = {key: link.numbers(key) for key in ("age", "confidence", "lasso")}
    for key, values in pairs.items():
        if values and (len(values) % 2 or (len(values) > 2) != (key == "lasso")):
            raise link.unknown(key)
    for key, names in Filters.choices(model()).items():
        if link.get(key) not in ("", *names):
            link.drop(key)
    if link.get("evaluation") and evaluated(link.get("evaluation")).empty:
        link.drop("evaluation")
    given: dict[str, Any] = {key: link.get(key) for key in FILTERS} | pairs
    chosen = Filters(**given)
    if not is_blind():
        return chosen
    harmless = {key: given[key] for key in ("split", "site", "sex", "age")}
    return replace(Filters(**harmless), review=chosen.review if chosen.review == "new" else "")


def evaluated(name: str) -> pd.Series:
    return library.current().evaluated(model(), name)


def selection(chosen: Filters | None = None) -> pd.Index:
    """The rows that some filters leave, by default those in the address."""
    images, chosen = collection(), chosen or current_filters()
    rows = select(
        images,
        chosen,
        model(),
        list(models().values()),
        track,
        blind_reader=reviewer() if is_blind() else None,
        evaluated=evaluated(chosen.evaluation) if chosen.evaluation else None,
    )
    # In order of name, a folder for each class would be read off the sequence.
    return images.cases["digest"][rows].sort_values().index if is_blind() else rows


def track(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    """A bar for slow work. Drawing it is also what lets a click interrupt that work."""
    slot, drawn = st.session_state["progress"], time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - drawn > 0.3:
            slot.progress(min(done / max(total, 1), 1.0), plain(f"{label}: {done:,} of {total:,}"))
            drawn = time.monotonic()
    slot.empty()
