"""A network ready to answer, safe to share between threads."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine.data.preprocessing import Pixels, Preprocessing
from engine.devices import best_device
from engine.errors import InputError
from engine.inference.adapter import Outputs
from engine.inference.families import family_of
from engine.inference.guard import shipped_guard
from engine.inference.loading import load_network
from engine.networks.series import Series
from engine.store.card import Card, Layer, Layers
from engine.store.exposure import fingerprint
from engine.store.familiarity import COMPONENTS, Familiarity
from engine.store.models import StoredModel
from engine.store.prediction import Floats, Prediction


def as_tensor(inputs: Sequence[Pixels], preprocessing: Preprocessing) -> Tensor:
    """(batch, 3, side, side), normalised and channels last."""
    stacked = np.stack([preprocessing.normalise(pixels) for pixels in inputs])
    return torch.from_numpy(stacked).permute(0, 3, 1, 2)


class Classifier:
    def __init__(self, card: Card, network: Any, familiarity: Familiarity | None = None) -> None:
        """Takes `network` over, and changes it for speed."""
        self.familiarity, self.device = familiarity, best_device()
        self.network = network.eval().requires_grad_(False)
        family_of(card).prepare(card, network, self.device)
        self.card = card
        # Held for every pass, so that one caller's hook never fires in another's.
        self.lock = threading.RLock()

    @classmethod
    def load(cls, model: StoredModel) -> "Classifier":
        return cls(model.card, load_network(model), model.familiarity)

    @property
    def card(self) -> Card:
        return self.adapter.card

    @card.setter
    def card(self, card: Card) -> None:
        self.adapter = family_of(card)(card, self.network, self.device)
        self.local, self.batch_size = self.adapter.local, self.adapter.batch_size

    @property
    def layers(self) -> Layers:
        with self.lock:
            return self.adapter.layers

    def tensor(self, frames: Sequence[Pixels]) -> Tensor:
        """Reduced frames as the network's input."""
        fit = self.card.preprocessing
        return as_tensor([fit.fit_input(frame) for frame in frames], fit).to(self.device)

    def logits(self, images: Tensor) -> Tensor:
        """Differentiable if `images` requires gradients."""
        with self.lock:
            return self.adapter.logits(images)

    @torch.no_grad()
    def outputs(self, images: Tensor) -> Outputs:
        with self.lock:
            return self.adapter.outputs(images)

    def gradients(self, layer: Layer, image: Tensor, weights: Floats) -> tuple[Tensor, Tensor]:
        """A layer's grid, and the gradient there of the logits' weighted sum."""
        with self.lock:
            return self.adapter.gradients(layer, image, image.new_tensor(weights))

    @torch.no_grad()
    def under_masks(self, series: Series, cells: Floats) -> tuple[Floats, Floats]:
        """Logits under each later mask, and the last one's cells. `cells` are the first's."""
        with self.lock:
            logits, last = self.adapter.under_masks(series, torch.tensor(cells))
        return logits.float().cpu().numpy(), last.float().cpu().numpy().copy()

    def predict(self, frames: Sequence[Pixels]) -> list[Prediction]:
        """`frames` come from `card.preprocessing.reduce`."""
        logits, pooled, cells, gates = (t.cpu().numpy() for t in self.outputs(self.tensor(frames)))
        if not np.isfinite(logits).all():
            raise InputError("The model's output is not finite; its weights are damaged.")
        known = self.familiarity
        embeddings = known.embed(pooled) if known else pooled[:, :COMPONENTS]
        unfamiliar = known.novelty(pooled) > 1 if known else np.zeros(len(frames), bool)
        refusals = shipped_guard().refusals(frames)
        return [
            Prediction(
                logits[i],
                embeddings[i].astype(np.float32),
                refusals[i],
                bool(unfamiliar[i]),
                fingerprint(frame),
                np.ascontiguousarray(cells[i]),
                np.ascontiguousarray(gates[i]),
            )
            for i, frame in enumerate(frames)
        ]
