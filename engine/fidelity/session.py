"""Masking one image step by step. A local model recomputes only the cells that changed."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from torch import Tensor

from engine.errors import InputError
from engine.explain.heatmap import Floats, pixel_centres
from engine.explain.subject import Subject
from engine.fidelity.fills import fill_frame
from engine.fidelity.windows import Mask, mask_of, sample_mask
from engine.models.spec import GRID, STRIDE, WINDOW

# Crops come in a few sizes only, since each new shape costs its own compiled kernels.
# One window touches at most 9×9 cells.
CROP_CELLS = (5, 7, 9, 13, 18, GRID)
CELLS_A_BATCH = 420


class MaskingSession:
    """A mask is a boolean array of any size that lies over the whole frame."""

    def __init__(self, subject: Subject, fill: str = "mean") -> None:
        self.subject, self._classifier = subject, subject.model.classifier
        fit = subject.model.card.preprocessing
        self.filler = fill_frame(subject.frame, fill, fit)
        self._fill = self._classifier.tensor([self.filler])
        if fill == "mean":
            self._fill.zero_()  # exactly, where the rounded colour is only nearly
        self._positions = fit.seen[0] + pixel_centres(fit.input_size) * (fit.seen[1] - fit.seen[0])
        self.mask: Mask = mask_of([])
        self.logits: Floats = subject.prediction.logits
        self.cells: Floats = subject.prediction.cells
        self._history: list[Mask] = []

    @property
    def probabilities(self) -> np.ndarray:
        return self.subject.model.card.calibration.probabilities(self.logits)

    def apply(self, mask: Mask) -> Floats:
        """Make `mask` the whole of what is hidden, and return the new logits."""
        previous = self.mask
        self.jump(mask)
        self._history.append(previous)
        return self.logits

    def undo(self) -> Floats:
        return self.jump(self._history.pop()) if self._history else self.logits

    def jump(self, mask: Mask) -> Floats:
        """`apply`, for a caller that keeps its own history."""
        logits, cells = self._evaluate([mask], chained=True)
        self.mask, self.logits, self.cells = np.array(mask), logits[0], cells
        return self.logits

    def along(self, masks: Sequence[Mask]) -> Floats:
        """(mask, class) logits for masks that each differ a little from the one before."""
        return self._evaluate(masks, chained=True)[0]

    def each(self, masks: Sequence[Mask]) -> Floats:
        """(mask, class) logits for masks that each differ a little from the current one."""
        return self._evaluate(masks, chained=False)[0]

    def masked_input(self, *masks: Mask) -> Tensor:
        """What the network is given."""
        hidden = np.stack([self._on_input(mask) for mask in masks])[:, None]
        blended = self._blend(hidden, slice(None), slice(None))
        return blended.contiguous(memory_format=torch.channels_last)

    def _on_input(self, mask: Mask) -> Mask:
        if (
            not isinstance(mask, np.ndarray)
            or mask.dtype != bool
            or mask.ndim != 2
            or not mask.size
        ):
            raise InputError("A mask must be a two-dimensional boolean array.")
        return sample_mask(mask, self._positions, self._positions)

    def _blend(self, hidden: Mask, rows: slice, columns: slice) -> Tensor:
        image, fill = self.subject.tensor[..., rows, columns], self._fill[..., rows, columns]
        covered = torch.from_numpy(hidden[..., rows, columns]).to(
            image.device, non_blocking=image.is_cuda
        )
        return torch.where(covered, fill, image)

    @torch.no_grad()
    def _evaluate(self, masks: Sequence[Mask], chained: bool) -> tuple[Floats, Floats]:
        """All the logits, and the last mask's cells."""
        if self._classifier.local and self._fill.is_cpu:  # a GPU is quicker at whole batches
            return self._incrementally([self._on_input(mask) for mask in masks], chained)
        size, logits = self._classifier.batch_size, []
        for start in range(0, len(masks), size):
            outputs = self._classifier.outputs(self.masked_input(*masks[start : start + size]))
            logits.append(outputs.logits)
        return torch.cat(logits).float().cpu().numpy(), outputs.cells[-1].float().cpu().numpy()

    def _incrementally(self, masks: list[Mask], chained: bool) -> tuple[Floats, Floats]:
        local, current = self._classifier.local, self._on_input(self.mask)
        assert local is not None
        before = [current, *masks[:-1]] if chained else [current] * len(masks)
        by_shape = defaultdict(list)
        for step, (old, new) in enumerate(zip(before, masks, strict=True)):
            for rows, columns in _touched_boxes(old != new):
                by_shape[rows.stop - rows.start, columns.stop - columns.start].append(
                    (step, rows, columns)
                )

        patches = defaultdict(list)
        for (height, width), boxes in by_shape.items():
            count = max(CELLS_A_BATCH // (height * width), 1)
            for start in range(0, len(boxes), count):
                batch = boxes[start : start + count]
                crops = [self._blend(masks[step], *map(_pixels, box)) for step, *box in batch]
                evidence = self._classifier.outputs(torch.cat(crops)).cells.numpy()
                for (step, rows, columns), patch in zip(batch, evidence, strict=True):
                    patches[step].append((rows, columns, patch))

        cells, sums = self.cells, []
        for step in range(len(masks)):
            cells = (cells if chained else self.cells).copy()
            for rows, columns, patch in patches[step]:
                cells[..., rows, columns] = patch
            sums.append(cells.mean((2, 3)).sum(0))
        return np.stack(sums) + local.bias.numpy(), cells


def _touched_boxes(changed: Mask) -> list[tuple[slice, slice]]:
    """Rows and columns of boxes of cells that hold all that see a changed pixel."""
    # Not a matrix product: NumPy's threads would then spin against torch's.
    rows = sliding_window_view(changed, WINDOW, axis=0)[::STRIDE].any(2)
    touched = sliding_window_view(rows, WINDOW, axis=1)[:, ::STRIDE].any(2)
    regions = ndimage.find_objects(ndimage.label(touched)[0])
    boxes = [(_padded(y), _padded(x)) for y, x in regions]
    covered = sum((y.stop - y.start) * (x.stop - x.start) for y, x in boxes)
    return boxes if covered < GRID * GRID else [(slice(0, GRID), slice(0, GRID))]


def _padded(cells: slice) -> slice:
    size = next(size for size in CROP_CELLS if size >= cells.stop - cells.start)
    start = min(cells.start, GRID - size)
    return slice(start, start + size)


def _pixels(cells: slice) -> slice:
    return slice(STRIDE * cells.start, STRIDE * (cells.stop - 1) + WINDOW)
