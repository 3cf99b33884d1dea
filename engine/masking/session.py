"""Masking one image step by step. A local model recomputes only the cells that changed."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from engine.errors import InputError
from engine.explain.heatmap import Floats, pixel_centres
from engine.explain.subject import Subject
from engine.masking.fills import fill_frame
from engine.masking.windows import Mask, mask_of, sample_mask
from engine.networks.series import Series


class MaskingSession:
    """A mask is a boolean array of any size that lies over the whole frame."""

    def __init__(self, subject: Subject, fill: str = "mean") -> None:
        self.subject, self._classifier = subject, subject.model.classifier
        fit = subject.model.card.preprocessing
        self.filler = fill_frame(subject.frame, fill, fit)
        self._fill = self._classifier.tensor([self.filler])
        if fill == "mean":
            self._fill.zero_()  # exactly, where the rounded colour is only nearly
        self._positions = [
            start + pixel_centres(fit.input_size) * (end - start)
            for start, end in fit.seen_of(subject.frame.shape)
        ]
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
        return self._series(masks, chained=False).later_images()

    def _series(self, masks: Sequence[Mask], chained: bool) -> Series:
        hidden = np.stack([self._on_input(mask) for mask in (self.mask, *masks)])
        return Series(self.subject.tensor, self._fill, hidden, chained)

    def _on_input(self, mask: Mask) -> Mask:
        if (
            not isinstance(mask, np.ndarray)
            or mask.dtype != bool
            or mask.ndim != 2
            or not mask.size
        ):
            raise InputError("A mask must be a two-dimensional boolean array.")
        return sample_mask(mask, *self._positions)

    def _evaluate(self, masks: Sequence[Mask], chained: bool) -> tuple[Floats, Floats]:
        return self._classifier.under_masks(self._series(masks, chained), self.cells)
