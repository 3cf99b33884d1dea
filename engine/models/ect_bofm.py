"""ECT-BoFM as it predicts. Its decoders exist only in training (training/reconstruction.py)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from engine.models.bagnet import LAYOUTS, BagNet
from engine.models.spec import NetworkSpec

GATE_WIDTH = 64


def mean_over_cells(features: Tensor, gate: Tensor | None = None) -> Tensor:
    """(batch, width). As a product its gradient is channels last, which `mean`'s is not."""
    cells = features.flatten(2).mT
    weights = cells.new_ones(len(cells), 1, cells.shape[1]) if gate is None else gate.flatten(2)
    return (weights @ cells)[:, 0] / cells.shape[1]


class GatedStream(nn.Module):
    """A diverger and its gate (equations 7 and 8)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.diverger = nn.Conv2d(width, width, 1, bias=False)
        self.gate = nn.Sequential(nn.Conv2d(width, GATE_WIDTH, 1), nn.Conv2d(GATE_WIDTH, 1, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.diverger(x)
        return features, self.gate(features).sigmoid()


class Pass(NamedTuple):
    logits: Tensor  # (batch, class)
    features: dict[str, Tensor]  # stream: (batch, width, rows, columns), before the gate
    gates: dict[str, Tensor]  # stream: (batch, 1, rows, columns)


class EctBofm(nn.Module):
    def __init__(self, spec: NetworkSpec, classes: int) -> None:
        super().__init__()
        self.backbone = BagNet(LAYOUTS[spec.backbone], spec.fusion)
        width = self.backbone.width
        self.streams = nn.ModuleDict({name: GatedStream(width) for name in spec.streams})
        self.classifier = nn.Linear(width * max(len(spec.streams), 1), classes)

    def run(self, images: Tensor) -> Pass:
        shared = self.backbone(images)
        features, gates = {}, {}
        for name, stream in self.streams.items():
            features[name], gates[name] = stream(shared)
        pooled = [mean_over_cells(features[name], gates[name]) for name in features]
        logits = self.classifier(torch.cat(pooled or [mean_over_cells(shared)], dim=1))
        return Pass(logits, features, gates)

    def forward(self, images: Tensor) -> Tensor:
        return self.run(images).logits

    # timm's interface, which the CAM methods use.

    def forward_features(self, images: Tensor) -> Tensor:
        shared = self.backbone(images)
        gated = [torch.mul(*stream(shared)) for stream in self.streams.values()]
        return torch.cat(gated or [shared], dim=1)

    def forward_head(self, features: Tensor) -> Tensor:
        return self.classifier(features.mean((2, 3)))

    def get_classifier(self) -> nn.Linear:
        return self.classifier

    def stream_weights(self) -> Tensor:
        """The classifier's weights as (stream, class, width)."""
        return self.classifier.weight.unflatten(1, (-1, self.backbone.width)).transpose(0, 1)

    def evidence(self, result: Pass) -> Tensor:
        """Each cell's share of the logits: (batch, stream, class, rows, columns)."""
        parts = [
            torch.conv2d(result.features[name], weight[..., None, None]) * result.gates[name]
            for name, weight in zip(self.streams, self.stream_weights(), strict=True)
        ]
        return torch.stack(parts, dim=1)
