"""What a dataset holds, and what is wrong with it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd

from engine.data import labels
from engine.errors import InputError
from engine.progress import Track, silent
from engine.store.workspace import Workspace

_SETTINGS = "readable"


def check_dataset(data: Path | str, *, track: Track = silent) -> dict[str, Any]:
    """Decode every image once and describe the dataset. docs/data.md lists the keys."""
    workspace = Workspace()
    dataset, results = workspace.dataset(data, track), workspace.results
    cases, findings = dataset.cases, dataset.findings

    def problem(case: Any) -> str:
        try:
            dataset.photo(case)
        except InputError as error:
            return str(error)
        results.put_item("", _SETTINGS, case.digest, b"")
        return ""

    untried = cases[~cases["digest"].isin(results.items("", _SETTINGS))]
    with ThreadPoolExecutor(2) as pool:
        tried = track(pool.map(problem, untried.itertuples()), len(untried), "Checking")
        problems = pd.Series(list(tried), index=untried.index, dtype="str")
    broken = problems[problems != ""]
    cases = cases.drop(broken.index)
    classes = cases["label"].value_counts()
    return {
        "images": len(cases),
        "classes": {label: int(classes[label]) for label in labels.ordered(classes.index)},
        "unlabelled": int(classes.get("", 0)),
        "splits": cases["split"][cases["split"] != ""].value_counts().to_dict(),
        "lesions": int(cases["lesion"][cases["lesion"] != ""].nunique()),
        "masks": int((cases["mask_file"] != "").sum()),
        "missing": findings.missing,
        "unreadable": findings.unreadable + broken.tolist(),
        "duplicates": _sharing(cases, "digest", "id"),
        "copies_left_out": findings.copies,
        "shared_between_splits": {
            kind: _sharing(cases[cases["split"] != ""], column, "split")
            for kind, column in (
                ("images", "digest"),
                ("lesions", "lesion"),
                ("patients", "patient"),
            )
        },
        "ignored_sheets": findings.ignored_sheets,
        "doubtful_sheets": findings.doubtful_sheets,
    }


def _sharing(cases: pd.DataFrame, same: str, different: str) -> list[list[str]]:
    """The ids in each group that agrees in one column and not in another."""
    known = cases[cases[same] != ""]
    mixed = known[known.groupby(same)[different].transform("nunique") > 1]
    return sorted(group["id"].tolist() for _, group in mixed.groupby(same))
