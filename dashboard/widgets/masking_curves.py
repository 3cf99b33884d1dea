"""Masking curves, drawn as they are computed."""

import time
from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard import charts, link, readouts, visit
from dashboard.text import percent, plain
from dashboard.viewer import panels
from dashboard.widgets import components
from engine.data.labels import clinical_name
from engine.errors import InputError
from engine.masking.curves import Curve, Protocol, mean_curve
from engine.masking.fills import fill_frame, masked_photo
from engine.model import Model
from engine.review.collection import OpenCase

READING = (
    "A guide that points at what matters makes its curve {} sooner than the random one. Overlapping"
    " patches cover less, so only the chart by area compares guides fairly."
)


def controls(fill: str) -> tuple[Model, Protocol]:
    models = visit.models()
    titles = {name: model.title for name, model in models.items()}
    judge = link.choice("Judged model", "judge", titles, visit.model().name, width=160)
    keep = link.choice("Top patches", "keep", {"": "Remove", "1": "Keep only"}, width=130)
    apart = link.toggle("No overlap", "apart")
    return models[judge], Protocol(fill=fill, overlap=not apart, keep=bool(keep))


def _guides() -> list[str]:
    models = visit.models()
    return link.choices(
        "Guides", "guides", panels.map_options(models), panels.default_guides(models)
    )


def _views(case: OpenCase, judge: Model, guides: list[str]) -> list[panels.MapView]:
    return [panels.MapView.named(g, case, visit.models(), case.predicted(judge)) for g in guides]


def one_case(case: OpenCase, judge: Model, protocol: Protocol) -> None:
    if case.out_of_scope(judge):
        st.html(readouts.answers(case, [judge]))
        return
    views = _views(case, judge, _guides())
    for view in views:
        if view.withheld:
            st.warning(plain(f"{view.title}: {view.withheld}"))
    views = [view for view in views if not view.withheld]
    picture, chart = st.columns([2, 3])
    slot, curves = chart.empty(), {}
    known = visit.desk().case_curves.setdefault((case.row.digest, judge.key, protocol), {})
    measure = f"{judge.title}'s probability of {clinical_name(case.predicted(judge))}"
    for view in views:
        if new := (view.model.key, view.method.name) not in known:
            known[view.model.key, view.method.name] = view.curve(judge, protocol)
        curves[view.title] = known[view.model.key, view.method.name]
        if new or view is views[-1]:
            slot.plotly_chart(charts.masking(curves, measure, protocol.keep), config=charts.CONFIG)
    chart.caption(READING.format("rise" if protocol.keep else "fall"))
    if views:
        with picture:
            _masked_picture(case, judge, protocol, views, curves)
    chart.html(readouts.answers(case, [judge]))


def _masked_picture(
    case: OpenCase,
    judge: Model,
    protocol: Protocol,
    views: list[panels.MapView],
    curves: dict[str, Curve],
) -> None:
    titles = {str(i): view.title for i, view in enumerate(views)}
    with st.container(horizontal=True):
        title = titles[link.choice("Shown guide", "shown", titles)]
        curve = curves[title]
        count = link.count("Patches", "patches", len(curve.windows), 10)
    filler = fill_frame(case.subject(judge).frame, protocol.fill, judge.card.preprocessing)
    photo = masked_photo(case.preview, protocol.mask(curve.windows[:count]), filler)
    chance = percent(curve.probability[count])
    panel = {
        "title": f"{title}: {count} patches {'kept' if protocol.keep else 'removed'}",
        "about": f"{curve.area[count]:.0%} of the frame; probability {chance}",
    }
    components.viewer(panels.scene(case, [panel], photo=panels.picture(photo)))


def many_cases(rows: pd.Index, judge: Model, protocol: Protocol) -> None:
    collection, guides = visit.collection(), _guides()
    keys = [model.key for model in visit.models().values()]
    # By image, so that another filter or dataset finds what it shares with this one.
    known = visit.desk().set_curves.setdefault((judge.key, protocol, *guides, *keys), {})
    cases = collection.cases.loc[rows, ["id", "digest"]]
    done = {name: known[digest] for name, digest in cases.to_numpy() if digest in known}
    with st.container(horizontal=True, vertical_alignment="center"):
        label = "Continue" if 0 < len(done) < len(rows) else f"Run on {len(rows):,} cases"
        running = st.button(label, type="primary", key="run", disabled=not (guides and len(rows)))
        # Any click reruns the page, which stops the loop below.
        st.button("Cancel", disabled=not running)
        status = st.empty()
    slot, drawn = st.empty(), 0.0

    def show() -> None:
        kept = [curves for curves in done.values() if curves]
        left_out = f"; {len(done) - len(kept)} left out as unreadable or out of scope"
        status.caption(f"{len(done):,} of {len(rows):,} cases{left_out * (len(kept) < len(done))}")
        if kept:
            means = {title: mean_curve([curves[title] for curves in kept]) for title in kept[0]}
            shares = {title: replace(c, probability=c.unchanged) for title, c in means.items()}
            measure = f"Cases where {judge.title} keeps its prediction"
            chart = charts.masking(shares, measure, protocol.keep)
            slot.plotly_chart(chart, config=charts.CONFIG, key=f"set-{time.monotonic_ns()}")

    for case_id, digest in cases.to_numpy() if running else ():
        if case_id not in done:
            try:
                case = collection.open(case_id)
                views = _views(case, judge, guides)
                usable = not case.out_of_scope(judge) and not any(view.withheld for view in views)
                done[case_id] = {
                    view.title: view.curve(judge, protocol) for view in views if usable
                }
            except InputError:
                done[case_id] = {}
            known[digest] = done[case_id]
            if time.monotonic() - drawn > 1:
                show()
                drawn = time.monotonic()
    show()
    st.caption(
        "The set is chosen by the filters in Browse. "
        + READING.format("rise" if protocol.keep else "fall")
    )
