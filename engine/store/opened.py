"""The datasets that were opened in the dashboard, so that a restart finds them again."""

from pathlib import Path

from engine.errors import InputError
from engine.store.formats import read_json, write_json

FORMAT = 1
FILE = "opened.json"
MOST = 20


def recall(home: Path) -> list[Path]:
    """The latest first."""
    try:
        return [Path(path) for path in read_json(home / FILE, FORMAT).get("paths", ())]
    except (FileNotFoundError, InputError):  # only a convenience, so it never stops a page
        return []


def remember(home: Path, path: Path) -> None:
    paths = list(dict.fromkeys([path, *recall(home)]))[:MOST]
    write_json(home / FILE, FORMAT, {"paths": [str(path) for path in paths]})
