"""One image under a series of masks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Versions = NDArray[np.uint8]  # (image, rows, columns)
Lines = NDArray[np.float32]  # (image, row, column × colour)


@dataclass(frozen=True)
class Series:
    """The first mask is the state that the others start from."""

    image: Tensor  # (1, 3, rows, columns), as is the fill
    fill: Tensor
    hidden: NDArray[np.bool_]  # (image, rows, columns)
    chained: bool  # each mask is like the one before it; otherwise, like the first

    def parts(self, size: int) -> Iterator["Series"]:
        """The later masks, `size` at a time, each part after the mask that it starts from."""
        for start in range(1, len(self.hidden), size):
            origin = self.hidden[start - 1 if self.chained else 0]
            yield replace(self, hidden=np.stack([origin, *self.hidden[start : start + size]]))

    def later_images(self) -> Tensor:
        image, hidden = self.image, torch.from_numpy(self.hidden[1:, None])
        covered = hidden.to(image.device, non_blocking=image.is_cuda)
        return torch.where(covered, self.fill, image).contiguous(memory_format=torch.channels_last)

    def versions(self) -> Versions:
        """The image in which each pixel last changed, or 0."""
        versions = np.zeros(self.hidden.shape, np.uint8)
        for step in range(1, len(versions)):
            origin = step - 1 if self.chained else 0
            changed = (self.hidden[step] != self.hidden[origin]).view(np.uint8)
            np.maximum(versions[origin], changed * step, out=versions[step])
        return versions

    def lines(self) -> Lines:
        """All the images. With a pixel as one item, whole stretches are copied at once."""
        image, fill = (
            np.ascontiguousarray(each.permute(0, 2, 3, 1).numpy()).view("V12")[..., 0]
            for each in (self.image, self.fill)
        )
        blended = image.repeat(len(self.hidden), axis=0)
        np.copyto(blended, fill, where=self.hidden)
        return blended.view(np.float32)
