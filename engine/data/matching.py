"""Which images a name in a sheet means."""

import re
import unicodedata
from collections import defaultdict

from engine.data import images

ISIC_ID = re.compile(r"ISIC_\d{7}")


def stem(path: str) -> str:
    """A path without its image extension."""
    return path.rpartition(".")[0] if path.lower().endswith(images.SUFFIXES) else path


def comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")


class ImageFinder:
    """Answers from indexes, since every patient's folder may hold a file of the same name.

    Images are numbered as in `paths`. Inside, a path starts with a slash and a folder ends in one.
    """

    def __init__(self, paths: list[str]) -> None:
        self._paths = [f"/{comparable(path)}" for path in paths]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._below: dict[str, list[int]] = defaultdict(list)
        self._depths: dict[str, int] = {}  # of each file name's deepest image
        self._endings: dict[str, dict[str, list[int]]] = {}
        for number, path in enumerate(self._paths):
            self._by_stem[stem(path)].append(number)
            for slash in _slashes(path):
                self._below[path[: slash + 1]].append(number)
            file = stem(path).rpartition("/")[2]
            self._depths[file] = max(self._depths.get(file, 0), path.count("/"))
        # Excel turns the id 007 into 7, and pandas turns 7 into 7.0.
        self._respelt: dict[str, str] = {}
        for file in filter(str.isdigit, self._depths):
            for spelling in (short := file.lstrip("0") or "0", f"{short}.0"):
                if spelling not in self._depths and (
                    file == short or spelling not in self._respelt
                ):
                    self._respelt[spelling] = file

    def find(self, name: str, sheet: str) -> list[int]:
        """More than one is ambiguous, unless they are copies of an ISIC image."""
        folder, slash, file = comparable(name).rpartition("/")
        name = folder + slash + self._respelt.get(stem(file), file)
        file = stem(name).rpartition("/")[2]
        if file not in self._depths:
            return []
        if is_isic_id(name):
            return self._ending_in(f"/{file}", "/")
        beside = f"/{comparable(sheet)}".rpartition("/")[0] + "/"
        same_stem = self._by_stem.get(stem(beside + name), [])
        if exact := [n for n in same_stem if name == stem(name) or self._paths[n] == beside + name]:
            return exact
        scope = beside if self._ending_in(f"/{file}", beside) else "/"
        wanted = f"/{stem(name)}"
        # The sheet may give less of the path than we have, or more.
        shorter = [n for at in _slashes(wanted)[1:] for n in self._by_stem.get(wanted[at:], [])]
        ending = self._ending_in(wanted, scope) + [
            n for n in shorter if self._paths[n].startswith(scope)
        ]
        # A row with a folder in it may name an image that is gone, and must not take its namesake.
        if ending or (slash and self._depths[file] > beside.count("/")):
            return ending
        return self._ending_in(f"/{file}", scope)

    def _ending_in(self, ending: str, folder: str) -> list[int]:
        """The images below a folder whose paths, less their extensions, end so."""
        if folder not in self._endings:
            index = self._endings[folder] = {}
            for number in self._below.get(folder, []):
                path = stem(self._paths[number])
                for slash in _slashes(path):
                    index.setdefault(path[slash:], []).append(number)
        return self._endings[folder].get(ending, [])


def is_isic_id(name: str) -> bool:
    """An ISIC id means one photograph, wherever its copies lie."""
    return bool(ISIC_ID.fullmatch(stem(comparable(name)).upper()))


def _slashes(path: str) -> list[int]:
    return [match.start() for match in re.finditer("/", path)]
