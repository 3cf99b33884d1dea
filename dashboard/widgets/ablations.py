"""Measured ablations, beside the published ones."""

import streamlit as st

from dashboard import library, link
from dashboard.text import plain
from dashboard.widgets.measurements import table
from engine.drawing import charts
from engine.results import Ablation


def draw() -> None:
    folders = Ablation.listed(library.current())
    if not folders:
        st.info("No ablation has been run yet. Run `lesionlens ablate`.")
        return
    name = link.choice("Grid", "grid", {n: n for n in folders}, resets=("variant",), width=300)
    ablation = Ablation(folders[name])
    dataset = ablation.results["dataset"]
    st.caption(plain(ablation.protocol))
    table(ablation.measured(), f"{name}-ablation", dataset)
    for section in ablation.comparisons():
        st.subheader(section.heading)
        for part, figures in section.tables.items():
            table(figures, f"{name}-{part}", dataset)
        st.caption(section.caption)
    _one_variant(ablation, name)


def _one_variant(ablation: Ablation, name: str) -> None:
    st.subheader("By class")
    results, rows = ablation.results, ablation.variants
    titles = {key: row["title"] for key, row in rows.items()}
    row = rows[link.choice("Variant", "variant", titles, width=420)]
    ours, theirs = ablation.by_class(row["name"])
    table(ours, f"{name}-{row['name']}-by-class", results["dataset"])
    if theirs is not None:
        st.caption(f"As published for {row['published_as']}:")
        table(theirs, f"{name}-{row['name']}-published", "As published")
    with st.container(horizontal=True):
        matrix, roc = st.container(width=charts.MATRIX_WIDTH), st.container(width=500)
    matrix.plotly_chart(
        charts.confusion(row["confusion"], list(row["per_class"])), config=charts.CONFIG
    )
    roc.plotly_chart(charts.roc(row["roc"]), config=charts.CONFIG)
    if results["seeds"] > 1:
        st.caption("The matrix and the curves pool the seeds.")
