import streamlit as st

from dashboard import library, visit
from dashboard.text import plain
from dashboard.widgets import get_images

get_images.draw()
shared, uploads = library.current(), visit.uploads()
if uploads.collection:
    st.subheader("Your uploads")
    st.write("They and their notes end with this tab, unless you save them to the workspace.")
    if st.button("Save uploads and their notes"):
        folder = shared.workspace.saved_uploads
        saved = uploads.save(folder, shared.workspace.notes)
        st.success(plain(f"Saved {saved} in {folder if shared.local else 'the workspace'}."))

if shared.has_dataset and not visit.is_blind():
    st.subheader(plain(shared.collection.name))
    found = shared.collection
    notices = [*found.dataset.findings.notices(), *found.unreadable.values()]
    st.text("\n".join(notices[:200]) or "Nothing is missing or unreadable so far.")
    st.caption("`lesionlens data check PATH` opens every image, and finds duplicates and leaks.")
