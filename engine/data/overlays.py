"""The files that `explain` writes, and how to tell them from a user's photographs."""

import io
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image, PngImagePlugin

from engine.data import images, sources
from engine.data.preprocessing import Pixels
from engine.errors import InputError

_MARK = "Software", "LesionLens overlay"
_HEAD_BYTES = 128
_ARRAYS = {"map.npy", "extent.npy", "colour_range.npy"}
_LONGEST_NAME = 255  # bytes, on the common file systems


def files(folder: Path, image_id: str, method: str) -> dict[Path, Callable[[Path], bool]]:
    """The raw map, then the overlay."""
    base = folder / f"{image_id}.{method}"
    name = base.name
    if len(os.fsencode(f"{name}.npz")) > _LONGEST_NAME:
        name = f"{name[:50]}-{images.digest(os.fsencode(name))[:8]}.{method}"
    return {base.with_name(f"{name}.npz"): _is_map, base.with_name(f"{name}.png"): _is_picture}


def encode(picture: Pixels) -> bytes:
    buffer, text = io.BytesIO(), PngImagePlugin.PngInfo()
    text.add_text(*_MARK)
    Image.fromarray(picture).save(buffer, "PNG", compress_level=1, pnginfo=text)
    return buffer.getvalue()


def is_overlay(folder: Path, source: sources.Source) -> bool:
    if not source.path.endswith(".png"):
        return False
    try:
        head = sources.read(folder, source, _HEAD_BYTES)
        if "\0".join(_MARK).encode() in head:
            return True
        # Version 0.2 set no mark. Its overlays hold quickly packed pixels and nothing else, and
        # lie beside their raw maps.
        field = "member" if source.member else "file"
        raw = source._replace(**{field: getattr(source, field).removesuffix("png") + "npz"})
        return head[37:43] == b"IDAT\x78\x01" and _is_map(sources.read(folder, raw))
    except InputError:
        return False


def _is_picture(path: Path) -> bool:
    return is_overlay(path.parent, sources.Source(path.name))


def _is_map(file: Path | bytes) -> bool:
    try:
        with zipfile.ZipFile(file if isinstance(file, Path) else io.BytesIO(file)) as archive:
            return set(archive.namelist()) >= _ARRAYS
    except zipfile.BadZipFile:
        return False
