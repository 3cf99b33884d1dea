"""Every stored thing carries a format number, and a newer one is refused, never guessed at."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.files import write_bytes


def check_format(found: int, known: int, path: Path | str) -> None:
    if found > known:
        raise InputError(f"{path} has format {found}, from a newer LesionLens; upgrade to open it.")


def read_json(path: Path, known: int) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
        found = int(fields.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or was not written by LesionLens.") from error
    check_format(found, known, path)
    return fields


def write_json(path: Path, version: int, fields: dict[str, Any]) -> None:
    write_bytes(path, json.dumps({"format": version} | fields, allow_nan=False).encode() + b"\n")


def _format_of(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


class Database:
    """One SQLite file, shared by threads and processes. With no path it lives in memory."""

    def __init__(
        self,
        path: Path | None,
        version: int,
        schema: str,
        durable: bool,
        migrations: Mapping[int, Sequence[str]] | None = None,
    ) -> None:
        """`migrations` has, for each earlier format, the statements that lead to the next."""
        self.name = str(path or ":memory:")
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(self.name, timeout=30, check_same_thread=False)
        with self.transaction() as db:
            found = _format_of(db)
            check_format(found, version, self.name)
            if not durable:  # a power cut may lose the last rows, but never damages the rest
                db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if not found:
                db.executescript(
                    f"BEGIN IMMEDIATE; {schema} PRAGMA user_version={version}; COMMIT;"
                )
            elif found < version and migrations:
                # All or nothing. Another process may have done it while this one waited.
                db.execute("BEGIN IMMEDIATE")
                for earlier in range(_format_of(db), version):
                    for statement in migrations[earlier]:
                        db.execute(statement)
                    db.execute(f"PRAGMA user_version={earlier + 1}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.name}: {error}. This change was not saved.") from error

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.transaction() as db:
            return db.execute(query, values).fetchall()
