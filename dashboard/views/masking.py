import streamlit as st

from dashboard import link, visit
from dashboard.widgets import case as case_page
from dashboard.widgets import masking_curves, masking_lab
from engine.fidelity.fills import FILLS

MODES = {
    "curve": "Curves for this case",
    "paint": "Mask by hand",
    "set": "Curves for the filtered set",
}

rows = visit.selection()
if case := case_page.begin(rows):
    with st.container(horizontal=True, vertical_alignment="bottom"):
        mode = link.tabs("mode", MODES)
        fill = link.choice("Fill", "fill", FILLS, width=150)
        if mode == "paint":
            tool = masking_lab.controls(case, fill)
        else:
            judge, protocol = masking_curves.controls(fill)
    if mode == "paint":
        masking_lab.draw(case, fill, tool)
    elif mode == "curve":
        masking_curves.one_case(case, judge, protocol)
    else:
        masking_curves.many_cases(rows, judge, protocol)
