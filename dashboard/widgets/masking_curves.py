"""Masking curves, drawn as they are computed."""

import time

import pandas as pd
import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets import case as case_page
from dashboard.widgets import components
from engine.drawing import charts
from engine.drawing.words import clinical_name, percent
from engine.model import Model
from engine.review import Curve, MapView, OpenCase, Protocol, SetCurves, readouts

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
    lineup = visit.lineup()
    return link.choices("Guides", "guides", lineup.options(), lineup.default_guides())


def one_case(case: OpenCase, judge: Model, protocol: Protocol) -> None:
    if case.refusal(judge):
        case_page.refuse(case, judge)
        return
    views = visit.lineup().guides(_guides(), case, judge)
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
            drawn = charts.masking(curves, measure, protocol.keep, case.flag(judge))
            slot.plotly_chart(drawn, config=charts.CONFIG)
    chart.caption(READING.format("rise" if protocol.keep else "fall"))
    if views:
        with picture:
            _masked_picture(case, judge, protocol, views, curves)
    chart.html(readouts.answers(case, [judge]))


def _masked_picture(
    case: OpenCase,
    judge: Model,
    protocol: Protocol,
    views: list[MapView],
    curves: dict[str, Curve],
) -> None:
    titles = {str(i): view.title for i, view in enumerate(views)}
    with st.container(horizontal=True):
        title = titles[link.choice("Shown guide", "shown", titles)]
        curve = curves[title]
        count = link.count("Patches", "patches", len(curve.windows), 10)
    photo = case.masked_picture(judge, protocol.mask(curve.windows[:count]), protocol.fill)
    chance = percent(curve.probability[count])
    panel = {
        "title": f"{title}: {count} patches {'kept' if protocol.keep else 'removed'}",
        "about": f"{curve.area[count]:.0%} of the frame; probability {chance}",
    }
    components.viewer(case.scene([panel], photo))


def many_cases(rows: pd.Index, judge: Model, protocol: Protocol) -> None:
    collection, guides = visit.collection(), _guides()
    keys = [model.key for model in visit.models().values()]
    fresh = SetCurves(guides, judge, protocol)
    curves = visit.desk().set_curves.setdefault((judge.key, protocol, *guides, *keys), fresh)
    ids, digests = (collection.cases.loc[rows, column].tolist() for column in ("id", "digest"))

    def done() -> int:
        return sum(digest in curves for digest in digests)

    with st.container(horizontal=True, vertical_alignment="center"):
        label = "Continue" if 0 < done() < len(rows) else f"Run on {len(rows):,} cases"
        running = st.button(label, type="primary", key="run", disabled=not (guides and len(rows)))
        # Any click reruns the page, which stops the loop below.
        st.button("Cancel", disabled=not running)
        status = st.empty()
    slot, drawn = st.empty(), 0.0

    def show() -> None:
        count, shares = done(), curves.unchanged(digests)
        said = f"{count:,} of {len(rows):,} cases"
        if left_out := count - len(curves.kept(digests)):
            said += f"; {left_out} left out as unreadable or out of scope"
        status.caption(said)
        if shares:
            measure = f"Cases where {judge.title} keeps its prediction"
            chart = charts.masking(shares, measure, protocol.keep)
            slot.plotly_chart(chart, config=charts.CONFIG, key=f"set-{time.monotonic_ns()}")

    for case_id, digest in zip(ids, digests, strict=True) if running else ():
        if digest not in curves:
            curves.add(collection, case_id, visit.lineup())
            if time.monotonic() - drawn > 1:
                show()
                drawn = time.monotonic()
    show()
    st.caption(
        "The set is chosen by the filters in Browse. "
        + READING.format("rise" if protocol.keep else "fall")
    )
