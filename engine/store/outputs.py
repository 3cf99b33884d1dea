"""The one rule for every output: a file that LesionLens did not write is never replaced.

A file is known by its content, so outputs stay ours when they are moved or were written by an
earlier version, and stop being ours when someone edits them into something else.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from engine.errors import InputError

# Given an existing file, says whether LesionLens wrote it.
Recogniser = Callable[[Path], bool]
# Every file that a job may write or delete.
Files = Mapping[Path, Recogniser]


def check(files: Files) -> None:
    """Refuse, naming the file, if anything but our own output is in the way."""
    for path, is_ours in files.items():
        nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder; choose another place.")
        if not os.path.lexists(path):
            continue
        # An empty file, such as `mktemp` makes, holds nothing to lose.
        if not path.is_file() or (path.stat().st_size and not is_ours(path)):
            raise InputError(
                f"{path} is in the way: LesionLens did not write it, or it has changed since."
                " Move it, or choose another place."
            )


@contextmanager
def claim(files: Files) -> Iterator[None]:
    """Check the files, and keep a second run off them until the block ends.

    The first file stands for them all, and its folder is made. Enter this before any work.
    """
    check(files)
    first = next(iter(files))
    new_folders = [parent for parent in first.parents if not parent.exists()]
    first.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _locked(first):
            yield
    finally:
        with suppress(OSError):  # only a job that wrote nothing leaves them empty
            for folder in new_folders:
                folder.rmdir()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    # Beside the output, so that runs with different workspaces see each other.
    key = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    lock_path = path.with_name(f".lesionlens-{key}.lock")
    try:
        held = filelock.FileLock(lock_path, blocking=False).acquire()
    except filelock.Timeout as error:
        raise InputError(f"Another run is writing {path}; wait for it to end.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from error
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps a file that is open
                lock_path.unlink()


def json_with(*keys: str) -> Recogniser:
    """Recognises our JSON files by their format number and some of their keys."""

    def is_ours(path: Path) -> bool:
        try:
            fields = json.loads(path.read_bytes())
        except ValueError:
            return False
        return isinstance(fields, dict) and fields.keys() >= {"format", *keys}

    return is_ours


def vouched_for(record: Path, is_ours: Recogniser, *names: str) -> Files:
    """A record that a job writes first, and files beside it that are ours if it is."""

    def has_record(_: Path) -> bool:
        return record.is_file() and is_ours(record)

    return {record: is_ours} | {record.with_name(name): has_record for name in names}
