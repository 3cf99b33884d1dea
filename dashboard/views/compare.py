import streamlit as st

from dashboard import link, visit
from dashboard.widgets import case as case_page
from dashboard.widgets import components, note_form, related
from engine.drawing import viewer
from engine.drawing.words import clinical_name
from engine.review import readouts

if case := case_page.begin(visit.selection()):
    lineup, model = visit.lineup(), visit.model()
    names = {code: clinical_name(code) for code in model.card.classes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        code = link.choice(
            "Evidence for", "class", names, case.predicted(model), resets=("versus",), width=230
        )
        others = {"": "the other classes"} | {c: name for c, name in names.items() if c != code}
        versus = link.choice("Rather than", "versus", others, width=230)
        with st.popover("Choose maps"), st.container(width=520):
            chosen = link.choices("Maps", "panels", lineup.options(), lineup.default_maps())
        note_form.pin(case)
        drawing = link.toggle("Draw a region", "draw")
        st.space("stretch")
        if st.button("Test by masking"):
            link.go("masking")

    views = [lineup.view(name, case, code, versus) for name in chosen]
    leading = lineup.leading_view(case, code, versus)
    form = note_form.NoteForm.among(case, views or [leading])
    scene = case.scene(
        [viewer.PHOTO, *(view.panel() for view in views)],
        windows=leading.windows(),
        tool="region" if drawing else None,
        regions=[form.region],
    )
    components.viewer(scene, form.about | {"kind": "region", "aspect": case.aspect})
    # A place of its own, or what follows would be drawn anew as it comes and goes.
    with st.container():
        if drawing or form.has_region:
            form.draw_region_tools(views)
    st.html(readouts.answers(case, list(lineup.models.values())))
    with st.container():
        if model.scores_windows:
            related.patches(leading)
        related.same_lesion(case)
    form.draw()
    case_page.finish(views)
