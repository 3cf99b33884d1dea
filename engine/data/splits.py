"""Holding out cases so that no patient or lesion lands on both sides."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

LARGEST_RARE_SHARE = 0.3


@dataclass(frozen=True)
class SplitPlan:
    validation: float = 0.1
    test: float = 0.0
    # Rare classes give more than their share, so that their validation figures mean something.
    min_validation_groups: int = 0
    by_image: bool = False
    seed: int = 0

    @property
    def kept_together(self) -> tuple[str, ...]:
        return ("id",) if self.by_image else ("patient", "lesion", "digest")


def related_groups(cases: pd.DataFrame, columns: tuple[str, ...]) -> pd.Series:
    """A number for each case, shared by all that are linked by a value in any of `columns`."""
    rows = np.arange(len(cases))
    partners = [
        pd.Series(rows).groupby(values).transform("first").where(values != "", rows)
        for values in (cases[column].to_numpy() for column in columns)
    ]
    starts, ends = np.tile(rows, len(columns)), np.concatenate(partners)
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(rows), len(rows)))
    return pd.Series(connected_components(links, directed=False)[1], index=cases.index)


def assign_roles(cases: pd.DataFrame, plan: SplitPlan) -> pd.Series:
    """'train', 'validation' or 'test' for each case, stratified and free of row order."""
    groups = related_groups(cases, plan.kept_together)
    table = cases.assign(group=groups, frequency=cases["label"].map(cases["label"].value_counts()))
    # A patient with several diagnoses counts under the rarest.
    heads = table.sort_values(["frequency", "label", "id"]).drop_duplicates("group")
    lots = [hashlib.sha256(f"{plan.seed}:{case}".encode()).hexdigest() for case in heads["id"]]
    roles: dict[int, str] = {}
    for _, members in heads.assign(lot=lots).sort_values("lot").groupby("label"):
        count = len(members)
        floor = min(plan.min_validation_groups, int(count * LARGEST_RARE_SHARE))
        validation = max(round(count * plan.validation), floor, 1)
        held = ["validation"] * validation + ["test"] * round(count * plan.test)
        roles.update(zip(members["group"], held[: count - 1] + ["train"] * count, strict=False))
    return groups.map(roles)
