"""The scorecard, in which every number opens its curve and its cases."""

import streamlit as st

from dashboard import link
from dashboard.fidelity.study import bullets
from dashboard.widgets import components, measurements
from engine.results import FidelityStudy


def draw(study: FidelityStudy) -> None:
    if study.scores:
        _grid(study)
        st.caption(
            "Darker is better within a column. Click a number for its curve and its cases; rest on"
            " it for its 95% interval. The baselines know nothing of any model, so a method has to"
            " beat them. The slowest methods have fewer cases in the sanity checks and on the"
            " lesion, as those views show. A dash was not measured."
        )
        measurements.downloads(study.scorecard(), "scorecard", study.dataset)
    bullets(study.sentences())
    if missing := study.not_run:
        st.caption(f"Not run in this study: {', '.join(missing).replace('-', ' ')}.")


def _grid(study: FidelityStudy) -> None:
    columns = [
        {"title": column.title, "hint": column.meaning}
        | {"better": "higher is better" if column.higher_is_better else "lower is better"}
        for column in (study.columns[name] for name in study.scores)
    ]
    if chosen := components.scorecard(columns, study.scorecard_rows()):
        column, guide = chosen.split()
        link.put(show=study.columns[column].test, score=column, guide=guide)
        st.rerun()
