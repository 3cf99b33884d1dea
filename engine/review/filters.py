"""Narrowing a collection to the cases worth a look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.evaluation import report
from engine.model import Model
from engine.progress import Track, silent
from engine.review.collection import Collection
from engine.review.regions import outside_shares

CONFIDENT = 0.8
LISTS = {
    "missed": "Missed melanomas",
    "mistakes": "Confident mistakes",
    "disagree": "Models disagree",
    "outside": "Evidence outside the lesion",
}
OUTCOMES = {"right": "Right", "wrong": "Wrong", "out": "Out of scope"}
REVIEW_STATES = {"new": "Not reviewed", "reviewed": "Reviewed", "disagree": "A reviewer disagrees"}


@dataclass(frozen=True)
class Filters:
    """An empty field does not filter."""

    search: str = ""
    split: str = ""
    site: str = ""
    sex: str = ""
    age: tuple[float, ...] = ()
    review: str = ""
    label: str = ""
    # These need predictions.
    truth: str = ""  # the model's class for the label, as in a row of the confusion matrix
    selection: str = ""  # one of report.SELECTIONS
    predicted: str = ""
    outcome: str = ""
    confidence: tuple[float, ...] = ()
    ready: str = ""  # one of LISTS
    lasso: tuple[float, ...] = ()  # x, y, x, y, ... on the map of embeddings


def select(
    collection: Collection,
    filters: Filters,
    model: Model,
    models: Sequence[Model],
    track: Track = silent,
) -> pd.Index:
    """The matching rows of `collection.cases`, in order. Missing predictions are made first."""
    cases = collection.scored(model).cases
    keep = _by_facts(cases, filters, collection)
    about_answer = filters.predicted or filters.outcome or filters.confidence or filters.ready
    if not (about_answer or filters.lasso):
        return cases.index[keep]
    if collection.predict(model, cases.index[keep], track):
        cases = collection.scored(model).cases
    keep &= cases["known"]
    wrong = (cases["truth"] != "") & (cases["predicted"] != cases["truth"])
    # An image that is out of scope has no answer to show, but the metrics count it.
    if filters.outcome == "out":
        keep &= cases["out_of_scope"] != ""
    elif about_answer and not filters.selection:
        keep &= cases["out_of_scope"] == ""
    if filters.outcome in ("right", "wrong"):
        keep &= wrong if filters.outcome == "wrong" else cases["predicted"] == cases["truth"]
    if filters.predicted:
        keep &= cases["predicted"] == filters.predicted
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
                differs |= (theirs["predicted"] != cases["predicted"]) & (
                    theirs["out_of_scope"] == ""
                )
        keep &= differs
    else:
        rank = outside_shares(collection, model, cases[keep], track).reindex(cases.index)
        keep &= rank > 0.5
    return rank[keep].sort_values(ascending=False, kind="stable").index


def _by_facts(cases: pd.DataFrame, filters: Filters, collection: Collection) -> pd.Series:
    keep = pd.Series(True, cases.index)
    if text := filters.search.strip():
        keep &= cases["id"].str.contains(text, case=False, regex=False) | (cases["lesion"] == text)
    for column in ("split", "site", "sex", "label", "truth"):
        if value := getattr(filters, column):
            keep &= cases[column] == value
    if filters.age:
        ages = cases["age"].unique()
        keep &= cases["age"].isin(
            ages[pd.to_numeric(pd.Series(ages), "coerce").between(*filters.age)]
        )
    if filters.review:
        notes = collection.notes.latest()
        noted = {n.image for n in notes if filters.review != "disagree" or n.verdict == "disagree"}
        keep &= cases["digest"].isin(noted) ^ (filters.review == "new")
    if filters.selection:
        keep &= report.wanted(cases, filters.selection)
    if filters.ready == "missed":
        keep &= cases["truth"] == "MEL"
    elif filters.ready == "outside":
        keep &= cases["mask_file"] != ""
    return keep
