"""Evaluations that are stored with the models, and one of the open dataset."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from engine.drawing.words import EVALUATIONS
from engine.evaluation import report
from engine.evaluation.predictions import Scored
from engine.evaluation.report import TITLES, figure
from engine.evaluation.summary import UNMEASURED, Evaluation
from engine.model import Model
from engine.progress import Track
from engine.review import Collection, Library
from engine.review.filters import confusion_of
from engine.store.evaluations import read_evaluation


@dataclass(frozen=True)
class _Stored:
    name: str  # of its folder, which is the same for every model
    model: Model
    evaluation: Evaluation

    @property
    def is_current(self) -> bool:
        return self.evaluation["model_key"] == self.model.key


class StoredEvaluations:
    """What was shipped with the models, and what `lesionlens evaluate` has added."""

    def __init__(self, library: Library, models: Iterable[Model]) -> None:
        self._library, self._stored = library, []
        for model in models:
            for folder in library.workspace.evaluations(model.stored):
                if measured := read_evaluation(folder):
                    key, title = measured["model_key"], model.title
                    if key != model.key:
                        title += f" (earlier weights {key[:8]})"
                    self._stored.append(_Stored(folder.name, model, Evaluation(measured, title)))
        found = {
            one.name: f"{one.evaluation['dataset']}: {one.evaluation['selection']} cases"
            for one in self._stored
        }
        shipped = {name: title for name, title in EVALUATIONS.items() if name in found}
        self.titles = shipped | {name: found[name] for name in found if name not in shipped}

    def on(self, name: str, model: Model | None = None) -> list[Evaluation]:
        """Every model's, or those of one model and its earlier weights."""
        named = (one for one in self._stored if one.name == name)
        return [one.evaluation for one in named if model in (None, one.model)]

    def headline(self) -> pd.DataFrame:
        """How today's weights find melanoma and malignancy, by evaluation and model."""
        return pd.DataFrame(
            {"Measured on": title} | _headline(one.evaluation)
            for name, title in self.titles.items()
            for one in self._stored
            if one.name == name and one.is_current
        )

    def is_at_hand(
        self, name: str, evaluation: Evaluation, model: Model, collection: Collection
    ) -> bool:
        """Whether the collection holds exactly the cases behind each count of the matrix."""
        if evaluation["model_key"] != model.key:
            return False
        evaluated = self._library.evaluated(model, name)
        return confusion_of(collection, model, evaluated) == evaluation["confusion"]


def _headline(evaluation: Evaluation) -> dict[str, object]:
    melanoma, overall = evaluation["per_class"].get("MEL", {}), evaluation["overall"]
    row = {"Model": evaluation.title, "Cases": evaluation["counts"]["images"]}
    row["Melanoma AUC"] = figure(melanoma.get("auc", UNMEASURED))
    for name in ("malignant_sensitivity", "malignant_specificity"):
        row[TITLES[name]] = figure(overall.get(name, UNMEASURED))
    return row


class LiveEvaluation:
    """A model on a selection of a collection's cases. Missing predictions are made first."""

    def __init__(self, collection: Collection, model: Model, selection: str, track: Track) -> None:
        self._model, self._selection = model, selection
        cases = collection.scored(model).cases
        collection.predict(model, cases.index[report.wanted(cases, selection)], track)
        self._everything: Scored = collection.scored(model)
        self._kept = report.measured_cases(self._everything.cases, selection)

    @staticmethod
    def default_selection(collection: Collection) -> str:
        return report.default_selection(collection.cases)

    def why_empty(self) -> str:
        """Why there is nothing to measure, or ""."""
        if self._kept.any():
            return ""
        return report.describe_counts(report.counts(self._everything.cases, self._selection))

    def measure(self) -> Evaluation:
        measured = report.measure(self._everything, self._selection, self._model.card.calibration)
        return Evaluation(measured, self._model.title)

    def groupings(self) -> dict[str, str]:
        """The titles of the columns that these cases can be grouped by."""
        cases = self._everything.cases[self._kept]
        return {
            name: title for name, title in report.SUBGROUPS.items() if (cases[name] != "").any()
        }

    def subgroups(self, column: str) -> pd.DataFrame:
        return pd.DataFrame(
            {report.SUBGROUPS[column]: value, "Cases": figures["images"]}
            | {TITLES[name]: figure(figures[name]) for name in report.HEADLINE}
            for value, figures in report.subgroups(
                self._everything.only(self._kept), column
            ).items()
        )

    def minus(self, other: "LiveEvaluation") -> tuple[int, pd.DataFrame]:
        """How many cases both measured, and the paired differences on those."""
        both, rows = self._kept & other._kept, []
        if both.any():
            ours, theirs = self._everything.only(both), other._everything.only(both)
            for name, values in report.paired_difference(ours, theirs).items():
                reading = "" if report.is_clear(values) else "within noise"
                rows.append((TITLES[name], figure(values), reading))
        return int(both.sum()), pd.DataFrame(rows, columns=["", "Difference", "Reading"])
