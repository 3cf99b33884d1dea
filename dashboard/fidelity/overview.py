"""The scorecard, in which every number opens its curve and its cases."""

import streamlit as st

from dashboard import link
from dashboard.fidelity.study import Shown, bullets
from dashboard.widgets import components, measurements
from engine.evaluation.report import figure
from engine.explain.methods import BASELINES
from engine.studies.fidelity import findings, scorecard
from engine.studies.fidelity.scorecard import COLUMNS


def draw(study: Shown) -> None:
    if scores := scorecard.scores(study.results):
        _grid(study, scores)
        st.caption(
            "Darker is better within a column. Click a number for its curve and its cases; rest on"
            " it for its 95% interval. The baselines know nothing of any model, so a method has to"
            " beat them. The slowest methods have fewer cases in the sanity checks and on the"
            " lesion, as those views show. A dash was not measured."
        )
        measurements.downloads(scorecard.table(study.results), "scorecard", study.dataset)
    bullets(findings.sentences(study.results))
    if missing := [test for test in findings.TESTS if test not in study.results["tests"]]:
        st.caption(f"Not run in this study: {', '.join(missing).replace('-', ' ')}.")


def _grid(study: Shown, scores: dict[str, dict[str, scorecard.Triple]]) -> None:
    def cell(column: str, guide: str) -> dict[str, object]:
        if guide not in scores[column]:
            return {"text": "–", "hint": "Not measured"}
        value = scores[column][guide][0]
        known = [triple[0] for triple in scores[column].values() if triple[0] is not None]
        worst, best = sorted((min(known), max(known)), reverse=not COLUMNS[column].higher_is_better)
        return {
            "text": "–" if value is None else f"{value:z.2f}",
            "hint": figure(scores[column][guide]),
            "label": f"{study.guides[guide]}: {COLUMNS[column].title}",
            "shade": 0 if value is None or best == worst else (value - worst) / (best - worst),
            "value": f"{column} {guide}",
        }

    columns = [
        {"title": column.title, "hint": column.meaning}
        | {"better": "higher is better" if column.higher_is_better else "lower is better"}
        for column in map(COLUMNS.__getitem__, scores)
    ]
    rows = [
        {"title": title, "baseline": guide in BASELINES, "cells": [cell(c, guide) for c in scores]}
        for guide, title in study.guides.items()
    ]
    if chosen := components.scorecard(columns, rows):
        column, guide = chosen.split()
        link.put(show=COLUMNS[column].test, score=column, guide=guide)
        st.rerun()
