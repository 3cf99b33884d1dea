"""Measured ablations, beside the published ones."""

from typing import Any

import streamlit as st

from dashboard import charts, library, link
from dashboard.text import plain
from dashboard.widgets.measurements import table
from engine.store import studies
from engine.studies.ablation import tables


def draw() -> None:
    folders = studies.listed("ablation", library.current().workspace)
    if not folders:
        st.info("No ablation has been run yet. Run `lesionlens ablate`.")
        return
    name = link.choice("Grid", "grid", {n: n for n in folders}, resets=("variant",), width=300)
    results = studies.read(folders[name])
    rows = results["variants"]
    st.caption(plain(tables.protocol(results)))
    table(tables.measured(rows), f"{name}-ablation", results["dataset"])
    if len(rows) > 1:
        st.subheader("Differences from the baseline")
        table(tables.differences(rows), f"{name}-differences", results["dataset"])
        st.caption(tables.noise(results))

    published = tables.published_table(results)
    st.subheader(f"Beside the paper's Table {published.number}")
    table(tables.beside_published(results), f"{name}-beside-published", results["dataset"])
    st.caption(
        "The protocols differ, so compare the order of the rows and not their size."
        f" Published: {published.protocol}"
    )
    if results["splits"]:
        st.subheader("What splitting by image adds")
        table(tables.measured(results["splits"]).iloc[:, :-2], f"{name}-splits", results["dataset"])
        table(
            tables.differences(results["splits"]), f"{name}-split-differences", results["dataset"]
        )
        st.caption(tables.splitting(results))
    _one_variant(results, name)


def _one_variant(results: dict[str, Any], name: str) -> None:
    st.subheader("By class")
    rows = {row["name"]: row for row in results["variants"]}
    titles = {key: row["title"] for key, row in rows.items()}
    row = rows[link.choice("Variant", "variant", titles, width=420)]
    table(tables.by_class(row), f"{name}-{row['name']}-by-class", results["dataset"])
    if (theirs := tables.published_by_class(results, row)) is not None:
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
