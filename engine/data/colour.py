"""From an image's own colour space to sRGB."""

import io

import numpy as np
from PIL import Image, ImageCms

from engine.data.preprocessing import Pixels

# HEIC and AVIF may give their colour space by the numbers of ITU-T H.273, not as a profile.
HDR_TRANSFERS = (16, 18)  # PQ and HLG
_WIDE_PRIMARIES = {  # the x and y of red, green and blue
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_D65 = 0.3127, 0.3290


def profile_for(primaries: int) -> bytes | None:
    """An ICC profile with sRGB's tone curve, or None for primaries that are taken as sRGB's."""
    if primaries not in _WIDE_PRIMARIES:
        return None
    import imagecodecs

    levels = np.linspace(0, 1, 1024, dtype=np.float32)
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=[*_D65, 1.0],
        primaries=[value for x, y in _WIDE_PRIMARIES[primaries] for value in (x, y, 1.0)],
        transferfunction=linear,
    )


def to_srgb(image: Image.Image) -> Pixels:
    profile, visible = image.info.get("icc_profile"), None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        visible = np.asarray(image.getchannel("A")) > 0
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    transform = _transform(profile, image.mode) if profile else None
    if transform and (image.mode == "CMYK" or _changes_colours(transform)):
        image = transform.apply(image)
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    # What someone erased must not come back from under the alpha channel.
    return pixels if visible is None else pixels * visible[..., None]


def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or is for other channels, which viewers ignore too."""
    try:
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None


def _changes_colours(transform: ImageCms.ImageCmsTransform) -> bool:
    """False for the many copies of the sRGB profile, which would only add rounding."""
    cube = (np.indices((6, 6, 6)).reshape(3, 1, -1).transpose(1, 2, 0) * 51).astype(np.uint8)
    return bool(np.abs(np.asarray(transform.apply(Image.fromarray(cube)), int) - cube).max() > 1)
