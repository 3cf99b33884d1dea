"""Masking one image step by step. A local model recomputes only the cells that changed."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from engine.errors import InputError
from engine.explain.heatmap import Floats, pixel_centres
from engine.explain.subject import Subject
from engine.fidelity.fills import fill_frame
from engine.fidelity.windows import Mask, mask_of, sample_mask
from engine.models.incremental import Series

MASKS_AT_ONCE = 48  # a longer series shares more work, but holds more in memory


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
        hidden, image = np.stack([self._on_input(mask) for mask in masks]), self.subject.tensor
        covered = torch.from_numpy(hidden[:, None]).to(image.device, non_blocking=image.is_cuda)
        return torch.where(covered, self._fill, image).contiguous(memory_format=torch.channels_last)

    def _on_input(self, mask: Mask) -> Mask:
        if (
            not isinstance(mask, np.ndarray)
            or mask.dtype != bool
            or mask.ndim != 2
            or not mask.size
        ):
            raise InputError("A mask must be a two-dimensional boolean array.")
        return sample_mask(mask, self._positions, self._positions)

    @torch.no_grad()
    def _evaluate(self, masks: Sequence[Mask], chained: bool) -> tuple[Floats, Floats]:
        """All the logits, and the last mask's cells."""
        if self._classifier.incremental:
            return self._incrementally([self._on_input(mask) for mask in masks], chained)
        size, logits = self._classifier.batch_size, []
        for start in range(0, len(masks), size):
            outputs = self._classifier.outputs(self.masked_input(*masks[start : start + size]))
            logits.append(outputs.logits)
        return torch.cat(logits).float().cpu().numpy(), outputs.cells[-1].float().cpu().numpy()

    def _incrementally(self, masks: list[Mask], chained: bool) -> tuple[Floats, Floats]:
        classifier = self._classifier
        assert classifier.local and classifier.incremental
        before, cells, logits = self._on_input(self.mask), torch.tensor(self.cells), []
        for start in range(0, len(masks), MASKS_AT_ONCE):
            hidden = np.stack([before, *masks[start : start + MASKS_AT_ONCE]])
            series = Series(self.subject.tensor, self._fill, hidden, chained)
            with classifier.lock:
                found = classifier.incremental.evidence(series, cells)
            logits.append(classifier.local.logits(found[1:]))
            if chained:
                before, cells = hidden[-1], found[-1]
        return torch.cat(logits).numpy(), found[-1].numpy().copy()
