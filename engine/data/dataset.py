"""A dataset once it has been found: one table of cases, and what was odd about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from engine.data import images, sources
from engine.data.preprocessing import Pixels
from engine.data.sheets import COLUMNS

METADATA = tuple(name for name in COLUMNS if name not in ("image", "label"))
CASE_COLUMNS = ("id", "file", "member", "digest", "label", *METADATA, "mask_file", "mask_member")


@dataclass(frozen=True)
class Findings:
    missing: list[str] = field(default_factory=list)  # named in a sheet, with no image
    unreadable: list[str] = field(default_factory=list)  # one message each
    copies: list[str] = field(default_factory=list)  # second copies of an ISIC image, left out
    ignored_sheets: list[str] = field(default_factory=list)  # one message each


@dataclass(frozen=True, eq=False)
class Dataset:
    """`cases` has the text columns CASE_COLUMNS, with "" for what is unknown."""

    folder: Path
    cases: pd.DataFrame
    findings: Findings

    def content(self, case: Any) -> bytes:
        """`case` is a row of `cases`."""
        return sources.read(self.folder, sources.Source(case.file, case.member))

    def photo(self, case: Any) -> Pixels:
        return images.decode(self.content(case), sources.Source(case.file, case.member).path)

    def only(self, keep: "pd.Series[bool]") -> "Dataset":
        return Dataset(self.folder, self.cases[keep].reset_index(drop=True), self.findings)
