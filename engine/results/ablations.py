"""A stored ablation as titled tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from engine.review import Library
from engine.store import studies
from engine.studies.ablation import tables


@dataclass(frozen=True)
class Section:
    heading: str
    tables: dict[str, pd.DataFrame]  # by the name of its download
    caption: str


class Ablation:
    def __init__(self, folder: Path) -> None:
        self.results = studies.read(folder)
        self.variants: dict[str, Any] = {row["name"]: row for row in self.results["variants"]}

    @staticmethod
    def listed(library: Library) -> dict[str, Path]:
        return studies.listed("ablation", library.workspace)

    @property
    def protocol(self) -> str:
        return tables.protocol(self.results)

    def measured(self) -> pd.DataFrame:
        return tables.measured(self.results["variants"])

    def comparisons(self) -> list[Section]:
        results, rows, sections = self.results, self.results["variants"], []
        if len(rows) > 1:
            shown = {"differences": tables.differences(rows)}
            sections.append(Section("Differences from the baseline", shown, tables.noise(results)))
        published = tables.published_table(results)
        sections.append(
            Section(
                f"Beside the paper's Table {published.number}",
                {"beside-published": tables.beside_published(results)},
                "The protocols differ, so compare the order of the rows and not their size."
                f" Published: {published.protocol}",
            )
        )
        if splits := results["splits"]:
            shown = {
                "splits": tables.measured(splits).iloc[:, :-2],
                "split-differences": tables.differences(splits),
            }
            sections.append(
                Section("What splitting by image adds", shown, tables.splitting(results))
            )
        return sections

    def by_class(self, variant: str) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Ours, and the paper's if it has such a table."""
        row = self.variants[variant]
        return tables.by_class(row), tables.published_by_class(self.results, row)
