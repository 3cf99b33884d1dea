"""A model's predictions for a dataset, computed where they are missing."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data import labels
from engine.data.dataset import Dataset
from engine.data.phantoms import SYNTHETIC
from engine.errors import InputError
from engine.evaluation.metrics import Labels
from engine.explain.subject import Subject
from engine.model import Model
from engine.progress import Track, silent
from engine.store.results import Results

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Scored:
    """A dataset's cases, with these columns added:

    `known` (a prediction is stored), `predicted`, `confidence`, `out_of_scope`, `exposure`,
    `x` and `y` (the place on the map of embeddings), and `truth`:
    the model's class for the label, or "" if it has none.
    """

    cases: pd.DataFrame
    probabilities: NDArray[np.float64]  # (case, class); NaN where not known
    classes: tuple[str, ...]

    def only(self, keep: "pd.Series[bool]") -> "Scored":
        return Scored(self.cases[keep], self.probabilities[keep.to_numpy()], self.classes)

    @property
    def truth(self) -> Labels:
        return class_numbers(self.cases["truth"], self.classes)


def class_numbers(names: pd.Series | tuple[str, ...], classes: tuple[str, ...]) -> Labels:
    return pd.Index(classes).get_indexer(names).astype(np.int64)


def subjects(
    model: Model,
    dataset: Dataset,
    cases: pd.DataFrame,
    results: Results | None,
    problems: dict[str, str],
) -> Iterator[Subject]:
    """An image that cannot be read goes into `problems`, by id, and the rest carry on."""
    for case in cases.itertuples():
        try:
            photo = dataset.photo(case)
        except InputError as error:
            problems[case.id] = str(error)
            log.warning("%s", error)
        else:
            yield model.subject(photo, case.digest, results)


def predict_missing(
    model: Model, dataset: Dataset, cases: pd.DataFrame, results: Results, track: Track = silent
) -> dict[str, str]:
    """Store predictions for `cases`. Returns what could not be read."""
    missing = cases[~cases["digest"].isin(results.predicted(model.key))]
    problems: dict[str, str] = {}

    def predict(some: pd.DataFrame) -> None:
        if len(some):
            work = model.predict_together(subjects(model, dataset, some, results, problems))
            for _ in track(work, len(some), f"Predicting with {model.title}"):
                pass

    is_copy = missing["digest"].duplicated()
    predict(missing[~is_copy])
    # The copies of a file that failed are either whole, or have to be named too.
    failed = missing["digest"][missing["id"].isin(problems)]
    predict(missing[is_copy & missing["digest"].isin(failed)])
    return problems


def truths(cases: pd.DataFrame, classes: tuple[str, ...]) -> pd.Series:
    """The class that each case's label counts as, or "" if there is none."""
    known = {label: labels.class_for(label, classes) or "" for label in cases["label"].unique()}
    return cases["label"].map(known)


def scored(model: Model, cases: pd.DataFrame, results: Results) -> Scored:
    """What is stored so far. Nothing is computed."""
    classes = model.card.classes
    stored, logits = results.summary(model.key, len(classes))
    rows = stored.index.get_indexer(cases["digest"])
    known = rows >= 0
    probabilities = np.full((len(cases), len(classes)), np.nan)
    probabilities[known] = model.card.calibration.probabilities(logits[rows[known]])
    text = stored.reindex(cases["digest"]).set_axis(cases.index)
    table = cases.assign(
        known=known,
        predicted=np.where(known, np.array(classes)[probabilities.argmax(1)], ""),
        confidence=probabilities.max(1),
        out_of_scope=text["out_of_scope"].fillna("").mask(cases["origin"] == SYNTHETIC, ""),
        fingerprint=text["fingerprint"],
        x=text["x"],
        y=text["y"],
        truth=truths(cases, classes),
    )
    return Scored(table.assign(exposure=model.stored.exposure.of(table)), probabilities, classes)
