"""What ECT-BoFM's decoders reconstruct: LBP histograms and a Sobel map."""

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels

LBP_BINS = 59
COLOUR_TEXTURE_SIZE = 6 * LBP_BINS
_DIAGONAL = 0.70711  # scikit-image rounds its sampling offsets to five places


def _uniform_bins() -> NDArray[np.intp]:
    """The bin of each 8-bit pattern, in the order of scikit-image's `nri_uniform`."""
    bins = np.full(256, LBP_BINS - 1)
    bins[0], bins[255] = 0, LBP_BINS - 2
    for ones in range(1, 8):
        for start in range(8):
            pattern = sum(1 << (start + i) % 8 for i in range(ones))
            bins[pattern] = 1 + (ones - 1) * 8 + -start % 8
    return bins


_BINS = _uniform_bins()


def _interpolate(padded: NDArray[np.float64], offset: float) -> NDArray[np.float64]:
    """Sample every inner row of `padded` at `offset` rows away.

    Ties in flat regions are settled by rounding, so this repeats scikit-image's arithmetic.
    """
    position = np.arange(len(padded) - 2) + offset
    share = (position - np.floor(position))[:, None]
    low, high = (padded[:-2], padded[1:-1]) if offset < 0 else (padded[1:-1], padded[2:])
    result = (1 - share) * low
    result += share * high
    return result


def lbp_histogram(plane: NDArray[np.uint8]) -> NDArray[np.number]:
    """Counts of the 59 uniform patterns: 8 neighbours at radius 1."""
    padded = np.pad(plane, 1)
    wide = padded.astype(np.float64)
    centre = wide[1:-1, 1:-1]
    right, left = (_interpolate(wide.T, offset).T for offset in (_DIAGONAL, -_DIAGONAL))
    bits = (  # anticlockwise from the right-hand neighbour
        padded[1:-1, 2:] >= plane,
        _interpolate(right, -_DIAGONAL) >= centre,
        padded[:-2, 1:-1] >= plane,
        _interpolate(left, -_DIAGONAL) >= centre,
        padded[1:-1, :-2] >= plane,
        _interpolate(left, _DIAGONAL) >= centre,
        padded[2:, 1:-1] >= plane,
        _interpolate(right, _DIAGONAL) >= centre,
    )
    patterns = np.zeros_like(plane)
    for i, bit in enumerate(bits):
        patterns |= bit.view(np.uint8) * np.uint8(1 << i)
    return np.bincount(_BINS, np.bincount(patterns.ravel(), minlength=256), LBP_BINS)


def colour_texture_target(pixels: Pixels) -> NDArray[np.float32]:
    """(354,): the LBP histograms of R, G, B, Y, U and V, summing to 1."""
    planes = [*cv2.split(pixels), *cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV))]
    counts = np.concatenate([lbp_histogram(np.asarray(plane)) for plane in planes])
    return (counts / counts.sum()).astype(np.float32)


def sobel_magnitude(pixels: Pixels) -> NDArray[np.float32]:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    return np.sqrt(across * across + down * down, dtype=np.float32)


def edge_target(pixels: Pixels) -> NDArray[np.float32]:
    """(height, width), summing to 1. A blank image gives a flat target."""
    edges = sobel_magnitude(pixels) + np.float32(1e-3)
    return edges / edges.sum()
