"""ECT-BoFM as it predicts. Its decoders exist only in training (training/reconstruction.py)."""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from engine.networks.bagnet import LAYOUTS, BagNet
from engine.networks.spec import NetworkSpec

GATE_WIDTH = 64


def mean_over_cells(features: Tensor, gate: Tensor | None = None) -> Tensor:
    """(batch, width, 1, 1). As a product its gradient is channels last, which `mean`'s is not."""
    cells = features.flatten(2).mT
    weights = cells.new_ones(len(cells), 1, cells.shape[1]) if gate is None else gate.flatten(2)
    return (weights @ cells / cells.shape[1]).view(len(cells), -1, 1, 1)


class GatedStream(nn.Module):
    """A diverger and its gate (equations 7 and 8).

    Both are linear, so most of the work can skip the stream's own features.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.diverger = nn.Conv2d(width, width, 1, bias=False)
        self.gate = nn.Sequential(nn.Conv2d(width, GATE_WIDTH, 1), nn.Conv2d(GATE_WIDTH, 1, 1))

    def forward(self, shared: Tensor) -> Tensor:
        features = self.diverger(shared)
        return features * self.gate(features).sigmoid()

    def through_diverger(self, rows: Tensor) -> Tensor:
        """Weights on the stream's features, as a 1×1 kernel on the backbone's."""
        return (rows @ self.diverger.weight.flatten(1))[..., None, None]

    def folded_gate(self) -> tuple[Tensor, Tensor]:
        """The kernel and bias that give the gate's logit from the backbone's features."""
        inner, outer = cast(Iterable[Any], self.gate)
        row = outer.weight.flatten(1)
        return self.through_diverger(row @ inner.weight.flatten(1)), row @ inner.bias + outer.bias


class Pass(NamedTuple):
    logits: Tensor  # (batch, class)
    shared: Tensor  # (batch, width, rows, columns), from the backbone
    gates: dict[str, Tensor]  # stream: (batch, 1, rows, columns)


class EctBofm(nn.Module):
    def __init__(self, spec: NetworkSpec, classes: int) -> None:
        super().__init__()
        self.backbone = BagNet(LAYOUTS[spec.backbone], spec.fusion)
        width = self.backbone.width
        self.streams = nn.ModuleDict({name: GatedStream(width) for name in spec.streams})
        self.classifier = nn.Linear(width * max(len(spec.streams), 1), classes)

    def named_streams(self) -> dict[str, GatedStream]:
        return cast(dict[str, GatedStream], dict(self.streams.items()))

    def run(self, images: Tensor) -> Pass:
        shared = self.backbone(images)
        gates, pooled = {}, []
        for name, stream in self.named_streams().items():
            gates[name] = torch.conv2d(shared, *stream.folded_gate()).sigmoid()
            pooled.append(stream.diverger(mean_over_cells(shared, gates[name])))
        logits = self.classifier(torch.cat(pooled or [mean_over_cells(shared)], dim=1).flatten(1))
        return Pass(logits, shared, gates)

    def forward(self, images: Tensor) -> Tensor:
        return self.run(images).logits

    # timm's interface, which the CAM methods use.

    def forward_features(self, images: Tensor) -> Tensor:
        shared = self.backbone(images)
        gated = [stream(shared) for stream in self.streams.values()]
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
        streams = zip(self.named_streams().items(), self.stream_weights(), strict=True)
        parts = [
            torch.conv2d(result.shared, stream.through_diverger(weight)) * result.gates[name]
            for (name, stream), weight in streams
        ]
        return torch.stack(parts, dim=1)
