"""A dataset as a run uses it: labelled, split, and decoded once."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data import labels
from engine.data.dataset import Dataset
from engine.data.preprocessing import Pixels
from engine.data.splits import assign_roles, related_groups
from engine.errors import InputError
from engine.progress import Track
from engine.training.recipes import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    cases: pd.DataFrame
    frames: list[Pixels]
    labels: NDArray[np.int64]


@dataclass(frozen=True)
class TrainingData:
    classes: tuple[str, ...]
    train: Part
    validation: Part
    grouped_by: str


def prepare(dataset: Dataset, recipe: Recipe, track: Track) -> TrainingData:
    """A dataset's own test split is never read, and its own validation split is kept."""
    everything = dataset.cases
    related = related_groups(everything, ("lesion", "patient", "digest"))
    if recipe.split.by_image:
        related = related_groups(everything, ("id",))
    reserved = related.isin(related[everything["split"] == "test"])
    cases = everything[~reserved & (everything["label"] != "")]
    if leaked := int((reserved & (everything["split"] != "test")).sum()):
        log.warning(
            "Left out %d images that share a lesion or patient with the test split.", leaked
        )

    frames = {}
    for case in track(cases.itertuples(), len(cases), "Decoding"):
        try:
            frames[case.Index] = recipe.preprocessing.reduce(dataset.photo(case))
        except InputError as error:
            log.warning("Left out: %s", error)
    cases = cases.loc[list(frames)]
    if cases["label"].nunique() < 2:
        raise InputError("Training needs labelled images of two classes outside the test split.")

    given = related.isin(related[everything["split"] == "validation"])[cases.index]
    own_split = given.any() and not given.all()
    roles = given.map({True: "validation", False: "train"}) if own_split else None
    roles = assign_roles(cases, recipe.split) if roles is None else roles
    classes = labels.ordered(cases["label"][roles == "train"])

    def part(role: str) -> Part:
        rows = cases[(roles == role) & cases["label"].isin(classes)]
        if rows.empty:
            raise InputError(f"{len(cases)} labelled images are too few to make a {role} split.")
        targets = rows["label"].map(classes.index).to_numpy(np.int64)
        return Part(rows, [frames[i] for i in rows.index], targets)

    known = [kind for kind in ("patient", "lesion") if (cases[kind] != "").any()]
    if not known:
        log.warning("No patient or lesion ids: the split is by image, which flatters validation.")
    grouped_by = known[0] if known and not recipe.split.by_image else "image"
    return TrainingData(classes, part("train"), part("validation"), grouped_by)
