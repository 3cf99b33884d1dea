import streamlit as st

from dashboard import link, readouts, visit
from dashboard.viewer import panels
from dashboard.widgets import case as case_page
from dashboard.widgets import components, note_form, related
from engine.data.labels import clinical_name
from engine.review.regions import outlines

if case := case_page.begin(visit.selection()):
    models, model = visit.models(), visit.model()
    names = {code: clinical_name(code) for code in model.card.classes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        code = link.choice(
            "Evidence for", "class", names, case.predicted(model), resets=("versus",), width=230
        )
        others = {"": "the other classes"} | {c: name for c, name in names.items() if c != code}
        versus = link.choice("Rather than", "versus", others, width=230)
        with st.popover("Choose maps"), st.container(width=520):
            chosen = link.choices(
                "Maps", "panels", panels.map_options(models), panels.default_maps(models, model)
            )
        note_form.pin(case)
        drawing = link.toggle("Draw a region", "draw")
        st.space("stretch")
        if st.button("Test by masking"):
            link.go("masking")

    views = [panels.MapView.named(name, case, models, code, versus) for name in chosen]
    leading = panels.MapView.named(f"{model.name}:evidence", case, models, code, versus)
    form = note_form.NoteForm.among(case, views or [leading])
    scene = panels.scene(
        case,
        [panels.PHOTO, *(view.panel() for view in views)],
        windows=panels.windows(leading),
        tool="region" if drawing else None,
        region=outlines(form.region),
    )
    components.viewer(scene, form.about | {"kind": "region", "aspect": case.aspect})
    # A place of its own, or what follows would be drawn anew as it comes and goes.
    with st.container():
        if drawing or form.note.region:
            form.draw_region_tools(views)
    st.html(readouts.answers(case, list(models.values())))
    with st.container():
        if model.card.network.is_local:
            related.patches(leading)
        related.same_lesion(case)
    form.draw()
    case_page.finish(views)
