import streamlit as st

from dashboard import library, link, visit
from dashboard.fidelity import checks, masking, overview
from dashboard.text import plain
from engine.results import FidelityStudy

# View: its title, the test that it needs, and what draws it.
VIEWS = {
    "scorecard": ("Scorecard", "", overview.draw),
    "masking": ("Equal area", "masking", masking.equal_area),
    "patches": ("Twenty patches", "masking", masking.patches),
    "key-regions": ("Key regions", "key-regions", masking.key_regions),
    "sanity": ("Sanity checks", "sanity", checks.sanity),
    "planted-mark": ("Planted mark", "planted-mark", checks.planted_mark),
    "streams": ("The two streams", "streams", checks.streams),
    "shortcuts": ("Shortcuts", "shortcuts", checks.shortcuts),
}
WITH_OWN_CASES = ("planted-mark", "shortcuts")

if folders := FidelityStudy.listed(library.current()):
    with st.container(horizontal=True, vertical_alignment="center"):
        name = link.choice(
            "Study",
            "study",
            {name: name for name in folders},
            resets=("show", "guide", "score", "fill"),
            label_visibility="collapsed",
            width=220,
        )
        study = FidelityStudy(folders[name], visit.models())
        done = ("", *study.results["tests"])
        titles = {view: title for view, (title, test, _) in VIEWS.items() if test in done}
        view = link.tabs("show", titles, resets=("score", "metric", "guide", "fill"))
    if replaced := study.replaced:
        st.warning(
            plain(
                f"This study measured earlier weights of {' and '.join(replaced)}. Its figures are"
                " not about the maps and predictions on the other pages."
            )
        )
    sample = study.results["sample"]
    roles, cast = study.results["models"], f"The maps of {study.model('model')}"
    if "rival" in roles:
        cast += f" against {study.model('rival')}'s CAM"
    if "judge" in roles:
        cast += f", with {study.model('judge')} as the independent judge."
    else:
        cast += ", with no independent judge."
    cases = (
        f" {sample['images']:,} images of {study.results['dataset']} that no model has met,"
        f" {min(sample['classes'].values())} to {max(sample['classes'].values())} a class."
    )
    st.caption(plain(cast + cases * (view not in WITH_OWN_CASES)))
    VIEWS[view][2](study)
else:
    st.info("No study has been run yet. Run `lesionlens fidelity`.")
