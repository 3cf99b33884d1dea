"""Decoding photographs to upright sRGB pixels, with no metadata."""

import hashlib
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

from engine.data.preprocessing import Pixels
from engine.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif", ".dcm")
MAX_BYTES = 200_000_000
MAX_PIXELS = 80_000_000
MIN_SIDE = 64
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is lower


def digest(content: bytes) -> str:
    """The key under which results for this content are stored."""
    return hashlib.sha256(content).hexdigest()[:32]


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is {size / 1e6:.0f} MB; the limit is {MAX_BYTES / 1e6:.0f} MB.")


def decode(content: bytes, name: str) -> Pixels:
    """The format is read from the content, never from `name`, which is only for messages."""
    with _upright(content, name) as image:
        if image.mode in _GREY_MODES:
            raise InputError(f"{name} is greyscale; the models need a colour photograph.")
        return _to_srgb(image)


def decode_mask(content: bytes, name: str) -> NDArray[np.bool_]:
    """White on black, whether white was saved as 1 or as 255."""
    with _upright(content, name) as image:
        levels = np.asarray(image) if image.mode in ("L", "I;16") else _to_srgb(image).max(2)
        return levels > levels.max() / 2


@contextmanager
def _upright(content: bytes, name: str) -> Iterator[Image.Image]:
    check_bytes(len(content), name)
    try:
        image = _open(content, name)
        check_size(*image.size, name)
        ImageOps.exif_transpose(image, in_place=True)
        yield image
    except InputError:
        raise
    except Image.UnidentifiedImageError as error:
        kinds = "JPEG, PNG, BMP, TIFF, WebP, HEIC or DICOM"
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
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(content))
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _open_dicom(content: bytes, name: str) -> Image.Image:
    import pydicom

    record = pydicom.dcmread(io.BytesIO(content))
    check_size(record.Columns, record.Rows, name)
    if int(record.get("NumberOfFrames") or 1) > 1:
        raise InputError(f"{name} holds {record.NumberOfFrames} frames; export the one you want.")
    pixels, bits = record.pixel_array, record.BitsStored
    if record.PhotometricInterpretation == "PALETTE COLOR":
        pixels = pydicom.pixels.apply_color_lut(pixels, record)
        bits = 8 * pixels.itemsize
    image = Image.fromarray((pixels >> max(bits - 8, 0)).astype(np.uint8))
    image.info["icc_profile"] = record.get("ICCProfile")
    return image


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width}×{height}, over {MAX_PIXELS / 1e6:.0f} megapixels.")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{name} is too small: {width}×{height}, under {MIN_SIDE} pixels a side.")


def _to_srgb(image: Image.Image) -> Pixels:
    profile, visible = image.info.get("icc_profile"), None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        visible = np.asarray(image.getchannel("A")) > 0
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if profile:
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(source, srgb, image.mode, "RGB")
        if image.mode == "CMYK" or _changes_colours(transform):
            image = transform.apply(image)
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    # What someone erased must not come back from under the alpha channel.
    return pixels if visible is None else pixels * visible[..., None]


def _changes_colours(transform: ImageCms.ImageCmsTransform) -> bool:
    """False for the many copies of the sRGB profile, which would only add rounding."""
    cube = (np.indices((6, 6, 6)).reshape(3, 1, -1).transpose(1, 2, 0) * 51).astype(np.uint8)
    return bool(np.abs(np.asarray(transform.apply(Image.fromarray(cube)), int) - cube).max() > 1)
