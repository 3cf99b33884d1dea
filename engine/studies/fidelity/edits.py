"""Changes to one photograph that training makes to batches."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from engine.data.preprocessing import Pixels
from engine.training import augment
from engine.training.batches import to_device

Edit = Callable[[Pixels, np.random.Generator], Pixels]


def _on_pixels(change: Callable[[Tensor, np.random.Generator], Tensor]) -> Edit:
    def edit(pixels: Pixels, rng: np.random.Generator) -> Pixels:
        changed = change(to_device([pixels], torch.device("cpu")), rng)[0]
        return changed.round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy()

    return edit


recoloured = _on_pixels(augment.recolour)
blurred = _on_pixels(lambda images, _: augment.blur(images, np.array([1.5])))
relit = _on_pixels(lambda images, rng: augment.relight(images, np.array([0.7]), rng))
