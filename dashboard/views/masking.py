import streamlit as st

from dashboard import link, visit
from dashboard.widgets import case as case_page
from dashboard.widgets import masking_curves, masking_lab
from engine.review import FILLS

MODES = {
    "curve": "Curves for this case",
    "paint": "Mask by hand",
    "set": "Curves for the filtered set",
}

bar = st.container(horizontal=True, vertical_alignment="bottom")
with bar:
    mode = link.tabs("mode", MODES)
    fill = link.choice("Fill", "fill", FILLS, width=150)
    if mode != "paint":
        judge, protocol = masking_curves.controls(fill)
rows = visit.selection()
if mode == "set":
    masking_curves.many_cases(rows, judge, protocol)
elif case := case_page.begin(rows):
    if mode == "paint":
        with bar:
            tool = masking_lab.controls(case, fill)
        masking_lab.draw(case, fill, tool)
    else:
        masking_curves.one_case(case, judge, protocol)
