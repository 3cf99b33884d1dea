"""A finished model whose answers a run learns from, beside the labels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from engine.errors import InputError
from engine.inference.loading import load_network
from engine.store import exposure
from engine.store.models import StoredModel
from engine.training.batches import normalise
from engine.training.data import TrainingData

TEMPERATURE = 2.0


class Teacher:
    def __init__(self, stored: StoredModel, data: TrainingData, device: torch.device) -> None:
        if stored.card.classes != data.classes:
            raise InputError(f"The teacher {stored.name} has other classes than this run.")
        met = stored.exposure.of(data.validation.fingerprinted())
        if leaked := met.isin((exposure.TRAINED, exposure.SAME_LESION)).sum():
            raise InputError(
                f"The teacher {stored.name} was trained on the lesions of {leaked:,} of this run's"
                " validation images. Train both with the same data and split."
            )
        self.fit = stored.card.preprocessing
        self.network = load_network(stored).eval().requires_grad_(False).to(device)

    @torch.no_grad()
    def logits(self, pixels: Tensor) -> Tensor:
        """For the very images that the student sees."""
        if pixels.shape[-1] != self.fit.input_size:
            pixels = F.interpolate(pixels, self.fit.input_size, mode="bicubic")
        return self.network(normalise(pixels, self.fit)).float()


def imitation_loss(logits: Tensor, taught: Tensor) -> Tensor:
    """Hinton et al.'s distillation loss."""
    student, teacher = ((values / TEMPERATURE).log_softmax(1) for values in (logits, taught))
    return TEMPERATURE**2 * F.kl_div(student, teacher, reduction="batchmean", log_target=True)
