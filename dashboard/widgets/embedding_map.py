"""The dataset as the model sees it, with a lasso."""

from dataclasses import replace

import streamlit as st

from dashboard import link, visit
from engine.drawing import charts

LASSO_POINTS = 40


def draw() -> None:
    collection, model, chosen = visit.collection(), visit.model(), visit.current_filters()
    rows = visit.selection(replace(chosen, lasso=()))
    collection.predict(model, rows, visit.track)
    cases = collection.scored(model).cases.loc[rows]

    def lassoed() -> None:
        for lasso in st.session_state["map"]["selection"]["lasso"][-1:]:
            points = list(zip(lasso["x"], lasso["y"], strict=True))
            kept = points[:: len(points) // LASSO_POINTS + 1]
            if len(kept) > 2:
                link.put(lasso="_".join(f"{v:.4g}" for point in kept for v in point), page="")

    figure = charts.embedding(cases[cases["known"]], collection.values("label"), chosen.lasso)
    st.plotly_chart(
        figure, key="map", on_select=lassoed, selection_mode="lasso", config=charts.CONFIG
    )
    st.caption(
        "Images that look alike to the model lie close together. Draw around some to list them."
        " To leave a class out, use the filters."
    )
