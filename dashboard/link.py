"""A tab's place, the address that mirrors it, and the widgets that show it and change it.

The address is read only when it is opened or comes from the browser's history. At other times it
lags behind on a slow connection, and believing it would undo the visitor's last step.

Streamlit's own binding falls back to a default on an unknown value, so that a link could
quietly open the wrong thing. Here an unknown value in a link is an error.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from dashboard.place import FILTERS, Place
from engine.errors import InputError

NO_FILTERS = dict.fromkeys((*FILTERS, "page", "case"), "")
_VIEWER = "view"  # zoom and opacity, which the viewer keeps in the address by itself


def place() -> Place:
    return st.session_state.setdefault("place", Place())


def get(key: str, default: str = "") -> str:
    return place().settings.get(key, default)


def put(**values: object) -> None:
    """An empty value removes its key."""
    place().change(values)
    publish()


def go(page: str, /, **values: object) -> None:
    place().turn_to(page)
    place().change(values)
    st.switch_page(f"views/{page}.py", query_params=place().settings)


def arrive(page: str) -> None:
    here, address = place(), _address()
    context: Any = get_script_run_ctx()
    moved = bool(here.page) and (page != here.page or context.is_history_navigation)
    if not here.page or context.is_history_navigation or (page != here.page and address):
        here.restore(page, address)
    else:
        here.turn_to(page)  # the navigation bar gives no settings
    # The answer to the step before may have overwritten the address since this one was sent.
    publish(always=moved)


def publish(always: bool = False) -> None:
    if always or _address() != place().settings:
        zoom = {key: value for key, value in st.query_params.items() if key == _VIEWER}
        st.query_params.from_dict(place().settings | zoom)


def _address() -> dict[str, str]:
    return {key: value for key, value in st.query_params.items() if value and key != _VIEWER}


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


def drop(key: str) -> None:
    """For a setting that is not on offer. If another control ruled it out, it just gives way."""
    if not place().trusted:
        raise unknown(key)
    put(**{key: ""})


def mirror(name: str, value: Any, on_change: Callable[[Any], None], options: Any = None) -> Any:
    """The key and callback for a widget whose value is owned elsewhere, and given as its default.

    If anything but the widget changed the value, it gets a new key. Setting its state instead
    would race with what the visitor is doing to it meanwhile.
    """
    drawn = st.session_state.setdefault("mirrors", {})
    number, *shown = drawn.get(name, (0, value, options))
    if shown != [value, options] or st.session_state.get(f"{name}-{number}", value) != value:
        number += 1
    drawn[name], key = (number, value, options), f"{name}-{number}"

    def changed() -> None:
        place().trusted = True
        chosen = st.session_state[key]
        if drawn[name][0] == number:
            drawn[name] = number, chosen, options
        on_change(chosen)

    return {"key": key, "on_change": changed}


def _bind(
    key: str,
    value: Any,
    encode: Callable[[Any], object],
    resets: Sequence[str] = (),
    options: Any = None,
) -> Any:
    def changed(chosen: Any) -> None:
        put(**dict.fromkeys(resets, ""), **{key: encode(chosen)})

    return mirror(f"link-{key}", value, changed, options)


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
    if get(key) and get(key) not in options:
        drop(key)
    value = get(key, next(iter(options)) if default is None else default)
    shown = value if value in options else None
    if widget == st.selectbox:
        settings["index"] = list(options).index(value)
    else:
        settings["default"] = shown
    bound = _bind(key, shown, lambda chosen: chosen, resets, options)
    widget(label, list(options), format_func=options.get, **bound, **settings)
    return value


def tabs(key: str, options: Mapping[str, str], resets: Sequence[str] = ()) -> str:
    settings: dict[str, Any] = {"required": True, "label_visibility": "collapsed"}
    return choice("View", key, options, widget=st.segmented_control, resets=resets, **settings)


def choices(label: str, key: str, options: Mapping[str, str], default: Sequence[str]) -> list[str]:
    values = [] if get(key) == "none" else get(key).split(",") if get(key) else list(default)
    if set(values) - options.keys() or len(set(values)) < len(values):
        drop(key)
        values = list(default)
    bound = _bind(key, values, lambda chosen: ",".join(chosen) or "none", options=options)
    st.multiselect(label, list(options), values, format_func=options.__getitem__, **bound)
    return values


def toggle(label: str, key: str, resets: Sequence[str] = (), **settings: Any) -> bool:
    value = bool(get(key))
    st.toggle(label, value, **_bind(key, value, int, resets), **settings)
    return value


def text(label: str, key: str, resets: Sequence[str] = (), **settings: Any) -> str:
    st.text_input(label, get(key), **_bind(key, get(key), str, resets), **settings)
    return get(key)


def count(label: str, key: str, most: int, default: int) -> int:
    asked = (numbers(key) or (default,))[0]
    if not 0 <= asked <= 10_000:
        raise unknown(key)
    value = min(int(asked), most)
    st.slider(label, 0, most, value, **_bind(key, value, str, options=most))
    return value


def span(label: str, key: str, low: int, high: int, resets: Sequence[str]) -> None:
    """A range. The whole range is stored as no setting."""
    values = numbers(key) or (low, high)
    if len(values) != 2 or not low <= values[0] <= values[1] <= high:
        raise unknown(key)

    def encode(chosen: tuple[int, int]) -> str:
        return "" if tuple(chosen) == (low, high) else f"{chosen[0]}_{chosen[1]}"

    shown = int(values[0]), int(values[1])
    st.slider(label, low, high, shown, **_bind(key, shown, encode, resets))
