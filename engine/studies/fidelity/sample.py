"""The cases of a study, and means over them with intervals by lesion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.splits import related_groups
from engine.evaluation import metrics, report
from engine.evaluation.metrics import Floats
from engine.evaluation.predictions import class_numbers, truths

Measured = dict[str, NDArray[Any]]  # each (case, ...)


def balanced_choice(cases: pd.DataFrame, most: int) -> pd.DataFrame:
    """Classes take turns until they run out, so any first few are balanced too."""
    shuffled = cases.drop_duplicates("digest").sort_values("digest")
    turns = shuffled.groupby("truth").cumcount().to_numpy()
    return shuffled.iloc[np.argsort(turns, kind="stable")[:most]]


@dataclass(frozen=True, eq=False)
class Sample:
    """Means come as (1 + resamples, ...), and leave out cases whose value is NaN."""

    cases: pd.DataFrame
    classes: tuple[str, ...]

    @cached_property
    def truth(self) -> metrics.Labels:
        return class_numbers(self.cases["truth"], self.classes)

    @cached_property
    def weights(self) -> Floats:
        return report.lesion_resamples(self.cases)

    def among(self, classes: tuple[str, ...]) -> "Sample":
        """For a model with other classes. A case whose label it lacks has the truth -1."""
        if classes == self.classes:
            return self
        return Sample(self.cases.assign(truth=truths(self.cases, classes)), classes)

    def mean(self, values: NDArray[Any], only: int | None = None) -> Floats:
        """Over all cases, or `only` those of one class."""
        weights = self.weights if only is None else self.weights * (self.truth == only)
        known = ~np.isnan(values)
        sums, counts = (np.tensordot(weights, v, 1) for v in (np.where(known, values, 0), known))
        return metrics.ratio(sums, counts)

    def accuracies(self, predicted: NDArray[Any]) -> dict[str, Floats]:
        right = (self.truth == predicted.T).T.astype(np.float32)
        right[self.truth < 0] = np.nan
        recalls = np.stack([self.mean(right, only) for only in np.unique(self.truth)])
        present = np.isfinite(recalls).sum(0)  # a resample may lack a class
        balanced = metrics.ratio(np.nansum(recalls, axis=0), present)
        return {"accuracy": self.mean(right), "balanced_accuracy": balanced}

    def describe(self) -> dict[str, Any]:
        counts = np.bincount(self.truth, minlength=len(self.classes))
        return {
            "images": len(self.cases),
            "lesions": int(related_groups(self.cases, ("lesion",)).nunique()),
            "classes": dict(zip(self.classes, counts.tolist(), strict=True)),
        }


@dataclass(frozen=True)
class Summary:
    figures: dict[str, Any]
    by_case: dict[tuple[str, str], pd.Series]  # (measure, guide): values by id and digest


def intervals(values: Floats) -> list[Any]:
    """(1 + resamples, ...) to nested lists that end in [value, low, high]."""
    if values.ndim == 1:
        return metrics.interval(values, digits=4)
    return [intervals(values[:, i]) for i in range(values.shape[1])]


def per_case(sample: Sample, values: NDArray[Any]) -> pd.Series:
    return pd.Series(
        values, index=pd.MultiIndex.from_frame(sample.cases[["id", "digest"]])
    ).dropna()
