"""From a photograph to a network's input, and where that input lies in the photograph."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.data.geometry import WHOLE, Box, Span
from engine.errors import InputError

Pixels = NDArray[np.uint8]  # (height, width, 3), sRGB
Resampling = Literal["nearest", "bilinear", "bicubic", "lanczos"]


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Average areas when shrinking; interpolate when growing."""
    if pixels.shape[:2] == (height, width):
        return pixels
    shrinks = pixels.shape[0] >= height and pixels.shape[1] >= width
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))


def through_jpeg(pixels: Pixels, quality: int) -> Pixels:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


@dataclass(frozen=True)
class Preprocessing:
    """Squash the whole frame to a square, then fit that square to the network.

    A local model reads compression noise as texture. Every photograph therefore takes the
    steps that made the training copies, so that an original and its copy are one input.
    """

    frame_size: int = 224
    jpeg_quality: int | None = 95
    input_size: int = 224
    fit: Literal["resize", "crop"] = "resize"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    def reduce(self, photo: Pixels) -> Pixels:
        """The whole frame as a square. A photograph of that size is such a copy already."""
        if photo.shape[:2] == (self.frame_size, self.frame_size):
            return photo
        frame = resize(photo, self.frame_size, self.frame_size)
        return through_jpeg(frame, self.jpeg_quality) if self.jpeg_quality else frame

    def fit_input(self, frame: Pixels) -> Pixels:
        if self.fit == "resize":
            return resize(frame, self.input_size, self.input_size)
        inside = slice(self._margin, self._margin + self.input_size)
        return frame[inside, inside]

    def normalise(self, pixels: Pixels) -> NDArray[np.float32]:
        """(height, width, 3) bytes to floats of the same shape."""
        levels = np.arange(256, dtype=np.float32)[:, None] / 255
        table = ((levels - self.mean) / self.std).astype(np.float32)
        return np.asarray(cv2.LUT(pixels, table[None]))

    @property
    def seen(self) -> Span:
        """Where the input starts and ends, as a share of either side of the photograph."""
        if self.fit == "resize":
            return WHOLE
        return self._margin / self.frame_size, (self._margin + self.input_size) / self.frame_size

    @property
    def square_frames(self) -> bool:
        """Whether every photograph gives a frame of the same shape."""
        return True

    def seen_of(self, shape: tuple[int, ...]) -> Box:
        """Where the input lies in a frame of this shape."""
        return self.seen, self.seen

    @property
    def _margin(self) -> int:
        return (self.frame_size - self.input_size) // 2


@dataclass(frozen=True)
class PillowPreprocessing(Preprocessing):
    """Resizing and cropping as torchvision, timm and transformers do, pixel for pixel."""

    jpeg_quality: int | None = None
    resampling: Resampling = "bilinear"
    keep_aspect: bool = False  # `frame_size` is then the shorter side, and `fit` is "crop"
    # Of a margin that ends in half a pixel: torchvision takes the even one, transformers the lower.
    rounding: Literal["even", "down"] = "even"

    def reduce(self, photo: Pixels) -> Pixels:
        height = width = self.frame_size
        if self.keep_aspect:
            shorter = min(photo.shape[:2])
            height, width = (int(self.frame_size * side / shorter) for side in photo.shape[:2])
        if photo.shape[:2] == (height, width):
            return photo
        method = Image.Resampling[self.resampling.upper()]
        frame = np.array(Image.fromarray(photo).resize((width, height), method))
        return through_jpeg(frame, self.jpeg_quality) if self.jpeg_quality else frame

    def fit_input(self, frame: Pixels) -> Pixels:
        if self.fit == "resize":
            return super().fit_input(frame)
        return frame[self._inside(frame.shape[0]), self._inside(frame.shape[1])]

    @property
    def seen(self) -> Span:
        if not self.square_frames:
            raise InputError("Where this model's crop lies depends on the photograph's shape.")
        return self._span(self.frame_size)

    @property
    def square_frames(self) -> bool:
        return not self.keep_aspect

    def seen_of(self, shape: tuple[int, ...]) -> Box:
        return self._span(shape[0]), self._span(shape[1])

    def _span(self, side: int) -> Span:
        if self.fit == "resize":
            return WHOLE
        inside = self._inside(side)
        return inside.start / side, inside.stop / side

    def _inside(self, side: int) -> slice:
        margin = (side - self.input_size) / 2
        start = round(margin) if self.rounding == "even" else int(margin)
        return slice(start, start + self.input_size)
