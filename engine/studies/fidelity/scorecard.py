"""A finished study as methods against tests. It reads the stored results and needs no torch."""

from typing import Any

import pandas as pd

from engine.evaluation.report import figure
from engine.studies.fidelity import masking
from engine.studies.fidelity.definition import Results, Triple
from engine.studies.fidelity.masking import ALL_FILLS
from engine.studies.fidelity.registry import TESTS

UNMEASURED: Triple = [None] * 3
COLUMNS = {name: column for test in TESTS.values() for name, column in test.columns.items()}


def area_rows(results: Results, column: str, fill: str = ALL_FILLS) -> list[dict[str, Any]]:
    """Each guide's curves for one of the masking columns."""
    return masking.rows_of(results["tests"]["masking"], column, fill)


def scores(results: Results) -> dict[str, dict[str, Triple]]:
    """By column and guide, for what was measured."""
    found = {
        name: TESTS[column.test].scores(results["tests"][column.test], name)
        for name, column in COLUMNS.items()
        if column.test in results["tests"]
    }
    return {name: values for name, values in found.items() if values}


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
