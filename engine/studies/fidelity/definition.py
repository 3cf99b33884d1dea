"""What a test of the study is. registry.py lists them all.

The dashboard reads finished studies through these, so a test imports torch only when it runs.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.studies.fidelity.runner import Study
from engine.studies.fidelity.sample import Summary

Results = dict[str, Any]  # a whole study, as stored
Figures = dict[str, Any]  # one test's part of it
Triple = list[Any]  # value, low, high


@dataclass(frozen=True)
class Column:
    """One of the scorecard's."""

    test: str
    title: str
    higher_is_better: bool
    meaning: str


def by_guide(figures: Figures, column: str) -> dict[str, Triple]:
    return {row["guide"]: row[column] for row in figures["guides"]}


@dataclass(frozen=True, kw_only=True)
class StudyTest:
    name: str
    run: Callable[[Study], Summary]
    findings: Callable[[Results, Figures], Iterable[str]]  # the figures in plain sentences
    obstacle: Callable[[Study], str] = lambda study: ""  # why it cannot run, if it cannot
    columns: Mapping[str, Column] = field(default_factory=dict)
    scores: Callable[[Figures, str], dict[str, Triple]] = by_guide  # of one column


def title_of(results: Results, guide: str = "") -> str:
    """By default, of the leading guide."""
    return results["guides"][guide or next(iter(results["guides"]))]["title"]
