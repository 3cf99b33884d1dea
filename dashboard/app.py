"""Navigation, and what is on every page."""

from pathlib import Path

import streamlit as st

from dashboard import header, library, link, visit
from dashboard.text import plain
from engine.drawing import markup
from engine.errors import InputError

PAGES = ("browse", "compare", "masking", "fidelity", "results", "notes", "present", "data")

st.set_page_config("LesionLens", layout="wide")
st.html(Path(__file__).with_name("style.css"))
st.html(f"<style>{markup.CSS}</style>")
page = st.navigation(
    [st.Page(f"views/{name}.py", title=name.title(), url_path=name) for name in PAGES],
    position="top",
)
link.arrive(page.title.lower())
try:
    header.draw()
    page.run()
    link.place().trusted = True
except InputError as error:
    st.error(plain(str(error)))
    st.button("Start over", on_click=visit.start_over)
except OSError as error:
    st.error(
        plain(f"{error.strerror or 'A file could not be used'}. Nothing already saved is lost.")
    )
st.caption("LesionLens is a research tool, not a medical device. A probability is not a diagnosis.")
library.current().warm_up()
