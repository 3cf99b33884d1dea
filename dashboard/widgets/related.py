"""A case's strongest patches, patches like them, and its lesion's other photos."""

import re

import streamlit as st

from dashboard import link, visit
from dashboard.widgets import components
from dashboard.widgets.tiles import tile
from engine.drawing.viewer import picture
from engine.drawing.words import clinical_name
from engine.review import MapView, OpenCase

SHOWN, MATCHES = 4, 8
_HINT = "Each is one of 625 windows whose mean is the score. Click one to find others like it."


def patches(view: MapView) -> None:
    for column, sign, side in zip(st.columns(2), (1, -1), ("for", "against"), strict=True):
        items = [
            {
                "value": f"{window[0]}.{window[1]}",
                "picture": picture(crop),
                "title": f"{value:+.1f} logits",
            }
            for window, value, crop in view.strongest_patches(SHOWN, sign)
        ]
        with column:
            st.subheader(f"Strongest patches {side}")
            if chosen := components.gallery(items, f"patches-{side}", tile=130):
                link.put(patch=chosen)
            st.caption(_HINT if items else "There are none.")
    if link.get("patch"):
        _similar(view)


def _similar(view: MapView) -> None:
    case, model, place = view.case, view.model, re.fullmatch(r"(\d+)\.(\d+)", link.get("patch"))
    if not place or not view.has_window(window := (int(place[1]), int(place[2]))):
        raise link.unknown("patch")
    collection = case.collection
    st.subheader("Similar patches in other lesions")
    searched_for = collection, case.row.id, model.key, window, collection.results.count(model.key)
    if st.session_state.get("similar", (None,))[0] != searched_for:
        found = view.similar_patches(window, MATCHES, visit.track)
        st.session_state["similar"] = searched_for, found
    matches, searched = st.session_state["similar"][1]
    items = [
        {
            "value": visit.reference(match.row),
            "picture": picture(match.crop),
            "title": "" if visit.is_blind() else clinical_name(match.row.label),
            "lines": [visit.name_of(match.row), f"similarity {match.similarity:.2f}"],
        }
        for match in matches
    ]
    _open(components.gallery(items, "similar-patches", tile=130))
    st.caption(f"From the {searched:,} other images that have been predicted so far.")
    waiting = len(collection.unpredicted(model))
    if waiting > 0 and st.button(f"Search the remaining {waiting:,} too"):
        collection.predict(model, collection.cases.index, visit.track)
        st.rerun()


def same_lesion(case: OpenCase) -> None:
    collection = case.collection
    others = collection.same_lesion(case.row).index.drop(case.row.Index)
    if len(others):
        st.subheader("Other photos of this lesion")
        rows = collection.scored(visit.model()).cases.loc[others[:24]].itertuples()
        _open(components.gallery([tile(collection, row) for row in rows], "same-lesion"))


def _open(reference: str | None) -> None:
    if reference:
        link.put(case=reference)
        st.rerun()
