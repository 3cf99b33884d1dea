"""Reviewers' notes and pinned lists. Both follow an image's content, not its name."""

import json
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from engine.errors import InputError
from engine.store import migrations
from engine.store.formats import Database

FORMAT = 2
MAX_TEXT = 20_000
VERDICTS = ("agree", "disagree", "unsure")
PLAUSIBILITY = ("plausible", "implausible", "unsure")
TAGS = ("ruler", "hair", "ink", "dark corner", "bubble")
# Notes are only ever added, so that two tabs of one reviewer cannot erase each other's.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS notes (
    reviewer TEXT, image TEXT, case_id TEXT, model TEXT, method TEXT, model_key TEXT,
    verdict TEXT, plausibility TEXT, tags TEXT, text TEXT, region BLOB, saved TEXT,
    target TEXT, versus TEXT, withdrawn INTEGER);
CREATE INDEX IF NOT EXISTS notes_by_image ON notes (image);
CREATE TABLE IF NOT EXISTS blind_diagnoses (
    reviewer TEXT, image TEXT, case_id TEXT, diagnosis TEXT, saved TEXT, UNIQUE (reviewer, image));
CREATE TABLE IF NOT EXISTS pins (list TEXT, image TEXT, case_id TEXT, UNIQUE (list, image));
"""


class Topic(NamedTuple):
    """The map that a note is about."""

    image: str
    model: str
    method: str
    model_key: str
    target: str
    versus: str


@dataclass(frozen=True)
class Note:
    """One reviewer's view of one map of one image."""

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
    target: str = ""  # the class that the map is for; notes from format 1 do not say
    versus: str = ""  # the class that it is set against, or "" for all the others

    @property
    def topic(self) -> Topic:
        return Topic(*(getattr(self, name) for name in Topic._fields))

    @property
    def answers(self) -> dict[str, Any]:
        names = "verdict", "plausibility", "tags", "text", "region"
        return {name: getattr(self, name) for name in names}


def person(name: str) -> str:
    """What the spellings of one reviewer's name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _named(name: str, what: str) -> str:
    if not 0 < len(name := " ".join(name.split())) <= 100:
        raise InputError(f"Give {what}, of at most 100 characters.")
    return name


class Notes:
    def __init__(self, path: Path | None = None) -> None:
        self._database = Database(path, FORMAT, _SCHEMA, durable=True, migrations=migrations.NOTES)

    def save(self, note: Note) -> None:
        if len(note.text) > MAX_TEXT:
            raise InputError(f"A note may have at most {MAX_TEXT:,} characters.")
        if not any((note.answers | {"text": note.text.strip()}).values()):
            raise InputError("The note is empty, so it was not saved.")
        earlier = self.own(note.reviewer, note.topic)
        self._add(note, earlier.reviewer if earlier else self.spelling(note.reviewer))

    def withdraw(self, reviewer: str, topic: Topic) -> None:
        if note := self.own(reviewer, topic):
            self._add(note, note.reviewer, withdrawn=True)

    def _add(self, note: Note, reviewer: str, withdrawn: bool = False) -> None:
        row = vars(note) | {
            "reviewer": _named(reviewer, "the reviewer's name"),
            "tags": json.dumps(note.tags),
            "saved": _now(),
            "withdrawn": withdrawn,
        }
        marks = ", ".join("?" * len(row))
        self._database.rows(f"INSERT INTO notes ({', '.join(row)}) VALUES ({marks})", *row.values())

    def latest(self, image: str | None = None) -> list[Note]:
        """Each reviewer's last word on each map, oldest first."""
        where, values = ("WHERE image = ?", [image]) if image else ("", [])
        columns, same = list(Note.__dataclass_fields__), ", ".join(("reviewer", *Topic._fields))
        newest = f"SELECT max(rowid) FROM notes {where} GROUP BY {same}"
        query = (
            f"SELECT {', '.join(columns)} FROM notes"
            f" WHERE rowid IN ({newest}) AND NOT withdrawn ORDER BY rowid"
        )
        rows = [dict(zip(columns, row, strict=True)) for row in self._database.rows(query, *values)]
        return [Note(tags=tuple(json.loads(row.pop("tags"))), **row) for row in rows]

    def by(self, reviewer: str, image: str) -> list[Note]:
        return [note for note in self.latest(image) if person(note.reviewer) == person(reviewer)]

    def own(self, reviewer: str, topic: Topic) -> Note | None:
        newest_first = reversed(self.by(reviewer, topic.image))
        return next((note for note in newest_first if note.topic == topic), None)

    def spelling(self, reviewer: str) -> str:
        """A name as it was first written here."""
        query = (
            "SELECT reviewer FROM (SELECT reviewer, saved FROM notes UNION ALL"
            " SELECT reviewer, saved FROM blind_diagnoses) GROUP BY reviewer ORDER BY min(saved)"
        )
        known = (name for (name,) in self._database.rows(query))
        return next((name for name in known if person(name) == person(reviewer)), reviewer)

    def save_blind_diagnosis(self, reviewer: str, image: str, case_id: str, label: str) -> None:
        """The first answer stands: a second would not be blind."""
        row = _named(self.spelling(reviewer), "the reviewer's name"), image, case_id, label, _now()
        if not self.blind_diagnosis(reviewer, image):
            query = "INSERT OR IGNORE INTO blind_diagnoses VALUES (?, ?, ?, ?, ?)"
            self._database.rows(query, *row)

    def blind_diagnosis(self, reviewer: str, image: str) -> str:
        return self.diagnosed_by(reviewer).get(image, "")

    def diagnosed_by(self, reviewer: str) -> dict[str, str]:
        """A reviewer's first blind diagnosis of each image."""
        query = "SELECT reviewer, image, diagnosis FROM blind_diagnoses ORDER BY rowid DESC"
        rows, wanted = self._database.rows(query), person(reviewer)
        return {image: label for name, image, label in rows if person(name) == wanted}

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
