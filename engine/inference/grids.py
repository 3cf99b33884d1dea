"""A layer's output as a grid, however its network lays it out."""

import math

from torch import Tensor

from engine.store.card import Layout

MOST_CLASS_TOKENS = 8  # registers and distillation tokens included


def as_grid(features: Tensor, layout: Layout) -> Tensor:
    """(batch, width, rows, columns), without any class tokens."""
    if layout == "channels first":
        return features
    if layout == "channels last":
        return features.permute(0, 3, 1, 2)
    side = math.isqrt(features.shape[1])
    patches = features[:, -(side**2) :] if layout == "tokens" else features[:, : side**2]
    return patches.mT.unflatten(2, (side, side))


def class_tokens(features: Tensor) -> int:
    """How many tokens are left over beside the largest square of them."""
    return features.shape[1] - math.isqrt(features.shape[1]) ** 2 if features.ndim == 3 else 0


def possible_layouts(features: Tensor) -> list[Layout]:
    """The ways in which one image's features could be a square grid of more than one cell."""
    shape, layouts = features.shape, list[Layout]()
    if features.ndim not in (3, 4) or shape[0] != 1:
        return layouts
    if features.ndim == 4 and shape[2] == shape[3] > 1:
        layouts.append("channels first")
    if features.ndim == 4 and shape[1] == shape[2] > 1:
        layouts.append("channels last")
    if features.ndim == 3 and shape[1] >= 4 and class_tokens(features) <= MOST_CLASS_TOKENS:
        layouts += ["tokens", "tokens first"] if class_tokens(features) else ["tokens"]
    return layouts
