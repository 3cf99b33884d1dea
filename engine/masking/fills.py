"""What masked pixels are replaced with."""

import cv2
import numpy as np

from engine.data.preprocessing import Pixels, Preprocessing, resize
from engine.errors import InputError
from engine.explain.heatmap import pixel_centres
from engine.masking.windows import Mask, sample_mask

FILLS = {"mean": "Mean colour", "skin": "Skin colour", "blur": "Blur", "black": "Black"}
BLUR_SIGMA = 10  # pixels of a 224-pixel frame


def fill_frame(frame: Pixels, fill: str, preprocessing: Preprocessing) -> Pixels:
    """Always made from the unedited frame, so that the order of masking does not matter."""
    if fill not in FILLS:
        raise InputError(f"There is no fill {fill!r}. Choose {', '.join(FILLS)}.")
    if fill == "blur":
        return np.asarray(cv2.GaussianBlur(frame, (0, 0), BLUR_SIGMA * min(frame.shape[:2]) / 224))
    colour = np.multiply(preprocessing.mean, 255 if fill == "mean" else 0)
    return np.full_like(frame, (skin_colour(frame) if fill == "skin" else colour).round())


def skin_colour(frame: Pixels) -> np.ndarray:
    """The median of the outer fifth, leaving out a dermatoscope's dark corners."""
    margin = min(frame.shape[:2]) // 5
    outer = np.ones(frame.shape[:2], bool)
    outer[margin:-margin, margin:-margin] = False
    lit = outer & (frame.max(2) > 50)
    return np.median(frame[lit if lit.any() else outer], axis=0)


def masked_photo(photo: Pixels, mask: Mask, filler: Pixels) -> Pixels:
    """For showing: the mask and its fill at the photograph's own size."""
    height, width = photo.shape[:2]
    hidden = sample_mask(mask, pixel_centres(height), pixel_centres(width))
    return np.where(hidden[..., None], resize(filler, width, height), photo)
