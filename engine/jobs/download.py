"""Fetching ISIC's official files, with resumption, retries and an integrity check."""

import time
import zipfile
import zlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import requests

from engine.data import sheets
from engine.errors import InputError
from engine.progress import Track, silent
from engine.store import outputs

CHUNK = 1 << 16
ATTEMPTS = 6
STALL_SECONDS = 30.0
PAUSE_SECONDS = 1.0
LICENCE = (
    "These data are licensed CC BY-NC 4.0 (https://creativecommons.org/licenses/by-nc/4.0/):"
    " non-commercial use only, with credit to the ViDIR Group, Medical University of Vienna"
    " (HAM10000), the MSK dataset and, for ISIC 2019, Hospital Clínic de Barcelona (BCN20000)."
)
_CHALLENGES = "https://isic-archive.s3.amazonaws.com/challenges"


@dataclass(frozen=True)
class Download:
    size: str
    files: dict[str, str]  # file name: address


def _challenge(size: str, prefix: str, *endings: str) -> Download:
    paths = [prefix + ending for ending in endings]
    return Download(size, {path.partition("/")[2]: f"{_CHALLENGES}/{path}" for path in paths})


_2018, _LABELLED = "2018/ISIC2018_Task3_", ("GroundTruth.zip", "Input.zip")
DOWNLOADS = {
    "isic2018-validation": _challenge("51 MB", f"{_2018}Validation_", *_LABELLED),
    "isic2018-test": _challenge("401 MB", f"{_2018}Test_", *_LABELLED),
    "isic2018-training": _challenge(
        "2.6 GB", f"{_2018}Training_", "LesionGroupings.csv", *_LABELLED
    ),
    "isic2019-training": _challenge(
        "9.1 GB", "2019/ISIC_2019_Training_", "GroundTruth.csv", "Metadata.csv", "Input.zip"
    ),
    "ham10000-masks": Download(
        "11 MB",
        {
            "HAM10000_segmentations_lesion_tschandl.zip": (
                "https://dataverse.harvard.edu/api/access/datafile/3838943"
            )
        },
    ),
}


class _Incomplete(Exception):
    """Worth another attempt."""


def get_download(name: str) -> Download:
    if name not in DOWNLOADS:
        raise InputError(f"There is no download {name!r}. Choose {', '.join(DOWNLOADS)}.")
    return DOWNLOADS[name]


def download(name: str, out: Path | str, *, track: Track = silent) -> Path:
    """Fetch one of DOWNLOADS into a folder, which then opens as a dataset. See LICENCE first."""
    files, out = get_download(name).files, Path(out)
    outputs.check({out / file: _looks_whole for file in files})
    for file, address in files.items():
        path = out / file
        with outputs.claim({path: _looks_whole}):
            if not path.exists() or not path.stat().st_size:
                fetch(address, path, track)
    return out


def _looks_whole(path: Path) -> bool:
    """A file that is there already is kept, so it must not be a browser's unfinished download."""
    return zipfile.is_zipfile(path) if path.suffix == ".zip" else _is_whole(path, path.name)


def fetch(address: str, path: Path, track: Track = silent) -> None:
    """The file gets its name only once it is whole and has passed its check."""
    part = path.with_name(f".{path.name}.part")
    part.touch()
    failures, furthest = 0, part.stat().st_size
    while True:
        try:
            _continue(address, part, track, path.name)
            if not _is_whole(part, path.name):
                part.write_bytes(b"")
                raise _Incomplete("the file failed its integrity check")
        except (requests.RequestException, _Incomplete) as error:
            # An attempt that got further than any before is not held against the server.
            size = part.stat().st_size
            failures, furthest = (0, size) if size > furthest else (failures + 1, furthest)
            if failures == ATTEMPTS:
                cause = error if isinstance(error, _Incomplete) else type(error).__name__
                message = f"Could not download {address} ({cause}). Run it again to resume."
                raise InputError(message) from error
            time.sleep(PAUSE_SECONDS * 2**failures / 2)
        else:
            part.replace(path)
            return


def _continue(address: str, part: Path, track: Track, label: str) -> None:
    have = part.stat().st_size
    # Dataverse is reported to refuse the library's own User-Agent.
    headers = {"User-Agent": f"LesionLens/{version('lesionlens')}", "Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
    with requests.get(address, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
        status = response.status_code
        # Nothing lies past what we have. Servers need not say how long the file is.
        if status == 416 and response.headers.get("Content-Range") in (None, f"bytes */{have}"):
            return
        if 400 <= status < 500 and status not in (408, 416, 429):
            raise InputError(f"{address} answered {status} {response.reason}.")
        resumed = response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
        if status == 416 or (status == 206 and not resumed):
            part.write_bytes(b"")
            raise _Incomplete("the server sent the wrong range")
        response.raise_for_status()
        chunks = -(-int(response.headers.get("Content-Length", 0)) // CHUNK)
        # A server that ignores the range sends the whole file again.
        with part.open("ab" if status == 206 else "wb") as stream:
            stream.writelines(track(response.iter_content(CHUNK), chunks, label))


def _is_whole(file: Path, name: str) -> bool:
    """ISIC publishes no checksums: a zip must match its CRCs, and a table must be one."""
    try:
        if name.endswith(".zip"):
            with zipfile.ZipFile(file) as archive:
                return archive.testzip() is None
        (table,) = sheets.read_sheet(file.read_bytes(), name).tables
        return bool(table.records) and not table.faults
    except (zipfile.BadZipFile, zlib.error, EOFError, InputError):
        return False
