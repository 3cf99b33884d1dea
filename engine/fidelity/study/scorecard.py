"""A finished study as methods against tests. It reads the stored results and needs no torch."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from engine.evaluation.report import figure

Results = dict[str, Any]
Triple = list[Any]
UNMEASURED: Triple = [None] * 3
ALL_FILLS = "all"  # their mean


@dataclass(frozen=True)
class Column:
    test: str
    title: str
    higher_is_better: bool
    meaning: str


_MARGIN = "How much faster the judge's probability {} than with random patches of the same area."
_DELETION, _INSERTION = _MARGIN.format("falls"), _MARGIN.format("returns")
_STUDIED = " The model under study judges every row, another model's maps too."
COLUMNS = {
    "deletion-judge": Column("masking", "Deletion, independent judge", True, _DELETION),
    "insertion-judge": Column("masking", "Insertion, independent judge", True, _INSERTION),
    "deletion-model": Column("masking", "Deletion, studied model", True, _DELETION + _STUDIED),
    "insertion-model": Column("masking", "Insertion, studied model", True, _INSERTION + _STUDIED),
    "randomised": Column(
        "sanity", "Random weights", False, "Likeness to the map of a model with shuffled weights."
    ),
    "other-class": Column(
        "sanity", "Another class", False, "Likeness to the map for the second likeliest class."
    ),
    "mirror": Column("sanity", "Mirrored", True, "Likeness to the map of the mirrored image."),
    "noise": Column(
        "sanity", "Small noise", True, "Likeness to the map of a slightly noisy image."
    ),
    "found": Column(
        "planted-mark", "Finds the mark", True, "How often the best patch holds the planted mark."
    ),
    "on-lesion": Column(
        "shortcuts",
        "On the lesion",
        True,
        "The share of support on the lesion or its border. It tells where a map points, not"
        " whether it is true.",
    ),
}


def area_rows(results: Results, column: str, fill: str = ALL_FILLS) -> list[dict[str, Any]]:
    """Each guide's curves for one of the masking columns."""
    return [
        row
        for row in results["tests"]["masking"]["areas"]
        if f"{row['direction']}-{row['judge']}" == column and row["fill"] == fill
    ]


def scores(results: Results) -> dict[str, dict[str, Triple]]:
    """By column and guide, for what was measured."""
    found = {}
    for name, column in COLUMNS.items():
        if column.test not in results["tests"]:
            continue
        if column.test == "masking":
            found[name] = {r["guide"]: r["margin"]["probability"] for r in area_rows(results, name)}
        else:
            found[name] = {r["guide"]: r[name] for r in results["tests"][column.test]["guides"]}
    return found


def table(results: Results, interval: bool = True) -> pd.DataFrame:
    columns = scores(results)
    return pd.DataFrame(
        {"Method": guide["title"]}
        | {
            COLUMNS[c].title: figure(values.get(name, UNMEASURED), interval)
            for c, values in columns.items()
        }
        for name, guide in results["guides"].items()
    )
