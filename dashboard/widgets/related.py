"""A case's strongest patches, patches like them, and its lesion's other photographs."""

import re

import streamlit as st

from dashboard import link, visit
from dashboard.viewer.panels import MapView, picture
from dashboard.widgets import components
from dashboard.widgets.tiles import tile
from engine.data.labels import clinical_name
from engine.review import patches as search
from engine.review.collection import OpenCase

SHOWN, MATCHES = 4, 8
_HINT = "Each is one of 625 windows whose mean is the score. Click one to find others like it."


def patches(view: MapView) -> None:
    case, model = view.case, view.model
    for column, sign, side in zip(st.columns(2), (1, -1), ("for", "against"), strict=True):
        found = search.strongest(case.subject(model), view.target, SHOWN, sign)
        items = [
            {
                "value": f"{window[0]}.{window[1]}",
                "picture": picture(search.crop(case.photo, window, model.card.preprocessing)),
                "title": f"{value:+.1f} logits",
            }
            for window, value in found.items()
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
    if not place or max(map(int, place.groups())) >= case.subject(model).prediction.cells.shape[-1]:
        raise link.unknown("patch")
    collection, window = case.collection, (int(place[1]), int(place[2]))
    st.subheader("Similar patches in other lesions")
    searched_for = collection, case.row.id, model.key, window, collection.results.count(model.key)
    if st.session_state.get("similar", (None,))[0] != searched_for:
        found = search.similar(case, model, window, MATCHES, visit.track)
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
    cases = collection.scored(model).cases
    waiting = (~cases["known"] & ~cases["id"].isin(list(collection.unreadable))).sum()
    if waiting > 0 and st.button(f"Search the remaining {waiting:,} too"):
        collection.predict(model, collection.cases.index, visit.track)
        st.rerun()


def same_lesion(case: OpenCase) -> None:
    collection = case.collection
    others = collection.same_lesion(case.row).index.drop(case.row.Index)
    if len(others):
        st.subheader("Other photographs of this lesion")
        rows = collection.scored(visit.model()).cases.loc[others[:24]].itertuples()
        _open(components.gallery([tile(collection, row) for row in rows], "same-lesion"))


def _open(reference: str | None) -> None:
    if reference:
        link.put(case=reference)
        st.rerun()
