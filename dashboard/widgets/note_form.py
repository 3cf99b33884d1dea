"""Taking a note on a case: its answers, its region and the lists that it is pinned to."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard import link, readouts, visit
from dashboard.text import plain
from dashboard.viewer.panels import MapView
from engine.data.images import decode_mask
from engine.errors import InputError
from engine.fidelity.windows import Mask
from engine.review import regions
from engine.review.collection import OpenCase
from engine.store import notes as stored

_NO_REGION = "none"


def pin(case: OpenCase) -> None:
    notes, row = case.collection.notes, case.row
    lists = notes.lists()
    pinned = [name for name, images in lists.items() if row.digest in images]
    key = f"pins-{row.digest}"

    def changed() -> None:
        for name in set(pinned) - set(st.session_state[key]):
            notes.unpin(name, row.digest)
        for name in st.session_state[key]:
            if name.strip():
                notes.pin(name[:100], row.digest, row.id)

    if not visit.is_blind():
        st.session_state[key] = pinned
        st.multiselect(
            "Pinned to",
            list(lists),
            key=key,
            on_change=changed,
            accept_new_options=True,
            placeholder="Choose or name a list",
            width=260,
        )


def _own_notes(case: OpenCase) -> list[stored.Note]:
    notes = case.collection.notes.latest(case.row.digest)
    return [note for note in notes if note.reviewer == visit.reviewer()]


def add_shapes(shapes: list[str]) -> None:
    drawn = [shape for shape in link.get("region").split("_") if shape not in ("", _NO_REGION)]
    link.put(region="_".join(drawn + shapes))


def current_region(case: OpenCase) -> Mask:
    """What is drawn; else an imported mask; else the region of the reviewer's last note."""
    if drawing := link.get("region"):
        return regions.rasterise([] if drawing == _NO_REGION else drawing.split("_"), case.aspect)
    imported = st.session_state.get("imported-region", ("",))
    if imported[0] == case.row.digest:
        return imported[1]
    saved = next((note.region for note in reversed(_own_notes(case))), b"")
    return decode_mask(saved, "The region") if saved else regions.rasterise([], case.aspect)


def region_scores(case: OpenCase, region: Mask, views: Sequence[MapView]) -> None:
    key = f"mask-{case.row.digest}"

    def imported() -> None:
        if file := st.session_state[key]:
            try:
                mask = regions.read_region(file.getvalue(), file.name, case.aspect)
            except InputError as error:
                st.toast(plain(str(error)), duration="long")
            else:
                st.session_state["imported-region"] = case.row.digest, mask
                link.put(region="")

    scores, tools = st.columns([3, 2])
    with tools:
        st.file_uploader(
            "Or import a structure's mask, white on black", key=key, on_change=imported
        )
        st.button("Clear the region", on_click=link.put, kwargs={"region": _NO_REGION})
    if not region.any():
        scores.info("Draw around a structure on any picture, and each map is scored against it.")
        return
    rows = [
        (view.title, found.inside, found.auc, "yes" if found.peak_inside else "no")
        for view in views
        if not view.withheld and not view.pending
        for found in [regions.agreement(view.heatmap(), region)]
    ]
    table = pd.DataFrame(rows, columns=["Map", "Share inside", "Pixel AUC", "Peak inside"])
    scores.dataframe(table.round(2), hide_index=True)
    scores.caption(f"Chance would give a share of {region.mean():.2f} and an AUC of 0.5.")


def draw(case: OpenCase, region: Mask, views: Sequence[MapView]) -> None:
    st.subheader("Notes")
    form, written = st.columns(2)
    with form:
        if views:
            _form(case, region, {f"{v.model.name}:{v.method.name}": v for v in views})
    if entries := case.collection.notes.latest(case.row.digest):
        written.html(readouts.notes(entries, visit.models()))


def _form(case: OpenCase, region: Mask, views: dict[str, MapView]) -> None:
    name = st.selectbox("About the map", list(views), format_func=lambda name: views[name].title)
    row, view = case.row, views[name]
    blank = stored.Note("", row.digest, row.id, view.model.name, view.method.name, view.model.key)
    own = [
        note
        for note in _own_notes(case)
        if (f"{note.model}:{note.method}", note.model_key) == (name, view.model.key)
    ]
    last, key = (own or [blank])[-1], f"{row.digest}-{name}-{own[-1].reviewer if own else ''}"
    with st.form(f"note-{key}", border=False, enter_to_submit=False):
        with st.container(horizontal=True):
            verdict = st.segmented_control(
                "With the prediction, I", stored.VERDICTS, default=last.verdict or None
            )
            plausibility = st.segmented_control(
                "The highlighted region is", stored.PLAUSIBILITY, default=last.plausibility or None
            )
        tags = st.pills("In the picture", stored.TAGS, selection_mode="multi", default=last.tags)
        text = st.text_area("Comment", last.text, max_chars=stored.MAX_TEXT)
        submitted = st.form_submit_button("Save note", type="primary")
    if submitted:
        note = replace(
            blank,
            reviewer=visit.reviewer(),
            verdict=verdict or "",
            plausibility=plausibility or "",
            tags=tuple(tags),
            text=text,
            region=regions.encode_region(region),
        )
        try:
            case.collection.notes.save(note)
        except InputError as error:
            st.error(plain(str(error)))
        else:
            st.success("Saved.")
