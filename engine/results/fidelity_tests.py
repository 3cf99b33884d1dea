"""Each test of a stored fidelity study as a table, and as the series that its chart draws."""

from typing import Any

import pandas as pd

from engine.data.labels import clinical_name
from engine.data.preprocessing import Pixels
from engine.evaluation.report import TITLES, figure, figure_or_noise
from engine.masking.fills import FILLS
from engine.studies.fidelity import marks, scorecard
from engine.studies.fidelity.definition import Results, Triple

Bars = dict[str, dict[str, Triple]]  # by group and row
_LEARNERS = {"local": "Local (compact BagNet)", "global": "Global (ResNet-18)"}
_ACCURACIES = {name: TITLES[name] for name in ("accuracy", "balanced_accuracy")}


class TestTables:
    accuracies, phantom_side = _ACCURACIES, marks.SIDE

    def __init__(self, results: Results) -> None:
        self._results, self._tests = results, results["tests"]
        self.guides = {name: guide["title"] for name, guide in results["guides"].items()}

    def model(self, role: str) -> str:
        return self._results["models"][role]["title"]

    def rows(self, test: str) -> dict[str, Any]:
        """A test's figures, by guide."""
        return {row["guide"]: row for row in self._tests[test]["guides"]}

    def fills(self) -> dict[str, str]:
        fills = {name: FILLS[name] for name in self._tests["masking"]["fills"]}
        return {scorecard.ALL_FILLS: "All, averaged"} | fills if len(fills) > 1 else fills

    def area_rows(self, column: str, fill: str) -> dict[str, Any]:
        return {row["guide"]: row for row in scorecard.area_rows(self._results, column, fill)}

    def equal_area(self, column: str, fill: str, metric: str) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "Method": self.guides[name],
                "Area under the curve": figure(row["under"][metric]),
                "Better than random by": ""
                if name == "random"
                else figure_or_noise(row["margin"][metric]),
            }
            for name, row in self.area_rows(column, fill).items()
        )

    def patches(self, judge: str) -> pd.DataFrame:
        return pd.DataFrame(
            {"After 20 patches": self.guides[row["guide"]], "Area": f"{row['covered'][-1]:.0%}"}
            | {title: figure(row["curves"][name][-1]) for name, title in _ACCURACIES.items()}
            for row in self._tests["masking"]["patches"]
            if row["judge"] == judge
        )

    def key_regions(self) -> tuple[Bars, pd.DataFrame]:
        bars: Bars = {}
        rows = []
        for learner, title in _LEARNERS.items():
            for run in self._tests["key-regions"]["runs"]:
                if run["learner"] != learner:
                    continue
                kept = self._kept(run)
                bars.setdefault(title, {})[kept] = run["balanced_accuracy"]
                row = {
                    "Learner": title,
                    "Trained and tested on": kept,
                    "Area": f"{run['kept']:.0%}",
                }
                row |= {heading: figure(run[name]) for name, heading in _ACCURACIES.items()}
                margin = (
                    "" if run["condition"] == "random" else figure_or_noise(run["minus_random"])
                )
                rows.append(row | {"Balanced, minus random": margin})
        return bars, pd.DataFrame(rows)

    def _kept(self, run: dict[str, Any]) -> str:
        if not run["guide"]:
            return "The whole image"
        title = self.guides.get(run["guide"], next(iter(self.guides.values())))
        return f"{run['patches']} patches: {title}" + ", layout only" * run["bare"]

    @property
    def chance(self) -> float:
        """The balanced accuracy of guessing."""
        return 1 / sum(count > 0 for count in self._results["sample"]["classes"].values())

    def sanity(self, column: str) -> pd.DataFrame:
        title = scorecard.COLUMNS[column].title
        return pd.DataFrame(
            {"Method": self.guides[name], "Cases": row["images"], title: figure(row[column])}
            for name, row in self.rows("sanity").items()
        )

    def planted_mark(self) -> tuple[Bars, pd.DataFrame]:
        titles = {"found": "The best patch holds the mark", "near": "Support within a patch of it"}
        rows = self.rows("planted-mark")
        bars = {
            title: {self.guides[guide]: row[name] for guide, row in rows.items()}
            for name, title in titles.items()
        }
        return bars, _table_of(bars, "Method")

    def phantoms(self, guide: str, worst: bool, count: int) -> list[tuple[Pixels, bool]]:
        """Each with a frame around the guide's best patch, and whether that holds the mark."""
        row = self.rows("planted-mark")[guide]
        cases = zip(row["hits"], self._tests["planted-mark"]["seeds"], row["best"], strict=True)
        ranked = sorted(cases, reverse=not worst)[:count]
        return [(marks.framed(seed, window), hit) for hit, seed, window in ranked]

    def streams(self) -> tuple[Bars, pd.DataFrame]:
        found, families = self._tests["streams"], {"": "Evidence", "paper_": "The paper's map"}
        bars = {
            title: {
                f"{family_title}, {name}": found[f"{family}{stream}_to_{edit}"]
                for family, family_title in families.items()
                for stream, name in (("cti", "colour-texture"), ("ei", "edge"))
            }
            for edit, title in (("colour", "Response to colour"), ("blur", "Response to blur"))
        }
        return bars, _table_of(bars, "Map")

    def zones(self, guide: str) -> tuple[Bars, pd.DataFrame]:
        found, support = self._tests["shortcuts"], self.rows("shortcuts")[guide]["zones"]
        zones, area = found["zones"], found["area"]
        overall = {"Support": support[""], "Area": area[""]}
        bars = {title: dict(zip(zones, shares, strict=True)) for title, shares in overall.items()}
        rows = []
        for code in area:
            row = {"Recorded diagnosis": clinical_name(code) if code else "All classes"}
            for zone, (share, *_), (size, *_) in zip(zones, support[code], area[code], strict=True):
                row[zone] = "–" if share is None else f"{share:.0%} on {size:.0%}"
            rows.append(row)
        return bars, pd.DataFrame(rows)

    def artefacts(self) -> pd.DataFrame:
        changes = {
            "accuracy": "Change in accuracy",
            "balanced_accuracy": "In balanced accuracy",
            "malignant": "In probability of malignancy",
        }
        return pd.DataFrame(
            {"Model": self.model(row["role"]), "Artefact": row["artefact"]}
            | {"Answers changed": figure(row["changed"])}
            | {title: figure_or_noise(row[name]) for name, title in changes.items()}
            for row in self._tests["shortcuts"]["artefacts"]
        )


def _table_of(bars: Bars, first_column: str) -> pd.DataFrame:
    return pd.DataFrame(bars).map(figure).reset_index(names=first_column)
