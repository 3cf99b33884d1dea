"""Reviewers' notes and pinned lists. Both follow an image's content, not its name."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from engine.errors import InputError
from engine.store.formats import Database

FORMAT = 1
MAX_TEXT = 20_000
VERDICTS = ("agree", "disagree", "unsure")
PLAUSIBILITY = ("plausible", "implausible", "unsure")
TAGS = ("ruler", "hair", "ink", "dark corner", "bubble")
# Notes are only ever added, so that two tabs of one reviewer cannot erase each other's.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS notes (
    reviewer TEXT, image TEXT, case_id TEXT, model TEXT, method TEXT, model_key TEXT,
    verdict TEXT, plausibility TEXT, tags TEXT, text TEXT, region BLOB, saved TEXT);
CREATE INDEX IF NOT EXISTS notes_by_image ON notes (image);
CREATE TABLE IF NOT EXISTS blind_diagnoses (
    reviewer TEXT, image TEXT, case_id TEXT, diagnosis TEXT, saved TEXT, UNIQUE (reviewer, image));
CREATE TABLE IF NOT EXISTS pins (list TEXT, image TEXT, case_id TEXT, UNIQUE (list, image));
"""


@dataclass(frozen=True)
class Note:
    """One reviewer's view of one method's map of one image."""

    reviewer: str
    image: str
    case_id: str
    model: str
    method: str
    model_key: str
    verdict: str = ""  # on the model's prediction
    plausibility: str = ""  # of the highlighted region
    tags: tuple[str, ...] = ()
    text: str = ""
    region: bytes = b""  # a PNG mask over the whole frame
    saved: str = ""


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _named(name: str, what: str) -> str:
    if not 0 < len(name := " ".join(name.split())) <= 100:
        raise InputError(f"Give {what}, of at most 100 characters.")
    return name


class Notes:
    def __init__(self, path: Path | None = None) -> None:
        self._database = Database(path, FORMAT, _SCHEMA, durable=True)

    def save(self, note: Note) -> None:
        if len(note.text) > MAX_TEXT:
            raise InputError(f"A note may have at most {MAX_TEXT:,} characters.")
        row = vars(note) | {
            "reviewer": _named(note.reviewer, "the reviewer's name"),
            "tags": json.dumps(note.tags),
            "saved": _now(),
        }
        self._database.rows(
            f"INSERT INTO notes VALUES ({', '.join('?' * len(row))})", *row.values()
        )

    def latest(self, image: str | None = None) -> list[Note]:
        """Each reviewer's last word on each map, oldest first."""
        where, values = ("WHERE image = ?", [image]) if image else ("", [])
        same = "reviewer, image, model, model_key, method"
        newest = f"SELECT max(rowid) FROM notes {where} GROUP BY {same}"
        query = f"SELECT * FROM notes WHERE rowid IN ({newest}) ORDER BY rowid"
        rows = [
            dict(zip(Note.__dataclass_fields__, row, strict=True))
            for row in self._database.rows(query, *values)
        ]
        return [Note(tags=tuple(json.loads(row.pop("tags"))), **row) for row in rows]

    def save_blind_diagnosis(self, reviewer: str, image: str, case_id: str, label: str) -> None:
        """The first answer stands: a second would not be blind."""
        row = _named(reviewer, "the reviewer's name"), image, case_id, label, _now()
        self._database.rows("INSERT OR IGNORE INTO blind_diagnoses VALUES (?, ?, ?, ?, ?)", *row)

    def blind_diagnosis(self, reviewer: str, image: str) -> str:
        query = "SELECT diagnosis FROM blind_diagnoses WHERE reviewer = ? AND image = ?"
        return next((label for (label,) in self._database.rows(query, reviewer, image)), "")

    def blind_diagnoses(self) -> pd.DataFrame:
        columns = ["reviewer", "image", "case_id", "diagnosis", "saved"]
        rows = self._database.rows("SELECT * FROM blind_diagnoses")
        return pd.DataFrame(rows, columns=columns, dtype="str")

    def pin(self, name: str, image: str, case_id: str) -> None:
        row = _named(name, "the list a name"), image, case_id
        self._database.rows("INSERT OR IGNORE INTO pins VALUES (?, ?, ?)", *row)

    def unpin(self, name: str, image: str) -> None:
        self._database.rows("DELETE FROM pins WHERE list = ? AND image = ?", name, image)

    def lists(self) -> dict[str, dict[str, str]]:
        """For each list, its images and their case ids, in the order pinned."""
        found: dict[str, dict[str, str]] = {}
        for name, image, case_id in self._database.rows("SELECT * FROM pins ORDER BY rowid"):
            found.setdefault(name, {})[image] = case_id
        return found

    def absorb(self, other: "Notes") -> None:
        """Copy in whatever `other` has and this does not."""
        with self._database.transaction() as db:
            for table in ("notes", "blind_diagnoses", "pins"):
                known = set(db.execute(f"SELECT * FROM {table}"))
                for row in other._database.rows(f"SELECT * FROM {table} ORDER BY rowid"):
                    if row not in known:
                        marks = ", ".join("?" * len(row))
                        db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
