"""Answers, titles, notes and tables as HTML. Every text in them is escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from engine.drawing.words import clinical_name, percent

HERE = Path(__file__).parent
CSS = (HERE / "markup.css").read_text("utf-8")


@dataclass(frozen=True)
class Readout:
    """One model's answer as it is shown. Probabilities are by class code."""

    name: str
    title: str
    probabilities: Mapping[str, float] = field(default_factory=dict)
    unedited: Mapping[str, float] = field(default_factory=dict)  # if the image is masked
    flags: Sequence[str] = ()
    remarks: Sequence[str] = ()


@cache
def template(path: Path) -> Any:
    import jinja2  # only when something is drawn, since every command imports this module

    environment = jinja2.Environment(autoescape=True)
    environment.filters.update(clinical_name=clinical_name, percent=percent)
    return environment.from_string(path.read_text("utf-8"))


def _macros() -> Any:
    return template(HERE / "markup.html").module


def title(name: str, facts: Sequence[str] = (), flags: Sequence[str] = ()) -> str:
    return _macros().title(name, facts, flags)


def answers(readouts: Sequence[Readout]) -> str:
    return _macros().answers(readouts)


def notes(entries: Sequence[Any], titles: Sequence[str]) -> str:
    return _macros().notes(entries, titles)


def facts(pairs: Mapping[str, str]) -> str:
    return _macros().facts(pairs)


def remark(text: str) -> str:
    return _macros().remark(text)


def with_class_names(figures: pd.DataFrame) -> pd.DataFrame:
    if "Class" not in figures:
        return figures
    return figures.assign(Class=figures["Class"].map(clinical_name))


def table(figures: pd.DataFrame, grouped: bool = False) -> str:
    """If `grouped`, the first column names each run of rows only once."""
    shown = with_class_names(figures).copy()
    if grouped:
        first = shown.columns[0]
        shown[first] = shown[first].mask(shown[first] == shown[first].shift(), "")
    return f'<div class="figures">{shown.to_html(index=False, border=0)}</div>'
