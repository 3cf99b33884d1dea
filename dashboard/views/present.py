import streamlit as st

from dashboard import link, visit
from dashboard.widgets import case as case_page
from dashboard.widgets import components
from engine.drawing import viewer
from engine.review import readouts, render_report

collection, lineup = visit.collection(), visit.lineup()
lists = collection.pinned()
if not lists:
    st.info("Nothing is pinned yet. In Compare, name a list under “Pinned to”.")
else:
    with st.container(horizontal=True, vertical_alignment="bottom", key="presenter"):
        names = {name: name for name in lists}
        name = link.choice("List", "list", names, resets=("case",), width=300)
        export = st.button("Prepare the report", disabled=visit.is_blind())
        if export:
            ids = list(collection.cases["id"][lists[name]])
            page = render_report(collection, ids, name, lineup, visit.track)
            st.download_button("Download", page, "report.html", type="primary", on_click="ignore")
    if link.get("case") and collection.row(link.get("case")).Index not in lists[name]:
        link.put(case="")
    if case := case_page.begin(lists[name]):
        views = lineup.brief_views(case)
        shown = [viewer.PHOTO, *(view.panel() for view in views)]
        components.viewer(case.scene(shown, windows=views[0].windows()))
        st.html(readouts.answers(case, list(lineup.models.values())))
        st.html(readouts.notes(collection.notes.latest(case.row.digest), visit.models()) + "<br>")
        case_page.finish(views)
