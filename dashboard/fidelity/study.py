"""A stored study as the page uses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets import components, measurements
from dashboard.widgets.tiles import tile
from engine.explain.methods import BASELINES
from engine.store import studies
from engine.store.exposure import PUBLIC_IMAGE
from engine.studies.fidelity import findings
from engine.studies.fidelity.scorecard import COLUMNS, scores

SHOWN_CASES = 8
_ENDS = {"worst": "Worst cases", "best": "Best cases"}


@dataclass(frozen=True)
class Shown:
    folder: Path
    results: dict[str, Any]

    @property
    def guides(self) -> dict[str, str]:
        return {name: guide["title"] for name, guide in self.results["guides"].items()}

    def model(self, role: str) -> str:
        return self.results["models"][role]["title"]

    @property
    def replaced(self) -> list[str]:
        """The studied models that have other weights by now."""
        studied, known = self.results["models"].values(), visit.models()
        here = (model for model in studied if model.get("name") in known)
        titles = (model["title"] for model in here if known[model["name"]].key != model["key"])
        return list(dict.fromkeys(titles))

    @property
    def dataset(self) -> str:
        """As a download names it, where no banner says whose weights were studied."""
        return self.results["dataset"] + " (earlier weights)" * bool(self.replaced)

    def table(self, frame: pd.DataFrame, name: str) -> None:
        measurements.table(frame, name, self.dataset)

    def choose_guide(self, column: str) -> str:
        measured = {name: self.guides[name] for name in scores(self.results)[column]}
        return link.choice("Method", "guide", measured, width=330)

    def choose_column(self, test: str) -> str:
        measured = [name for name in scores(self.results) if COLUMNS[name].test == test]
        titles = {name: COLUMNS[name].title for name in measured}
        return link.choice("Measure", "score", titles, width=290)

    def with_references(self, guide: str, references: Sequence[str]) -> list[str]:
        wanted = dict.fromkeys([guide, next(iter(self.guides)), *references])
        return [name for name in wanted if name in self.guides]

    def say(self, test: str) -> None:
        bullets(findings.about(self.results, test))

    def cases(self, column: str, guide: str) -> None:
        """The cases behind one number of the scorecard, from either end."""
        st.subheader(plain(f"{self.guides[guide]}: cases"))
        if visit.is_blind():
            st.info("Switch blind mode off to see the cases.")
            return
        ascending = worst_first() == COLUMNS[column].higher_is_better
        ranked = studies.read_cases(self.folder, column, guide)
        ranked = ranked.sort_values("value", ascending=ascending, kind="stable")[:SHOWN_CASES]
        collection = visit.collection()
        cases = collection.scored(visit.model()).cases
        # Another dataset may use the same ids for other images, but ISIC's ids are ISIC's alone.
        public = ranked["id"].str.fullmatch(PUBLIC_IMAGE).all()
        key = "id" if public else "digest"
        found = ranked[[key, "value"]].merge(cases.drop_duplicates(key), on=key)
        if len(found) < len(ranked):
            names = {"id": "Case", "value": COLUMNS[column].title}
            self.table(ranked[list(names)].rename(columns=names), "cases")
            st.caption(plain(f"Open {self.results['dataset']} under Data to see their pictures."))
            return
        tiles = [tile(collection, row) for row in found.itertuples()]
        for item, value in zip(tiles, found["value"], strict=True):
            item["lines"] = [f"Score {value:.2f}", *item.get("lines", [])]
        if chosen := components.gallery(tiles, "cases"):
            link.go("compare", **link.NO_FILTERS | {"case": chosen, "panels": self._panel(guide)})

    def _panel(self, guide: str) -> str:
        """The guide's map on the Compare page, if its model is still here."""
        about, known = self.results["guides"][guide], visit.models()
        key = self.results["models"][about["role"]]["key"]
        names = [name for name, model in known.items() if guide in BASELINES or model.key == key]
        return f"{names[0]}:{about['method']}" if names else ""


def worst_first() -> bool:
    return link.tabs("end", _ENDS) == "worst"


def bullets(sentences: Sequence[str]) -> None:
    st.markdown("\n".join(f"- {plain(sentence)}" for sentence in sentences))
