"""Ways to bring images in: upload, open a folder, download."""

from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from dashboard import library, link, visit
from dashboard.desk import KEPT_HOURS
from dashboard.text import plain
from engine.errors import InputError
from engine.review import UPLOADS


def draw() -> None:
    columns = st.columns(3, border=True)
    for column, part in zip(columns, (_upload, _open_folder, _download), strict=True):
        with column:
            part()


def _upload() -> None:
    st.markdown("**Try your own dermoscopic photos**")
    st.caption(
        "Only this browser can open them. They lose their metadata and are not written to disk."
    )
    # A new key empties the widget.
    batch = st.session_state.setdefault("upload-batch", 0)
    files = st.file_uploader(
        "Photos",
        accept_multiple_files=True,
        key=f"upload-{batch}",
        label_visibility="collapsed",
    )
    added, problems = [], []
    for file in files or ():
        try:
            added.append(visit.desk().uploads.add(file.name, file.getvalue()))
        except InputError as error:
            problems.append(str(error))
        # Streamlit would keep the original, metadata and all, until the session ends.
        context: Any = get_script_run_ctx()
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)
    if files:
        st.session_state.update({"upload-batch": batch + 1, "refused-uploads": problems})
        if added:
            link.go("compare", **link.NO_FILTERS | {"source": UPLOADS, "case": added[0]})
        st.rerun()


def own_uploads() -> None:
    shared, desk = library.current(), visit.desk()
    st.subheader("Your uploads")
    st.write(
        "They and their notes are lost when this browser is closed, the server stops, or"
        f" {KEPT_HOURS} hours pass without a visit."
    )
    if shared.local:
        label, outcome = "Save uploads and their notes", "Saving keeps a copy in your workspace."
    else:
        label = "Share uploads and their notes with everyone"
        outcome = (
            "Sharing keeps a copy on the server, where everyone who can open this dashboard will"
            " see the pictures, their file names and your notes."
        )
    st.write(outcome)

    def forget() -> None:
        desk.forget_uploads()
        if link.get("source") == UPLOADS:
            link.put(source="", **link.NO_FILTERS)

    with st.container(horizontal=True):
        if st.button(label):
            link.go("browse", source=shared.keep(desk.uploads), **link.NO_FILTERS)
        st.button("Forget uploads and their notes", on_click=forget)


def _open_folder() -> None:
    st.markdown("**Open a dataset**")
    if not library.current().local:
        st.caption("Whoever runs this server chooses it, with `lesionlens serve --data PATH`.")
        return
    st.caption("An ISIC or HAM10000 download, zipped or not, or any folder of photos.")
    with st.form("open", border=False):
        path = st.text_input("Folder or zip", placeholder="Path", label_visibility="collapsed")
        if st.form_submit_button("Open") and path.strip():
            _open(Path(path.strip().strip("\"'")))


def _download() -> None:
    st.markdown("**Get real images**")
    shared = library.current()
    if not shared.local:
        st.caption(f"Run `lesionlens data download {shared.sample}` on the server.")
        return
    st.caption(plain(f"ISIC 2018's 193 validation images. {shared.sample_licence}"))
    if st.button(f"Accept and download {shared.sample_size}"):
        try:
            folder = shared.download_sample(visit.track)
        except InputError as error:
            st.error(plain(str(error)))
        else:
            _open(folder)


def _open(path: Path) -> None:
    try:
        source = library.current().open(path, visit.track)
    except InputError as error:
        st.error(plain(str(error)))
    else:
        link.go("browse", source=source, **link.NO_FILTERS)
