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
from engine.evaluation.exposure import fingerprint
from engine.progress import Track
from engine.training.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    cases: pd.DataFrame
    frames: list[Pixels]
    labels: NDArray[np.int64]

    def fingerprinted(self) -> pd.DataFrame:
        return self.cases.assign(fingerprint=[fingerprint(frame) for frame in self.frames])


@dataclass(frozen=True)
class TrainingData:
    name: str
    classes: tuple[str, ...]
    train: Part
    validation: Part
    grouped_by: str


def prepare(dataset: Dataset, recipe: Recipe, track: Track) -> TrainingData:
    """A dataset's own test split is never read, and its own validation split never trained on."""
    everything, plan = dataset.cases, recipe.split
    related = related_groups(everything, plan.kept_together)

    def around(split: str) -> pd.Series:
        return related.isin(related[everything["split"] == split])

    reserved, given = around("test"), around("validation")
    if leaked := int((reserved & (everything["split"] != "test")).sum()):
        log.warning(
            "Left out %d images that share a lesion or patient with the test split.", leaked
        )
    # ISIC's 193 validation images are too few to calibrate on; they then stay a test set.
    own_split = not plan.test and plan.validation / 2 <= given[~reserved].mean() < 1
    used = (own_split or recipe.join_validation) | ~given
    cases = everything[~reserved & used & (everything["label"] != "")]

    frames = {}
    for case in track(cases.itertuples(), len(cases), "Decoding"):
        try:
            frames[case.Index] = recipe.preprocessing.reduce(dataset.photo(case))
        except InputError as error:
            log.warning("Left out: %s", error)
    cases = cases.loc[list(frames)]
    if cases["label"].nunique() < 2:
        raise InputError("Training needs labelled images of two classes outside the test split.")

    if own_split:
        roles = given[cases.index].map({True: "validation", False: "train"})
    else:
        roles = assign_roles(cases[~given[cases.index]], plan)
        roles = roles.reindex(cases.index, fill_value="validation")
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
    grouped_by = known[0] if known and not plan.by_image else "image"
    name = dataset.folder.name
    return TrainingData(name, classes, part("train"), part("validation"), grouped_by)
