import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets import get_images
from engine.review import PHANTOMS, UPLOADS

get_images.draw()
if visit.desk().uploads.collection:
    get_images.own_uploads()

if link.get("source") not in (PHANTOMS, UPLOADS) and not visit.is_blind():
    found = visit.collection()
    st.subheader(plain(found.name))
    notices = [*found.dataset.findings.notices(), *found.unreadable.values()]
    st.text("\n".join(notices[:200]) or "Nothing is missing or unreadable so far.")
    st.caption("`lesionlens data check PATH` opens every image, and finds duplicates and leaks.")
