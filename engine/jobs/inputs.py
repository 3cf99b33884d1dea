"""The images that a command's paths stand for."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from engine.data import images, sources
from engine.data.catalog import is_photo, unique_ids
from engine.data.preprocessing import Pixels
from engine.errors import InputError

Paths = Path | str | Iterable[Path | str]
Found = dict[str, tuple[Path, sources.Source]]


def find_images(paths: Paths, problems: dict[str, str]) -> Found:
    """By id. A file that is named outright is taken whatever its extension."""
    found: Found = {}
    for path in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        folder, files = sources.walk(path)
        unopened: list[str] = []
        inside = sources.expand(folder, files, unopened)
        photos = [s for s in inside if not (path.is_dir() or s.member) or is_photo(folder, s)]
        if not photos:
            raise InputError(next(iter(unopened), f"{path} holds no images."))
        problems.update({f"{path} ({n})": cause for n, cause in enumerate(unopened, 1)})
        found |= {os.path.normpath(folder / source.path): (folder, source) for source in photos}
    if not found:
        raise InputError("No images were given.")
    root = os.path.commonpath([os.path.dirname(path) for path in found])
    ids = unique_ids([Path(path).relative_to(root).as_posix() for path in found])
    return dict(zip(ids, found.values(), strict=True))


def decoded(found: Found, problems: dict[str, str]) -> Iterator[tuple[str, Pixels]]:
    """An image that cannot be read goes into `problems`, and the rest carry on."""
    for name, (folder, source) in found.items():
        try:
            photo = images.decode(sources.read(folder, source), source.path)
        except InputError as error:
            problems[name] = str(error)
        else:
            yield name, photo
