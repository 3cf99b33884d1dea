"""The page's address holds the whole view. Widgets only show it and change it.

Streamlit's own binding falls back to a default on an unknown value, so that a link could
quietly open the wrong thing. Here an unknown value is an error.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import streamlit as st

from engine.errors import InputError
from engine.review.filters import Filters

FILTERS = tuple(field.name for field in fields(Filters))
# These follow the visitor from page to page.
_STICKY = ("source", "model", "blind", "case", "list", "panels", *FILTERS)


def get(key: str, default: str = "") -> str:
    return st.query_params.get(key, default)


def put(**values: object) -> None:
    """An empty value removes its key."""
    merged = st.query_params.to_dict() | {key: str(value or "") for key, value in values.items()}
    st.query_params.from_dict({key: value for key, value in merged.items() if value})
    _remember()


def go(page: str, **values: object) -> None:
    merged = _sticky() | {key: str(value or "") for key, value in values.items()}
    st.session_state["sticky"] = {}
    st.switch_page(f"views/{page}.py", query_params={k: v for k, v in merged.items() if v})


def arrive(page: str) -> None:
    """The navigation bar drops the address's settings; bring back the lasting ones."""
    if st.session_state.get("page") != page and not st.query_params:
        put(**st.session_state.get("sticky", {}))
    st.session_state["page"] = page
    _remember()


def forget() -> None:
    put(**{key: "" for key in st.query_params if key != "blind"})


def _sticky() -> dict[str, str]:
    return {key: get(key) for key in _STICKY if get(key)}


def _remember() -> None:
    st.session_state["sticky"] = _sticky()


def numbers(key: str) -> tuple[float, ...]:
    try:
        values = tuple(float(part) for part in get(key).split("_") if part)
    except ValueError as error:
        raise unknown(key) from error
    if not all(map(math.isfinite, values)):
        raise unknown(key)
    return values


def unknown(key: str) -> InputError:
    return InputError(f"This link asks for {key} “{get(key)[:80]}”, which is not available here.")


def _bind(key: str, value: Any, encode: Callable[[Any], object], resets: Sequence[str]) -> Any:
    name = f"link-{key}"
    st.session_state[name] = value

    def changed() -> None:
        put(**dict.fromkeys(resets, ""), **{key: encode(st.session_state[name])})

    return {"key": name, "on_change": changed}


def choice(
    label: str,
    key: str,
    options: Mapping[str, str],
    default: str | None = None,
    widget: Callable[..., Any] = st.selectbox,
    resets: Sequence[str] = (),
    **settings: Any,
) -> str:
    """`options` maps what the address holds to what is shown; the first is the default."""
    value = get(key, next(iter(options)) if default is None else default)
    if value and value not in options:
        raise unknown(key)
    bound = _bind(key, value if value in options else None, lambda chosen: chosen, resets)
    widget(label, list(options), format_func=options.get, **bound, **settings)
    return value


def tabs(key: str, options: Mapping[str, str], resets: Sequence[str] = ()) -> str:
    settings: dict[str, Any] = {"required": True, "label_visibility": "collapsed"}
    return choice("View", key, options, widget=st.segmented_control, resets=resets, **settings)


def choices(label: str, key: str, options: Mapping[str, str], default: Sequence[str]) -> list[str]:
    values = [] if get(key) == "none" else get(key).split(",") if get(key) else list(default)
    if set(values) - options.keys() or len(set(values)) < len(values):
        raise unknown(key)
    bound = _bind(key, values, lambda chosen: ",".join(chosen) or "none", ())
    st.multiselect(label, list(options), format_func=options.__getitem__, **bound)
    return values


def toggle(label: str, key: str, **settings: Any) -> bool:
    return st.toggle(label, **_bind(key, bool(get(key)), int, ()), **settings)


def text(label: str, key: str, resets: Sequence[str] = (), **settings: Any) -> str:
    st.text_input(label, **_bind(key, get(key), str, resets), **settings)
    return get(key)


def count(label: str, key: str, most: int, default: int) -> int:
    value = (numbers(key) or (default,))[0]
    if not 0 <= value <= 10_000:
        raise unknown(key)
    return st.slider(label, 0, most, **_bind(key, min(int(value), most), str, ()))


def span(label: str, key: str, low: int, high: int, resets: Sequence[str]) -> None:
    """A range. The whole range is stored as no setting."""
    values = numbers(key) or (low, high)
    if len(values) != 2 or not low <= values[0] <= values[1] <= high:
        raise unknown(key)

    def encode(chosen: tuple[int, int]) -> str:
        return "" if tuple(chosen) == (low, high) else f"{chosen[0]}_{chosen[1]}"

    shown = tuple(map(int, values))
    st.slider(label, low, high, **_bind(key, shown, encode, resets))
