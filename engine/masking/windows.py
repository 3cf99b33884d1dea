"""Choosing 33×33 windows. Masks are 225×225 over the whole frame, whatever the model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.explain.heatmap import Floats, Heatmap, window_centres
from engine.networks.spec import GRID, LOCAL_INPUT, STRIDE, WINDOW

Mask = NDArray[np.bool_]
Window = tuple[int, int]  # row and column on the grid

_offsets = np.arange(LOCAL_INPUT) - STRIDE * np.arange(GRID)[:, None]
_COVERS = ((_offsets >= 0) & (_offsets < WINDOW)).astype(np.float32)  # (window, pixel)
# (pixel, 5): the windows over each pixel, the last repeated where there are fewer.
_COVERING = np.minimum(
    _COVERS.argmax(0)[:, None] + np.arange(-(-WINDOW // STRIDE)),
    np.minimum(np.arange(LOCAL_INPUT) // STRIDE, GRID - 1)[:, None],
)


def window_sums(values: Floats) -> Floats:
    return _COVERS @ values @ _COVERS.T


def window_scores(heatmap: Heatmap) -> Floats:
    """(25, 25): each window's own value if the map has those, else the map's sum inside it."""
    if heatmap.on_grid:
        return heatmap.sample(window_centres(), window_centres())
    return window_sums(heatmap.resized(LOCAL_INPUT, LOCAL_INPUT))


def pick(scores: NDArray[np.floating], count: int, overlap: bool) -> list[Window]:
    """The best windows first. Without overlap there may be fewer than `count`."""
    chosen: list[Window] = []
    for flat in np.argsort(-scores, axis=None, kind="stable"):
        if len(chosen) == count:
            break
        row, column = divmod(int(flat), scores.shape[1])
        if overlap or all(max(abs(row - r), abs(column - c)) * STRIDE >= WINDOW for r, c in chosen):
            chosen.append((row, column))
    return chosen


def pixels_of(window: Window) -> tuple[slice, slice]:
    top, left = window[0] * STRIDE, window[1] * STRIDE
    return slice(top, top + WINDOW), slice(left, left + WINDOW)


def mask_of(windows: Sequence[Window]) -> Mask:
    mask = np.zeros((LOCAL_INPUT, LOCAL_INPUT), bool)
    for window in windows:
        mask[pixels_of(window)] = True
    return mask


def pixel_order(scores: NDArray[np.floating]) -> NDArray[np.intp]:
    """(225, 225): each pixel's turn, as the windows are taken best first."""
    ranks = np.argsort(-scores, axis=None, kind="stable").argsort().astype(np.int16)
    turns = ranks.reshape(GRID, GRID)
    for _ in "rows", "columns":
        turns = turns[_COVERING].min(1).T
    order = np.empty(turns.size, np.intp)
    order[np.argsort(turns, axis=None, kind="stable")] = np.arange(turns.size)
    return order.reshape(turns.shape)


def masks_by_area(scores: NDArray[np.floating], shares: Sequence[float]) -> list[Mask]:
    """The best windows up to each share of the frame; the last window is cut to fit."""
    order = pixel_order(scores)
    return [order < round(share * order.size) for share in shares]


def sample_mask(mask: Mask, down: NDArray[np.floating], across: NDArray[np.floating]) -> Mask:
    """The mask at shares of the photograph's height and width."""
    rows, columns = (down * mask.shape[0]).astype(int), (across * mask.shape[1]).astype(int)
    return mask.take(rows, axis=0).take(columns, axis=1)
