import streamlit as st

from dashboard import link, visit
from dashboard.widgets import components, embedding_map, filter_bar, get_images
from dashboard.widgets.tiles import tile
from engine.review import PHANTOMS

PAGE = 24

collection, model = visit.collection(), visit.model()
first_screen = link.get("source") == PHANTOMS
if first_screen:
    st.header("See why a skin-lesion classifier decided as it did")
    st.write(
        "LesionLens takes dermoscopic images: close-ups of one lesion, taken through a"
        " dermatoscope. An ordinary photo will not do."
    )
    get_images.draw()
    st.info("No dataset is open. The pictures below are generated phantoms, not real lesions.")

visit.current_filters()  # settles which of them still apply, before any is drawn
filter_bar.draw()
bar = st.container(horizontal=True, vertical_alignment="center")
with bar:
    if not visit.is_blind():
        filter_bar.ready_lists()
    mapped = not visit.is_blind() and link.toggle("Map", "map")
    st.space("stretch")
rows = visit.selection()
pages = max(-(-len(rows) // PAGE), 1)
page = min(max(int((link.numbers("page") or (1,))[0]), 1), pages)
with bar:
    filter_bar.summary(len(rows))
    st.button("Previous", disabled=page == 1, on_click=link.put, kwargs={"page": page - 1})
    st.caption(f"{page:,} / {pages:,}", width="content")
    st.button("Next", disabled=page == pages, on_click=link.put, kwargs={"page": page + 1})
if mapped:
    embedding_map.draw()

shown = rows[(page - 1) * PAGE : page * PAGE]
tiles = [tile(collection, row) for row in collection.scored(model).cases.loc[shown].itertuples()]
if chosen := components.gallery(tiles, "cases", tile=190 if first_screen else 160):
    link.go("compare", case=chosen)
if not tiles:
    st.info("No case matches these filters.")
# The pictures are on screen by now; their predictions follow.
if not visit.is_blind() and collection.predict(model, shown, visit.track):
    st.rerun()
