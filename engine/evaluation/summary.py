"""An evaluation's figures as tables and sentences, for pages and notebooks."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from engine.drawing import markup, notebook
from engine.evaluation.report import TITLES, describe_counts, figure

UNMEASURED = [None] * 3


class Evaluation(dict[str, Any], notebook.Displayed):
    """The contents of a `metrics.json`. `title` is the model's."""

    intervals = (
        "Brackets hold 95% intervals from resampling lesions, or images where lesions are not"
        " recorded. Malignant means melanoma, carcinoma or actinic keratosis."
    )

    def __init__(self, measured: Mapping[str, Any], title: str) -> None:
        super().__init__(measured)
        self.title = title

    @property
    def classes(self) -> list[str]:
        return list(self["per_class"])

    @property
    def counted(self) -> str:
        """How many cases were measured, and how many were left out."""
        return describe_counts(self["counts"])

    @staticmethod
    def side_by_side(evaluations: list["Evaluation"]) -> pd.DataFrame:
        """The overall figures, with a column for each model."""
        names = dict.fromkeys(name for one in evaluations for name in one["overall"])
        columns = {"": [TITLES[name] for name in names]}
        for one in evaluations:
            columns[one.title] = [figure(one["overall"].get(name, UNMEASURED)) for name in names]
        return pd.DataFrame(columns)

    def by_class(self) -> pd.DataFrame:
        rows = []
        for code, counts in zip(self.classes, self["confusion"], strict=True):
            figures = {TITLES[name]: figure(v) for name, v in self["per_class"][code].items()}
            rows.append({"Class": code, "Cases": sum(counts)} | figures)
        return pd.DataFrame(rows)

    def outputs(self) -> list[notebook.Output]:
        from engine.drawing import charts

        tables = notebook.html(
            markup.title(self.title, [f"{self['dataset']}: {self['selection']} cases"]),
            markup.remark(self.counted),
            markup.table(self.side_by_side([self])),
            markup.table(self.by_class()),
            markup.remark(self.intervals),
        )
        figures = (
            charts.confusion(self["confusion"], self.classes),
            charts.roc(self["roc"]),
            charts.reliability(self["reliability"]),
        )
        sized = (chart.update_layout(width=charts.MATRIX_WIDTH) for chart in figures)
        return [tables, *map(notebook.chart, sized)]
