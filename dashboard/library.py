"""This server's one library, and its visitors' desks."""

from pathlib import Path

from dashboard.desk import Desks
from engine.progress import Track, silent
from engine.review import Library

_started: list[tuple[Library, Desks]] = []


def start(local: bool, served: Path | None = None, track: Track = silent) -> None:
    shared = Library(local, served)
    _started[:] = [(shared, Desks(shared))]
    if served:
        shared.open(served, track)


def current() -> Library:
    return _started[0][0]


def desks() -> Desks:
    return _started[0][1]
