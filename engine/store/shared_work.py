"""Pieces of work that any number of processes can share, and a later one can finish."""

from collections.abc import Callable, Mapping
from pathlib import Path

import filelock

from engine.progress import Track


def finish(pieces: Mapping[Path, Callable[[], object]], track: Track, label: str) -> None:
    """Make each file that is missing, by calling what writes it.

    A piece that another process holds is passed over, and waited for at the end.
    """
    for wait in (False, True):
        missing = [path for path in pieces if not path.exists()]
        for path in track(missing, len(missing), label) if missing else ():
            try:
                with filelock.FileLock(path.with_name(f".{path.name}.lock"), blocking=wait):
                    if not path.exists():
                        pieces[path]()
            except filelock.Timeout:
                continue
