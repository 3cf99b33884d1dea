"""Decoding photographs to upright sRGB pixels, with no metadata."""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, TiffImagePlugin

from engine.data import colour
from engine.data.preprocessing import Pixels
from engine.errors import InputError

SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"),
    *(".webp", ".heic", ".heif", ".avif", ".dcm"),
)
MAX_BYTES = 200_000_000
MAX_PIXELS = 80_000_000
MIN_SIDE = 64
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is lower
TiffImagePlugin.READ_LIBTIFF = True  # Pillow's own reader garbles 16 bits stored plane by plane


def digest(content: bytes) -> str:
    """The key under which results for this content are stored."""
    return hashlib.sha256(content).hexdigest()[:32]


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is {size / 1e6:.0f} MB; the limit is {MAX_BYTES / 1e6:.0f} MB.")


def decode(content: bytes, name: str) -> Pixels:
    """The format is read from the content, never from `name`, which is only for messages."""
    with _upright(content, name) as image:
        return _in_colour(image, name)


def from_pillow(image: Image.Image, name: str) -> Pixels:
    """The pixels that `decode` gives for the image's file. `image` is left as it is."""
    with _explained(name):
        check_size(*image.size, name)
        upright = ImageOps.exif_transpose(image)
        file = getattr(image, "filename", "")
        is_stored_avif = image.format == "AVIF" and file and Path(file).is_file()
        _add_profile(upright, Path(file).read_bytes() if is_stored_avif else b"", name)
        return _in_colour(upright, name)


def _in_colour(image: Image.Image, name: str) -> Pixels:
    if image.mode in _GREY_MODES:
        raise InputError(f"{name} is greyscale; the models need a colour photograph.")
    return colour.to_srgb(image)


def decode_mask(content: bytes, name: str) -> NDArray[np.bool_]:
    """White on black, whether white was saved as 1 or as 255."""
    with _upright(content, name) as image:
        plain = image.mode in ("L", "I;16")
        levels = np.asarray(image) if plain else colour.to_srgb(image).max(2)
        return levels > levels.max() / 2


@contextmanager
def _upright(content: bytes, name: str) -> Iterator[Image.Image]:
    check_bytes(len(content), name)
    with _explained(name, content):
        image = _open(content, name)
        check_size(*image.size, name)
        ImageOps.exif_transpose(image, in_place=True)
        yield image


@contextmanager
def _explained(name: str, content: bytes = b"") -> Iterator[None]:
    """Turns a decoder's exception into a plain message."""
    try:
        yield
    except InputError:
        raise
    except Image.UnidentifiedImageError as error:
        if content.startswith(tuple(TiffImagePlugin.PREFIXES)):
            raise InputError(
                f"{name} is cut short, or is a kind of TIFF that is not read, such as 16-bit Lab"
                " or floating point; save it as RGB."
            ) from error
        kinds = "JPEG, PNG, BMP, TIFF, WebP, HEIC, AVIF or DICOM"
        raise InputError(f"{name} is not a {kinds} image, or is cut short.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is over {MAX_PIXELS / 1e6:.0f} megapixels.") from error
    except Exception as error:  # each decoder has its own exceptions for a damaged file
        cause = " ".join(str(error).split())
        raise InputError(f"{name} is truncated or damaged ({cause}).") from error


def encode(pixels: Pixels, kind: str = "PNG", **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def _open(content: bytes, name: str) -> Image.Image:
    if content[128:132] == b"DICM":
        return _open_dicom(content, name)
    if content[4:8] == b"ftyp":
        return _open_heif(content, name)
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _open_heif(content: bytes, name: str) -> Image.Image:
    brands = content[8 : int.from_bytes(content[:4])]
    is_avif = b"avif" in brands or b"avis" in brands
    if is_avif:
        image = Image.open(io.BytesIO(content), formats=["AVIF"])
    else:
        from pillow_heif import HeifImageFile

        image = HeifImageFile(io.BytesIO(content))
    _add_profile(image, content if is_avif else b"", name)
    return image


def _add_profile(image: Image.Image, avif: bytes, name: str) -> None:
    """HEIC and AVIF may give their colour space as numbers. `avif` is the file, if it is one."""
    nclx = image.info.get("nclx_profile", {})
    primaries, transfer = nclx.get("color_primaries", 0), nclx.get("transfer_characteristics")
    # Pillow does not pass on this box, which lies among the first.
    if box := re.search(rb"colrnclx\0(.)\0(.)", avif[:4096], re.DOTALL):
        primaries, transfer = map(ord, box.groups())
    if not image.info.get("icc_profile"):
        if transfer in colour.HDR_TRANSFERS:
            raise InputError(f"{name} is an HDR photograph; export it in standard range.")
        image.info["icc_profile"] = colour.profile_for(primaries)


def _open_dicom(content: bytes, name: str) -> Image.Image:
    from engine.data import dicom

    record = dicom.read_record(content)
    check_size(record.Columns, record.Rows, name)
    if int(record.get("NumberOfFrames") or 1) > 1:
        raise InputError(f"{name} holds {record.NumberOfFrames} frames; export the one you want.")
    return dicom.picture(record)


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width}×{height}, over {MAX_PIXELS / 1e6:.0f} megapixels.")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{name} is too small: {width}×{height}, under {MIN_SIDE} pixels a side.")
