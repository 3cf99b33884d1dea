"""A network ready to answer, safe to share between threads."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import safetensors
import torch
from torch import Tensor, nn

from engine.data.preprocessing import Pixels, Preprocessing
from engine.devices import best_device
from engine.errors import InputError
from engine.evaluation import scope
from engine.evaluation.exposure import fingerprint
from engine.explain.heatmap import Floats
from engine.models import weights
from engine.models.build import build_network
from engine.models.card import Card
from engine.models.ect_bofm import EctBofm
from engine.models.fused import fuse
from engine.models.incremental import IncrementalNetwork
from engine.models.local import LocalNetwork
from engine.models.prediction import Prediction
from engine.models.series import Series
from engine.store.models import StoredModel

MASKS_AT_ONCE = 48  # up to 255; more share more work, but hold more in memory


def as_tensor(inputs: Sequence[Pixels], preprocessing: Preprocessing) -> Tensor:
    """(batch, 3, side, side), normalised and channels last."""
    stacked = np.stack([preprocessing.normalise(pixels) for pixels in inputs])
    return torch.from_numpy(stacked).permute(0, 3, 1, 2)


def load_network(model: StoredModel) -> nn.Module:
    """As it was trained, with nothing folded or fused."""
    network = build_network(model.card.network, len(model.card.classes))
    try:
        network.load_state_dict(weights.unpack(model.weights()))
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"The weights in {model.folder} do not fit their card.") from error
    return network


class Outputs(NamedTuple):
    logits: Tensor
    pooled: Tensor
    cells: Tensor
    gates: Tensor


class Classifier:
    def __init__(
        self, card: Card, network: Any, familiarity: scope.Familiarity | None = None
    ) -> None:
        """Takes `network` over, and changes it for speed."""
        self.card, self.familiarity, self.device = card, familiarity, best_device()
        self.network = network.eval().requires_grad_(False)
        self.local: LocalNetwork | None = None
        if card.network.is_local:
            self.local = LocalNetwork(self.network).to(self.device)
        elif not isinstance(network, EctBofm):
            fuse(network, card.network.backbone)
        self.network.to(self.device, memory_format=torch.channels_last)
        # Small batches keep a CPU's activations in cache.
        self.batch_size = 4 if self.device.type == "cpu" else 128
        # Held for every pass, so that one caller's hook never fires in another's.
        self.lock = threading.RLock()

    @classmethod
    def load(cls, model: StoredModel) -> "Classifier":
        return cls(model.card, load_network(model), model.familiarity)

    @cached_property
    def _incremental(self) -> IncrementalNetwork | None:
        """A GPU is quicker at whole batches."""
        return IncrementalNetwork(self.local) if self.local and self.device.type == "cpu" else None

    def tensor(self, frames: Sequence[Pixels]) -> Tensor:
        """Reduced frames as the network's input."""
        fit = self.card.preprocessing
        return as_tensor([fit.fit_input(frame) for frame in frames], fit).to(self.device)

    def logits(self, images: Tensor) -> Tensor:
        """Differentiable if `images` requires gradients."""
        with self.lock:
            return (self.local or self.network)(images)

    def as_grid(self, features: Tensor) -> Tensor:
        """A layer's output as (batch, width, rows, columns), however the network lays it out."""
        if features.ndim == 3:
            tokens = features[:, getattr(self.network, "num_prefix_tokens", 0) :]
            return tokens.mT.unflatten(2, (round(tokens.shape[1] ** 0.5), -1))
        channels_last = getattr(self.network, "output_fmt", "") == "NHWC"
        return features.permute(0, 3, 1, 2) if channels_last else features

    @torch.no_grad()
    def outputs(self, images: Tensor) -> Outputs:
        with self.lock:
            if self.local:
                features, described = self.local.both_features(images)
                cells, gates = self.local.cells(features)
                return Outputs(self.local.logits(cells), described.mean((2, 3)), cells, gates)
            features, described = self._features(images)
            logits = self.network.forward_head(features)
        grid = self.as_grid(features)
        cells = gates = logits.new_zeros(len(images), 0)
        if self.card.pooled_head:
            weight = self.network.get_classifier().weight.flatten(1)
            cells = torch.einsum("kc,bchw->bkhw", weight, grid)[:, None]
        return Outputs(logits, self.as_grid(described).mean((2, 3)), cells, gates)

    @torch.no_grad()
    def under_masks(self, series: Series, cells: Floats) -> tuple[Floats, Floats]:
        """Logits under each later mask, and the last one's cells. `cells` are the first's."""
        incremental, first, logits = self._incremental, torch.tensor(cells), []
        for part in series.parts(MASKS_AT_ONCE if incremental else self.batch_size):
            if incremental:
                with self.lock:
                    found = incremental.evidence(part, first)[1:]
                logits.append(incremental.local.logits(found))
                first = found[-1] if series.chained else first
            else:
                outputs = self.outputs(part.later_images())
                logits.append(outputs.logits)
                found = outputs.cells
        return torch.cat(logits).float().cpu().numpy(), found[-1].float().cpu().numpy().copy()

    def _features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The last features, and those that scope and similarity are judged by."""
        # A fine-tuned ResNet's last stage takes even a page of text for a lesion.
        if (stage := getattr(self.network, "layer2", None)) is None:
            return (features := self.network.forward_features(images)), features
        found: list[Tensor] = []
        with stage.register_forward_hook(lambda _module, _inputs, output: found.append(output)):
            return self.network.forward_features(images), found[0]

    def predict(self, frames: Sequence[Pixels]) -> list[Prediction]:
        """`frames` come from `card.preprocessing.reduce`."""
        logits, pooled, cells, gates = (t.cpu().numpy() for t in self.outputs(self.tensor(frames)))
        if not np.isfinite(logits).all():
            raise InputError("The model's output is not finite; its weights are damaged.")
        known = self.familiarity
        embeddings = known.embed(pooled) if known else pooled[:, : scope.COMPONENTS]
        unfamiliar = known.novelty(pooled) > 1 if known else np.zeros(len(frames), bool)
        return [
            Prediction(
                logits[i],
                embeddings[i].astype(np.float32),
                scope.plain_flaw(frame) or (scope.UNFAMILIAR if unfamiliar[i] else ""),
                fingerprint(frame),
                np.ascontiguousarray(cells[i]),
                np.ascontiguousarray(gates[i]),
            )
            for i, frame in enumerate(frames)
        ]


@torch.no_grad()
def has_pooled_head(classifier: Classifier) -> bool:
    """Whether CAM is exact for this network, found by trying it."""
    network, side = classifier.network, classifier.card.preprocessing.input_size
    head = network.get_classifier()
    features = network.forward_features(torch.zeros(1, 3, side, side, device=classifier.device))
    noise = torch.randn(features.shape, generator=torch.Generator().manual_seed(0)).to(features)
    pooled = classifier.as_grid(noise).mean((2, 3))
    if not hasattr(head, "weight") or head.weight[0].numel() != pooled.shape[1]:
        return False
    linear = torch.nn.functional.linear(pooled, head.weight.flatten(1), head.bias)
    return torch.allclose(linear, network.forward_head(noise), atol=1e-5)
