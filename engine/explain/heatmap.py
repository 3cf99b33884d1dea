"""A map, what it is about, and where it lies on the photograph."""

import io
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from PIL import Image

from engine.data.geometry import Box, Span, Windows
from engine.networks.spec import GRID, LOCAL_INPUT, STRIDE, WINDOW

Floats = NDArray[np.float32]
STORED_STEPS = 100


@dataclass(frozen=True)
class Target:
    """A class, or a class rather than another."""

    index: int
    versus: int | None = None

    def weights(self, classes: int, relative: bool = False) -> Floats:
        """Softmax ignores what every class gains, so `relative` takes off the others' mean."""
        weights = np.zeros(classes, np.float32)
        if self.versus is not None:
            weights[self.versus] = -1
        elif relative:
            weights[:] = -1 / (classes - 1)
        weights[self.index] = 1
        return weights


@dataclass(frozen=True)
class Heatmap:
    values: Floats  # (rows, columns), in the method's own unit
    seen: Span  # what the model saw
    on_grid: bool = False  # one value for each of a local model's windows
    # What the model saw, where that differs between the sides. `values` then cover the whole
    # photograph, and are 0 beyond it.
    crop: Box | None = None

    @property
    def extent(self) -> Span:
        windows = Windows(WINDOW, STRIDE, grid=len(self.values))
        return windows.extent(self.seen) if self.on_grid else self.seen

    @property
    def seen_values(self) -> Floats:
        """`values` without the zeros beyond a crop."""
        if self.crop is None:
            return self.values
        sides = (window_centres() if self.on_grid else pixel_centres(n) for n in self.values.shape)
        return self.values[np.ix_(*map(within, sides, self.crop))]

    def visible(self, width: int, height: int) -> NDArray[np.bool_]:
        """The pixels of a picture of this size that the model saw."""
        down, across = self.crop or (self.seen, self.seen)
        return np.outer(within(pixel_centres(height), down), within(pixel_centres(width), across))

    def shares(self, zones: NDArray[np.integer], count: int) -> NDArray[np.float64]:
        """Of all that speaks for the class, the share in each zone. NaN if nothing does.

        `zones` lies over the whole photograph, and holds numbers below `count`.
        """
        support = self.resized(zones.shape[1], zones.shape[0]).clip(0)
        sums = np.bincount(zones.ravel(), support.ravel(), count)
        return sums / sums.sum() if sums.any() else np.full(count, np.nan)

    def share_inside(self, region: NDArray[np.bool_]) -> float:
        return float(self.shares(region.astype(np.intp), 2)[1])

    def sample(self, down: NDArray[np.floating], across: NDArray[np.floating]) -> Floats:
        """Bilinear values at shares of the photograph's height and width; 0 where unseen."""
        rows, columns = self.values.shape
        return self._weights(down, rows) @ self.values @ self._weights(across, columns).T

    def resized(self, width: int, height: int) -> Floats:
        return self.sample(pixel_centres(height), pixel_centres(width))

    def _weights(self, positions: NDArray[np.floating], count: int) -> Floats:
        start, end = self.extent
        index = ((positions - start) / (end - start) * count - 0.5).clip(0, count - 1)
        weights = (1 - np.abs(index[:, None] - np.arange(count))).clip(0)
        return (weights * within(positions, self.seen)[:, None]).astype(np.float32)


def pixel_centres(count: int) -> NDArray[np.float64]:
    return (np.arange(count) + 0.5) / count


def window_centres() -> NDArray[np.float64]:
    return (np.arange(GRID) * STRIDE + WINDOW / 2) / LOCAL_INPUT


def within(positions: NDArray[np.floating], span: Span) -> NDArray[np.bool_]:
    return (positions >= span[0]) & (positions <= span[1])


def quantise(values: Floats) -> tuple[NDArray[np.uint8], float, float]:
    """Levels, step and base, where value = base + level × step to 0.5% of the range.

    Zero is a level, so rounding never turns a value's sign around.
    """
    step = float(np.ptp(values)) / STORED_STEPS
    if step == 0:
        return np.zeros(values.shape, np.uint8), 0.0, float(values.flat[0])
    levels = np.round(values.astype(np.float64) / step)
    return (levels - levels.min()).astype(np.uint8), step, float(levels.min() * step)


def compress(values: Floats) -> bytes:
    levels, step, base = quantise(values)
    picture = io.BytesIO()
    Image.fromarray(levels).save(picture, "WEBP", lossless=True, method=1, quality=20)
    packed = np.frombuffer(picture.getvalue(), np.uint8)
    return safetensors.numpy.save({"levels": packed, "scale": np.array([step, base])})


def expand(content: bytes) -> Floats:
    stored = safetensors.numpy.load(content)
    levels = np.asarray(Image.open(io.BytesIO(stored["levels"].tobytes())).getchannel(0))
    step, base = stored["scale"]
    return (base + levels * step).astype(np.float32)
