"""From a model's cells, or a method's values, to a heatmap that lies where the model looked."""

import numpy as np

from engine.data.geometry import WHOLE, Span
from engine.errors import InputError
from engine.explain.heatmap import Floats, Heatmap, Target, pixel_centres, window_centres
from engine.store.card import Card


def weigh(cells: Floats, target: Target, relative: bool = True) -> Floats:
    """(stream, class, rows, columns) to each stream's evidence for a target."""
    return np.einsum("k,skhw->shw", target.weights(cells.shape[1], relative), cells)


def cell_map(card: Card, cells: Floats, target: Target, shape: tuple[int, ...]) -> Heatmap:
    """A local model's `evidence` map or another's `cam`, for a frame of this shape."""
    if not card.pooled_head:
        raise InputError("This needs a model with a pooled linear head.")
    return place(card, weigh(cells, target, relative=card.network.is_local).sum(0), shape)


def lies_off_centre(card: Card) -> bool:
    """Padded strides centre a cell on the first pixel of its square, not on the middle one."""
    return card.network.backbone.startswith("resnet")


def place(card: Card, values: Floats, shape: tuple[int, ...], on_grid: bool = False) -> Heatmap:
    """Values over a model's input, on a frame of this shape.

    They are one for each window if `on_grid` says so, or if they have the model's own grid.
    """
    geometry, (down, across) = card.geometry, card.preprocessing.seen_of(shape)
    if (windows := geometry.windows) and values.shape == (windows.grid, windows.grid):
        on_grid = True
        if windows.side < geometry.input:  # the last pixels are too few for another window
            down, across = (_first(windows.side / geometry.input, span) for span in (down, across))
    if down == across:
        return Heatmap(values, down, on_grid)
    # A heatmap has one extent for both sides, so a crop of another shape is laid on the frame.
    rows, columns = (window_centres() if on_grid else pixel_centres(side) for side in shape[:2])
    laid = Heatmap(values, WHOLE, on_grid).sample(_inside(rows, down), _inside(columns, across))
    return Heatmap(laid, WHOLE, on_grid, crop=(down, across))


def _first(share: float, span: Span) -> Span:
    return span[0], span[0] + share * (span[1] - span[0])


def _inside(positions: np.ndarray, span: Span) -> np.ndarray:
    """Shares of the frame as shares of a part of it."""
    return (positions - span[0]) / (span[1] - span[0])
