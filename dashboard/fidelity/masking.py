"""The masking tests, and training on key regions."""

import streamlit as st

from dashboard import link
from dashboard.fidelity.study import bullets, cases, choose_column, choose_guide, with_references
from dashboard.text import plain
from dashboard.widgets import measurements
from engine.drawing import charts
from engine.results import FidelityStudy

_PROBABILITY = {"probability": "Probability of its class"}


def equal_area(study: FidelityStudy) -> None:
    metrics = _PROBABILITY | study.tests.accuracies
    with st.container(horizontal=True):
        guide = choose_guide(study, column := choose_column(study, "masking"))
        fill = link.choice("Fill", "fill", study.tests.fills(), width=190)
        metric = link.choice("Measured as", "metric", metrics, width=230)
    rows = study.tests.area_rows(column, fill)
    deleting, judge = column.startswith("deletion"), study.model(rows[guide]["judge"])
    shares = study.results["tests"]["masking"]["shares"]
    curves = {
        study.guides[name]: (shares, rows[name]["curves"][metric])
        for name in with_references(study, guide, ("rival-cam", "centre", "random"))
    }
    chart, table = st.columns(2)
    with chart:
        x = {"title": "Area hidden" if deleting else "Area shown", "tickformat": ".0%"}
        y = f"{judge}: {metrics[metric].lower()}"
        st.plotly_chart(charts.bands(curves, x, y, height=520), config=charts.CONFIG)
        st.caption(
            f"Patches are {'hidden' if deleting else 'shown'} best first until they cover the area."
            f" A true map's curve lies {'below' if deleting else 'above'} the random one, but so"
            " does that of a map that only finds the lesion, as the centre's shows. Bands are 95%"
            " intervals by lesion."
        )
    with table:
        figures = study.tests.equal_area(column, fill, metric)
        measurements.table(figures, f"{column}-{fill}", study.dataset)
    cases(study, column, guide)
    st.caption("A case's score is its margin over random patches in probability, over the fills.")


def patches(study: FidelityStudy) -> None:
    metrics = study.tests.accuracies | _PROBABILITY
    metric = link.choice("Measured as", "metric", metrics, width=230)
    rows, counts = (study.results["tests"]["masking"][part] for part in ("patches", "counts"))
    judges = dict.fromkeys(row["judge"] for row in rows)
    for place, role in zip(st.columns(2), judges, strict=False):
        own = [row for row in rows if row["judge"] == role]
        curves = {study.guides[row["guide"]]: (counts, row["curves"][metric]) for row in own}
        with place:
            st.subheader(plain(f"Judged by {study.model(role)}"))
            chart = charts.bands(curves, {"title": "Patches hidden"}, metrics[metric], height=480)
            st.plotly_chart(chart, config=charts.CONFIG, key=role)
            measurements.table(study.tests.patches(role), f"patches-{role}", study.dataset)
    st.caption(
        "The ECT-BoFM paper's Figure 4, with the mean colour as fill. Patches may overlap, so the"
        " methods hide different areas; only the equal-area curves compare them fairly."
    )


def key_regions(study: FidelityStudy) -> None:
    found, (bars, figures) = study.results["tests"]["key-regions"], study.tests.key_regions()
    bullets(study.sentences("key-regions"))
    st.plotly_chart(charts.bars(bars, "Balanced accuracy"), config=charts.CONFIG)
    measurements.table(figures, "key-regions", study.dataset)
    st.caption(
        f"The ECT-BoFM paper's Figure 5, from {found['epochs']:g}-epoch runs with one seed; the"
        " intervals leave out the luck of training. Patches are chosen for the predicted class,"
        " never the label, so their layout can carry the chooser's answer. The layout-only rows"
        f" measure that, and guessing scores {study.tests.chance:.0%}."
    )
