"""Colouring a map honestly: weak evidence looks weak, and noise is not drawn."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels, resize
from engine.explain.heatmap import Heatmap
from engine.explain.method import Method
from engine.store.card import Card

# Yellow and blue stay apart under red-green colour blindness, and both stand out on skin.
FOR, AGAINST = (255, 208, 0), (0, 106, 255)
OPACITY = 0.8


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    blank: str = ""  # why nothing is drawn


def scale_for(heatmap: Heatmap, method: Method, card: Card, fixed: bool = True) -> Scale:
    low, high = float(heatmap.seen_values.min()), float(heatmap.seen_values.max())
    size = max(-low, high)
    if method.signed:
        limit = method.limit * card.evidence_scale if fixed and method.limit else size
        blank = "Next to no evidence either way." if size <= method.floor else ""
        return Scale(-max(limit, method.floor), max(limit, method.floor), blank)
    if high <= 0:
        return Scale(low, low + max(high - low, 1.0), "No part of the image favours this class.")
    if high - low <= max(method.floor, 1e-3 * size):
        return Scale(low, low + 1.0, "The map is flat: no part counts more than another.")
    return Scale(low, high)


@cache
def palette(signed: bool) -> NDArray[np.uint8]:
    """(255, 4) RGBA from the scale's low end to its high end. Zero evidence is clear."""
    if signed:
        position = np.linspace(-1, 1, 255)
        colours, alpha = np.where(position[:, None] > 0, FOR, AGAINST), np.abs(position)
    else:
        ramp = np.arange(1, 256, dtype=np.uint8)[None]
        colours = np.asarray(cv2.applyColorMap(ramp, cv2.COLORMAP_VIRIDIS))[0, :, ::-1]
        alpha = np.linspace(0, 1, 255) ** 1.3
    return np.column_stack([colours, alpha * 255]).round().astype(np.uint8)


def fit_within(photo: Pixels, longest: int) -> Pixels:
    height, width = photo.shape[:2]
    factor = min(longest / max(height, width), 1)
    return resize(photo, max(round(width * factor), 1), max(round(height * factor), 1))


def overlay(photo: Pixels, heatmap: Heatmap, scale: Scale, signed: bool) -> Pixels:
    """The map over the photograph at the photograph's size. An unseen border is hatched."""
    height, width = photo.shape[:2]
    picture = photo
    if not scale.blank:
        share = (heatmap.resized(width, height) - scale.low) / (scale.high - scale.low)
        rgba = palette(signed).take((share.clip(0, 1) * 254 + 0.5).astype(np.uint8), axis=0)
        alpha = rgba[..., 3] * np.float32(OPACITY / 255)
        colours = np.ascontiguousarray(rgba[..., :3])
        picture = np.asarray(cv2.blendLinear(colours, photo, alpha, 1 - alpha))
    seen = heatmap.visible(width, height)
    if seen.all():
        return picture
    stripes = np.add.outer(np.arange(height), np.arange(width)) // max(width // 100, 2) % 2
    return np.where(
        seen[..., None], picture, photo // (2 + 2 * stripes[..., None]).astype(np.uint8)
    )
