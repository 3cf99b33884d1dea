"""A dataset once it has been found: one table of cases, and what was odd about it."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data import images, sources
from engine.data.preprocessing import Pixels
from engine.data.sheets import COLUMNS
from engine.errors import InputError

METADATA = tuple(name for name in COLUMNS if name not in ("image", "label"))
MASK_COLUMNS = ("mask_file", "mask_member", "mask_digest")
CASE_COLUMNS = ("id", "file", "member", "digest", "label", *METADATA, *MASK_COLUMNS)


def case_table(cases: list[dict[str, str]]) -> pd.DataFrame:
    table = pd.DataFrame(cases, columns=list(CASE_COLUMNS), dtype="str").fillna("")
    return table.sort_values("id", ignore_index=True)


@dataclass(frozen=True)
class Findings:
    missing: list[str] = field(default_factory=list)  # named in a sheet, with no image
    unreadable: list[str] = field(default_factory=list)  # one message each
    copies: list[str] = field(default_factory=list)  # second copies of an ISIC image, left out
    ignored_sheets: list[str] = field(default_factory=list)  # one message each
    doubtful_sheets: list[str] = field(default_factory=list)  # used, but perhaps misread
    # The `id`, `label`, `split` and `cause` of the images among `unreadable`.
    unread_cases: list[dict[str, str]] = field(default_factory=list)

    def notices(self) -> list[str]:
        """What a user should know before trusting the labels."""
        notices = self.unreadable + [f"Not used: {cause}" for cause in self.ignored_sheets]
        notices += self.doubtful_sheets
        if self.missing:
            count, first = len(self.missing), self.missing[0]
            notices.append(f"{count:,} images named in a sheet are not there, such as {first}.")
        return notices

    def unreadable_in(self, split: str | None) -> dict[str, str]:
        """Causes by image id. A zip or a mask has no id or split, and is listed under its cause."""
        causes = {case["cause"] for case in self.unread_cases}
        cases = [case for case in self.unread_cases if not split or case["split"] == split]
        others = {cause: cause for cause in self.unreadable if cause not in causes}
        return {case["id"]: case["cause"] for case in cases} | others

    def warn(self) -> None:
        for notice in self.notices():
            logging.getLogger(__name__).warning("%s", notice)


@dataclass(frozen=True, eq=False)
class Dataset:
    """`cases` has the text columns CASE_COLUMNS, with "" for what is unknown."""

    folder: Path
    cases: pd.DataFrame
    findings: Findings

    @property
    def key(self) -> str:
        """Changes with any image, label, split or grouping, but not with where the files lie."""
        facts = self.cases[["id", "digest", "label", "split", "lesion", "patient"]]
        return images.digest(facts.to_csv(index=False, lineterminator="\n").encode())

    def content(self, case: Any) -> bytes:
        """`case` is a row of `cases`."""
        return sources.read(self.folder, sources.Source(case.file, case.member))

    def path(self, case: Any) -> str:
        return sources.Source(case.file, case.member).path

    def photo(self, case: Any) -> Pixels:
        content = self.content(case)
        # Results are stored under the indexed digest, so it must be that of what was read.
        if images.digest(content) != case.digest:
            raise InputError(f"{self.path(case)} has changed on disk; open the dataset again.")
        return images.decode(content, self.path(case))

    def lesion_mask(self, case: Any) -> NDArray[np.bool_] | None:
        """Over the whole frame, at the mask's own size."""
        source = sources.Source(case.mask_file, case.mask_member)
        if not source.file:
            return None
        return images.decode_mask(sources.read(self.folder, source), source.path)

    def only(self, keep: "pd.Series[bool]") -> "Dataset":
        return replace(self, cases=self.cases[keep].reset_index(drop=True))
