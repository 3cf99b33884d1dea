"""Phantoms in which a small blue dot, among dots of other colours, decides the class."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.phantoms import STYLES, phantom
from engine.data.preprocessing import Pixels
from engine.masking.windows import Window, pixels_of
from engine.networks.spec import STRIDE, WINDOW

RADIUS, SIDE = 5, 224
# About equally dark, so that an edge detector cannot tell the mark from the decoys.
MARK, DECOYS = (30, 60, 210), ((20, 105, 30), (170, 25, 20), (68, 68, 68))
Place = tuple[int, int]  # row and column, in pixels


def planted(seed: int, marked: bool) -> tuple[Pixels, Place]:
    """A phantom, and the place of its last dot: the mark, if it has one.

    Stored studies name their phantoms by seed, so a seed must keep its picture.
    """
    rng = np.random.default_rng([seed, 1])
    pixels = phantom(list(STYLES)[seed // 2 % len(STYLES)], seed, SIDE, SIDE)[0]
    colours = [DECOYS[i] for i in rng.integers(len(DECOYS), size=5)]
    colours[-1] = MARK if marked else colours[-1]
    places = rng.integers(24, SIDE - 24, (len(colours), 2)).tolist()
    for (row, column), colour in zip(places, colours, strict=True):
        cv2.circle(pixels, (column, row), RADIUS, colour, -1, cv2.LINE_AA)
    return pixels, (places[-1][0], places[-1][1])


def holds(window: Window, place: Place) -> bool:
    return all(
        span.start <= at < span.stop for span, at in zip(pixels_of(window), place, strict=True)
    )


def offsets(windows: NDArray[np.integer], seeds: Iterable[int]) -> NDArray[np.float64]:
    """(phantom, ..., 2): how far each window's middle lies below the mark, and to its right."""
    middles = windows * STRIDE + (WINDOW - 1) / 2
    places = (planted(seed, marked=True)[1] for seed in seeds)
    return np.stack([each - place for each, place in zip(middles, places, strict=True)])


def framed(seed: int, window: Window) -> Pixels:
    """The marked phantom, with a frame just around one window."""
    pixels, (down, across) = planted(seed, marked=True)[0], pixels_of(window)
    for colour, margin in ((0, 0, 0), 3), ((255, 255, 255), 2), ((255, 255, 255), 1):
        first = across.start - margin, down.start - margin
        last = across.stop - 1 + margin, down.stop - 1 + margin
        cv2.rectangle(pixels, first, last, colour)
    return pixels
