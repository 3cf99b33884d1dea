"""A stored fidelity study: its scorecard, its sentences and the cases behind its figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from engine.evaluation.report import figure
from engine.explain.methods import BASELINES
from engine.model import Model
from engine.results.fidelity_tests import TestTables
from engine.review import Library
from engine.store import studies
from engine.store.exposure import PUBLIC_IMAGE
from engine.studies.fidelity import findings, scorecard


class FidelityStudy:
    columns = scorecard.COLUMNS

    def __init__(self, folder: Path, known: Mapping[str, Model]) -> None:
        """`known` are the models at hand, which may no longer be those that were studied."""
        self.results, self._folder, self._known = studies.read(folder), folder, known
        self.tests = TestTables(self.results)
        self.guides, self.model = self.tests.guides, self.tests.model
        self.scores = scorecard.scores(self.results)

    @staticmethod
    def listed(library: Library) -> dict[str, Path]:
        return studies.listed("fidelity", library.workspace)

    @property
    def replaced(self) -> list[str]:
        """The studied models that have other weights by now."""
        known = self._known
        here = (model for model in self.results["models"].values() if model.get("name") in known)
        titles = (model["title"] for model in here if known[model["name"]].key != model["key"])
        return list(dict.fromkeys(titles))

    @property
    def dataset(self) -> str:
        """As a download names it, where no banner says whose weights were studied."""
        return self.results["dataset"] + " (earlier weights)" * bool(self.replaced)

    @property
    def not_run(self) -> list[str]:
        return [test for test in findings.TESTS if test not in self.results["tests"]]

    def sentences(self, test: str = "") -> list[str]:
        """About one test, or all of them."""
        return findings.about(self.results, test) if test else findings.sentences(self.results)

    def scorecard(self) -> pd.DataFrame:
        return scorecard.table(self.results)

    def scorecard_rows(self) -> list[dict[str, Any]]:
        """For each guide, a cell for each measured column."""
        return [
            {
                "title": title,
                "baseline": guide in BASELINES,
                "cells": [self._cell(column, guide) for column in self.scores],
            }
            for guide, title in self.guides.items()
        ]

    def _cell(self, name: str, guide: str) -> dict[str, object]:
        scores, column = self.scores[name], self.columns[name]
        if guide not in scores:
            return {"text": "–", "hint": "Not measured"}
        value = scores[guide][0]
        known = [triple[0] for triple in scores.values() if triple[0] is not None]
        worst, best = sorted((min(known), max(known)), reverse=not column.higher_is_better)
        return {
            "text": "–" if value is None else f"{value:z.2f}",
            "hint": figure(scores[guide]),
            "label": f"{self.guides[guide]}: {column.title}",
            "shade": 0 if value is None or best == worst else (value - worst) / (best - worst),
            "value": f"{name} {guide}",
        }

    def ranked_cases(self, column: str, guide: str, worst: bool, count: int) -> pd.DataFrame:
        """The `id`, `digest` and `value` of the worst or the best."""
        ascending = worst == self.columns[column].higher_is_better
        cases = studies.read_cases(self._folder, column, guide)
        return cases.sort_values("value", ascending=ascending, kind="stable")[:count]

    @staticmethod
    def found_among(ranked: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
        """The rows of `cases` for those ranked, with their `value`."""
        # Another dataset may use the same ids for other images, but ISIC's ids are ISIC's alone.
        key = "id" if ranked["id"].str.fullmatch(PUBLIC_IMAGE).all() else "digest"
        return ranked[[key, "value"]].merge(cases.drop_duplicates(key), on=key)

    def map_of(self, guide: str) -> str:
        """As `model:method`, or "" if the guide's model is no longer here."""
        about = self.results["guides"][guide]
        key = self.results["models"][about["role"]]["key"]
        for name, model in self._known.items():
            if guide in BASELINES or model.key == key:
                return f"{name}:{about['method']}"
        return ""
