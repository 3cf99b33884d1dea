"""Narrowing a collection to the cases worth a look."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.evaluation import report
from engine.model import Model
from engine.progress import Track, silent
from engine.review.collection import Collection
from engine.review.regions import outside_shares
from engine.store.notes import Notes

CONFIDENT = 0.8
_CHOICES = {
    "ready": {
        "missed": "Missed melanomas",
        "mistakes": "Confident mistakes",
        "disagree": "Models disagree",
        "outside": "Evidence outside the lesion",
    },
    "outcome": {"right": "Right", "wrong": "Wrong", "out": "Out of scope"},
    "review": {"new": "Not reviewed", "reviewed": "Reviewed", "disagree": "A reviewer disagrees"},
    "selection": {
        "test": "The test split",
        "unseen": "Lesions that the model never met",
        "validation": "The model's validation lesions",
        "held-out": "Images that it never met",
        "all": "All, even those trained on",
    },
}


@dataclass(frozen=True)
class Filters:
    """An empty field does not filter."""

    search: str = ""
    split: str = ""
    site: str = ""
    sex: str = ""
    age: tuple[float, ...] = ()
    review: str = ""
    label: str = ""  # a recorded diagnosis, or the model's class that covers it
    evaluation: str = ""  # the name of a stored one
    # These need predictions.
    selection: str = ""  # one of report.SELECTIONS
    predicted: str = ""
    outcome: str = ""
    confidence: tuple[float, ...] = ()
    ready: str = ""  # a ready-made list
    lasso: tuple[float, ...] = ()  # x, y, x, y, ... on the map of embeddings

    @staticmethod
    def choices(model: Model) -> dict[str, dict[str, str]]:
        """For each field that has a fixed set of values, their titles."""
        choices = {name: dict(titles) for name, titles in _CHOICES.items()}
        if not model.maps_every_answer:
            del choices["ready"]["outside"]
        return choices


def select(
    collection: Collection,
    filters: Filters,
    model: Model,
    models: Sequence[Model],
    track: Track = silent,
    *,
    blind_reader: str | None = None,
    evaluated: pd.Series | None = None,
) -> pd.Index:
    """The matching rows of `collection.cases`, in order. Missing predictions are made first.

    For a `blind_reader`, only their own diagnosis makes a case reviewed. `evaluated` is the class
    that `filters.evaluation` gave each of its cases, by id; `filters.predicted` then goes by it.
    """
    cases = collection.scored(model).cases
    keep = _by_facts(cases, filters)
    if filters.review:
        reviewed = cases["digest"].isin(_reviewed(collection.notes, filters.review, blind_reader))
        keep &= ~reviewed if filters.review == "new" else reviewed
    predicted = filters.predicted
    if evaluated is not None:
        listed = evaluated[evaluated == predicted] if predicted else evaluated
        keep &= cases["id"].isin(listed.index)
        predicted = ""
    about_answer = predicted or filters.outcome or filters.confidence or filters.ready
    if not (about_answer or filters.lasso or filters.selection):
        return cases.index[keep]
    if collection.predict(model, cases.index[keep], track):
        cases = collection.scored(model).cases
        keep &= _by_facts(cases, filters)  # a prediction can reveal a renamed training image
    keep &= cases["known"]
    # Images that are out of scope stay in, since the metrics count them.
    wrong = (cases["truth"] != "") & (cases["predicted"] != cases["truth"])
    if filters.outcome == "out":
        keep &= cases["out_of_scope"] != ""
    elif filters.outcome:
        keep &= wrong if filters.outcome == "wrong" else cases["predicted"] == cases["truth"]
    if predicted:
        keep &= cases["predicted"] == predicted
    if filters.confidence:
        keep &= (100 * cases["confidence"]).between(*filters.confidence)
    if filters.lasso:
        from skimage.measure import points_in_poly

        keep &= points_in_poly(cases[["x", "y"]].fillna(0), np.reshape(filters.lasso, (-1, 2)))
    if not filters.ready:
        return cases.index[keep]

    rank = cases["confidence"]
    if filters.ready in ("missed", "mistakes"):
        keep &= wrong & (rank >= CONFIDENT if filters.ready == "mistakes" else True)
    elif filters.ready == "disagree":
        differs = pd.Series(False, cases.index)
        for other in models:
            if other.card.classes == model.card.classes:
                collection.predict(other, cases.index[keep], track)
                theirs = collection.scored(other).cases
                answered = theirs["known"] & (theirs["out_of_scope"] == "")
                differs |= answered & (theirs["predicted"] != cases["predicted"])
        keep &= differs
    else:
        rank = outside_shares(collection, model, cases[keep], track).reindex(cases.index)
        keep &= rank > 0.5
    return rank[keep].sort_values(ascending=False, kind="stable").index


def confusion_of(collection: Collection, model: Model, evaluated: pd.Series) -> list[list[int]]:
    """How many cases each cell of a stored evaluation's matrix would open in this collection."""
    cases, classes = collection.scored(model).cases, model.card.classes
    counts = Counter(zip(cases["truth"], cases["id"].map(evaluated), strict=True))
    return [[counts[truth, predicted] for predicted in classes] for truth in classes]


def _reviewed(notes: Notes, state: str, blind_reader: str | None) -> set[str]:
    if blind_reader is not None:
        return set(notes.diagnosed_by(blind_reader))
    return {n.image for n in notes.latest() if state != "disagree" or n.verdict == "disagree"}


def _by_facts(cases: pd.DataFrame, filters: Filters) -> pd.Series:
    keep = pd.Series(True, cases.index)
    if text := filters.search.strip():
        keep &= cases["id"].str.contains(text, case=False, regex=False) | (cases["lesion"] == text)
    for column in ("split", "site", "sex"):
        if value := getattr(filters, column):
            keep &= cases[column] == value
    if filters.label:
        keep &= (cases["label"] == filters.label) | (cases["truth"] == filters.label)
    if filters.age:
        ages = cases["age"].unique()
        keep &= cases["age"].isin(
            ages[pd.to_numeric(pd.Series(ages), "coerce").between(*filters.age)]
        )
    if filters.selection:
        keep &= report.wanted(cases, filters.selection)
    if filters.ready == "missed":
        keep &= cases["truth"] == "MEL"
    elif filters.ready == "outside":
        keep &= cases["mask_file"] != ""
    return keep
