"""Each model's card, and the curves of runs that are still going."""

import pandas as pd
import streamlit as st

from dashboard import library, visit
from dashboard.text import plain
from engine.drawing import charts
from engine.review import readouts


def draw() -> None:
    for name, epochs in library.current().unfinished_runs().items():
        st.subheader(plain(f"{name} (unfinished)"))
        _curves(epochs, name)
    for name, model in visit.models().items():
        st.subheader(plain(model.title))
        st.html(readouts.model_card(model))
        _curves(pd.DataFrame(model.card.training.get("history", [])), name)


def _curves(epochs: pd.DataFrame, name: str) -> None:
    if epochs.empty:
        return
    groups = ("training_loss", "validation_loss"), ("accuracy", "balanced_accuracy", "macro_auc")
    for column, names in zip(st.columns(2), groups, strict=True):
        chart = charts.history(epochs, names)
        column.plotly_chart(chart, config=charts.CONFIG, key=f"{name}-{names[0]}")
    st.caption("The scores on the right are on validation lesions.")
