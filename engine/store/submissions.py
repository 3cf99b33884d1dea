"""Probabilities in the ISIC challenge's submission format, and the flags that go beside them."""

import csv
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from engine.files import replacing, write_bytes
from engine.store.outputs import Files
from engine.tables import to_csv

_FLAG_COLUMNS = ("image", "flag", "cause")
_ROWS_TO_RECOGNISE = 1000


def submission(ids: Iterable[str], probabilities: np.ndarray, classes: Sequence[str]) -> bytes:
    rows = [[_rounded(value) for value in row] for row in probabilities]
    table = pd.DataFrame(rows, columns=list(classes))
    table.insert(0, "image", list(ids))
    return to_csv(table)


def _rounded(value: float, digits: int = 6) -> float:
    # Significant digits, not decimal places: rounding small values to zero would change the AUC.
    return float(f"{value:.{digits}g}")


def files(out: Path) -> Files:
    return {out: is_submission, _flags_path(out): _is_flags}


def save_submission(out: Path, content: bytes, flags: list[tuple[str, str, str]]) -> None:
    """Each flag is an image, what is wrong with it, and why."""
    with replacing(out) as scratch:
        write_bytes(scratch, content)
        if flags:
            write_bytes(_flags_path(out), to_csv(pd.DataFrame(flags, columns=list(_FLAG_COLUMNS))))
    if not flags:
        _flags_path(out).unlink(missing_ok=True)


def is_submission(path: Path) -> bool:
    """The format has no room for a mark, so ours is known by exactly how its numbers are written.

    Labels, readers' votes and other programs' probabilities have fewer digits or more.
    """
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            header = stream.readline()
            rows = [row[1:] for row in islice(csv.reader(stream), _ROWS_TO_RECOGNISE)]
        values = np.array(rows, float)
    except (ValueError, csv.Error):
        return False
    cells = [cell for row in rows for cell in row]
    return (
        header.startswith("image,")
        and header.endswith("\r\n")
        and all(cell == str(_rounded(float(cell))) for cell in cells)
        and any(float(cell) != _rounded(float(cell), 4) for cell in cells)
        and np.allclose(values.sum(1), 1, rtol=0, atol=1e-4)
    )


def _flags_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}.flags.csv")


def _is_flags(path: Path) -> bool:
    header = ",".join(_FLAG_COLUMNS).encode() + b"\r\n"
    with path.open("rb") as stream:
        return stream.read(len(header)) == header
