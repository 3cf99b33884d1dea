"""Finding and reading files, whether they lie in folders or in zips."""

import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from engine.data.images import check_bytes
from engine.data.labels import known_code
from engine.errors import InputError

MAX_FILES = 2_000_000
ALWAYS_UNPACKED, MAX_PACKING = 1_000_000_000, 50  # above 1 GB, a zip may grow 50-fold
_LABELLING_LINK, _NO_LINK, _RENAMING_LINK, _OTHER_LINK = range(4)
_UNDECODED = re.compile("[\udc80-\udcff]")


class Source(NamedTuple):
    file: str  # relative to the dataset's folder, with forward slashes
    member: str = ""  # its name inside `file`, if that is a zip

    @property
    def path(self) -> str:
        return "/".join([self.file, *_parts(self.member)]) if self.member else self.file


def _parts(member: str) -> list[str]:
    """Some programs start each name in a zip with "./", and some use backslashes."""
    return [part for part in re.split(r"[/\\]", member) if part not in ("", ".")]


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


def walk(root: Path) -> tuple[Path, dict[str, str]]:
    """The folder that paths are relative to, and for each file a stamp that changes with it."""
    if not root.exists():
        raise InputError(f"{root} does not exist.")
    root = Path(os.path.abspath(root))
    if not root.is_dir():
        return root.parent, {root.name: _stamp(str(root))}
    stamps: dict[str, str] = {}
    for folder, files in _folders(root):
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        for name in sorted(files):
            if not _is_clutter(name):
                stamps[prefix + name] = _stamp(f"{folder}/{name}")
    return root, stamps


def _folders(root: Path) -> list[tuple[Path, list[str]]]:
    """Each folder once, with its files. Of several ways to one, that of the lowest rank counts."""
    ranks: dict[Path, int] = {}
    chosen: dict[Path, tuple[Path, list[str]]] = {}  # by real path
    count = 0
    for name, folders, files in os.walk(root, followlinks=True, onerror=_refuse):
        folder = Path(name)
        real = folder.resolve()
        is_link = folder != root and folder.is_symlink()
        ranks[folder] = _link_rank(folder, real) if is_link else ranks.get(folder.parent, _NO_LINK)
        loops = is_link and folder.parent.resolve().is_relative_to(real)
        if loops or (real in chosen and ranks[chosen[real][0]] <= ranks[folder]):
            folders.clear()
            continue
        count += len(files) * (real not in chosen)
        _check_count(count, root)
        chosen[real] = folder, files
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
    return list(chosen.values())


def _link_rank(link: Path, real: Path) -> int:
    """A link may give a folder a diagnosis, but never takes one away."""
    if not known_code(link.name):
        return _OTHER_LINK
    return _RENAMING_LINK if known_code(real.name) else _LABELLING_LINK


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be opened ({error.strerror}).")


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""  # a broken link is reported when it is read
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _check_count(count: int, place: Path) -> None:
    if count > MAX_FILES:
        raise InputError(f"{place} holds more than {MAX_FILES:,} files.")


def expand(folder: Path, files: Iterable[str], problems: list[str]) -> list[Source]:
    """The files, with each zip replaced by its members. What is left out goes into `problems`."""
    found = []
    for file in files:
        try:
            if _UNDECODED.search(file):
                raise InputError(f"The name {file!a} is not valid text; rename the file.")
            members = _members(folder, file) if file.lower().endswith(".zip") else [""]
        except InputError as error:
            problems.append(str(error))
            continue
        for member in members:
            if member.lower().endswith(".zip"):
                problems.append(f"{file} has {member} inside it; unpack the outer zip first.")
            else:
                found.append(Source(file, member))
    return found


def _members(folder: Path, file: str) -> list[str]:
    path = folder / file
    try:
        entries = _archive(path, _stamp(str(path))).infolist()
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{file} is not a complete zip; download it again.") from error
    _check_count(len(entries), path)
    unpacked = sum(entry.file_size for entry in entries)
    if unpacked > max(ALWAYS_UNPACKED, MAX_PACKING * path.stat().st_size):
        raise InputError(
            f"{file} would unpack to {unpacked / 1e9:.1f} GB, far more than photographs do."
        )
    names = (entry.filename for entry in entries if not entry.is_dir())
    return sorted(name for name in names if not any(map(_is_clutter, _parts(name))))


@lru_cache(maxsize=16)
def _archive(path: Path, stamp: str) -> zipfile.ZipFile:
    _size(path)
    return zipfile.ZipFile(path)


def _size(path: Path) -> int:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        raise OSError("not an ordinary file")
    return status.st_size


def read(folder: Path, source: Source, head: int | None = None) -> bytes:
    """All of a file within the size limit, or only its first `head` bytes."""
    path = folder / source.file
    try:
        if source.member:
            archive = _archive(path, _stamp(str(path)))
            size, stream = archive.getinfo(source.member).file_size, archive.open(source.member)
        else:
            size, stream = _size(path), path.open("rb")
        with stream:
            check_bytes(head or size, source.path)
            return stream.read(head or size)
    except (OSError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{source.path} cannot be read ({cause}).") from error
