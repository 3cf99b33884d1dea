"""Datasets as a run uses them: joined, labelled, split, and decoded once."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data import labels
from engine.data.dataset import Dataset
from engine.data.preprocessing import Pixels
from engine.data.splits import assign_roles, related_groups
from engine.errors import InputError
from engine.progress import Track
from engine.store.exposure import PUBLIC_IMAGE, fingerprint
from engine.training.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    cases: pd.DataFrame
    frames: list[Pixels]
    labels: NDArray[np.int64]
    # By the names in the cases' `source` column. Generated images have none.
    sources: Mapping[str, Dataset] = field(default_factory=dict)

    def fingerprinted(self) -> pd.DataFrame:
        return self.cases.assign(fingerprint=[fingerprint(frame) for frame in self.frames])

    def by_source(self) -> dict[str, NDArray[np.intp]]:
        """The rows of each source that has any, in the order that the sources were given."""
        if not self.sources:
            return {"": np.arange(len(self.cases))}
        return self.cases.groupby("source", sort=False).indices

    def photo(self, row: int) -> Pixels:
        """At its full size."""
        if not self.sources:
            return self.frames[row]
        case = self.cases.iloc[row]
        return self.sources[case["source"]].photo(case)


@dataclass(frozen=True)
class TrainingData:
    name: str
    classes: tuple[str, ...]
    train: Part
    validation: Part
    grouped_by: str


def prepare(datasets: Dataset | Sequence[Dataset], recipe: Recipe, track: Track) -> TrainingData:
    """No dataset's own test split is read, and none's own validation split is trained on.

    An id means the same patient, lesion or ISIC image in every dataset.
    """
    sources = _named([datasets] if isinstance(datasets, Dataset) else datasets)
    everything = pd.concat(
        [dataset.cases.assign(source=name) for name, dataset in sources.items()], ignore_index=True
    )
    cases = _usable(everything, recipe)

    frames = {}
    for case in track(cases.itertuples(), len(cases), "Decoding"):
        try:
            frames[case.Index] = recipe.preprocessing.reduce(sources[case.source].photo(case))
        except InputError as error:
            log.warning("Left out: %s", error)
    cases = cases.loc[list(frames)]
    if cases["label"].nunique() < 2:
        raise InputError("Training needs labelled images of two classes outside the test split.")
    if empty := [name for name in sources if name not in cases["source"].unique()]:
        raise InputError(f"{empty[0]} has no labelled images outside a test split.")

    roles = _roles(cases, recipe)
    classes = labels.ordered(cases["label"][roles == "train"])

    def part(role: str) -> Part:
        rows = cases[(roles == role) & cases["label"].isin(classes)]
        if rows.empty:
            raise InputError(f"{len(cases)} labelled images are too few to make a {role} split.")
        targets = rows["label"].map(classes.index).to_numpy(np.int64)
        return Part(rows, [frames[i] for i in rows.index], targets, sources)

    known = [kind for kind in ("patient", "lesion") if (cases[kind] != "").any()]
    if not known:
        log.warning("No patient or lesion ids: the split is by image, which flatters validation.")
    grouped_by = known[0] if known and not recipe.split.by_image else "image"
    return TrainingData(", ".join(sources), classes, part("train"), part("validation"), grouped_by)


def _named(datasets: Sequence[Dataset]) -> dict[str, Dataset]:
    named: dict[str, Dataset] = {}
    for number, dataset in enumerate(datasets, 1):
        name = dataset.folder.name
        named[f"{name} ({number})" if name in named else name] = dataset
    return named


def _usable(everything: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """The labelled cases clear of every test split, with their `group` and any given `role`."""
    plan, links = recipe.split, recipe.split.kept_together
    everything = everything.assign(image=everything["id"].str.extract(PUBLIC_IMAGE)[0].fillna(""))
    if everything["source"].nunique() > 1:
        links = (*links, "image")
    related = related_groups(everything, links)

    def around(split: str) -> pd.Series:
        return related.isin(related[everything["split"] == split])

    reserved, given = around("test"), around("validation")
    if leaked := int((reserved & (everything["split"] != "test")).sum()):
        log.warning(
            "Left out %d images that share a lesion or patient with the test split.", leaked
        )
    # ISIC's 193 validation images are too few to calibrate on; they then stay a test set.
    share = given.where(~reserved).astype(float).groupby(everything["source"]).transform("mean")
    own_split = (plan.validation / 2 <= share) & (share < 1) & (not plan.test)
    used = own_split | recipe.join_validation | ~given
    roles = np.select([given, own_split], ["validation", "train"], "")
    cases = everything.assign(group=related, role=roles)
    return cases[~reserved & used & (cases["label"] != "")]


def _roles(cases: pd.DataFrame, recipe: Recipe) -> pd.Series:
    """Each source is split in its turn, so that adding one never moves an earlier one's lesions."""
    roles = cases["role"].copy()
    for rows in cases.groupby("source", sort=False).groups.values():
        decided = roles[roles != ""].groupby(cases["group"]).first()
        undecided = cases.loc[rows][roles[rows] == ""]
        fresh = undecided[~undecided["group"].isin(decided.index)]
        roles[undecided.index] = decided.reindex(undecided["group"], fill_value="").to_numpy()
        if not fresh.empty:
            # The groups are those over all sources, which may link two lesions of this one.
            linked = fresh.assign(digest=fresh["group"].astype(str))
            roles[fresh.index] = assign_roles(linked, recipe.split)
    # A second copy of an image is more to train on, but nothing more to validate on.
    first_source = cases.groupby("image")["source"].transform("first")
    repeated = (cases["image"] != "") & (cases["source"] != first_source)
    return roles.mask(repeated & (roles == "validation"), "")
