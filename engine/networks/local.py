"""ECT-BoFM folded for inference: evidence for every cell, or for every pixel's window."""

from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.networks.bagnet import BagNet, Block, cells_under
from engine.networks.ect_bofm import EctBofm, GatedStream
from engine.networks.fused import FusedConv, fused_shortcut
from engine.networks.spec import WINDOW

STRIP_VALUES = 6_000_000  # the dense pass works on strips of about this size, to stay in cache


class Cells(NamedTuple):
    evidence: Tensor  # (batch, stream, class, rows, columns), in logits
    gates: Tensor  # (batch, stream, rows, columns)


class FoldedBlock(nn.Module):
    def __init__(self, block: Block) -> None:
        super().__init__()
        convs = [FusedConv.of(conv, norm, relu=True) for conv, norm in block.pairs()]
        self.inner, self.last = nn.ModuleList(convs[:-1]), convs[-1]
        self.projection = fused_shortcut(block)
        self.stride, self.offset, self.reach = block.stride, block.shortcut_offset, block.reach

    def forward(self, x: Tensor, dilation: int | None = None) -> Tensor:
        # No 3×3 kernel follows a block's strided one, so a block needs one dilation.
        spacing, step = (dilation, 1) if dilation else (1, self.stride)
        shortcut = cells_under(x, self.offset * spacing, self.reach * spacing, step)
        for conv in self.inner:
            x = conv(x, dilation=dilation)
        return self.last(x, self.project(shortcut), dilation)

    def project(self, shortcut: Tensor) -> Tensor:
        return self.projection(shortcut) if self.projection else shortcut

    def convs(self) -> list[FusedConv]:
        return [*cast(Iterable[FusedConv], self.inner), self.last]


class LocalNetwork(nn.Module):
    bias: Tensor
    stream_shares: Tensor  # (stream, class): the paper's α

    @torch.no_grad()
    def __init__(self, network: EctBofm) -> None:
        super().__init__()
        layers = network.backbone.layers()
        blocks = [FoldedBlock(layer) for layer in layers if isinstance(layer, Block)]
        if len(blocks) < len(layers):
            raise ValueError("A network with global fusion has no exact local maps.")
        self.stem, self.pooled = _fold_stem(network.backbone), network.backbone.layout.pooled
        self.blocks = nn.ModuleList(blocks)
        self._describing_block = network.backbone.layout.describing_block
        # A run is a block with a 3×3 kernel and the 1×1 blocks after it.
        self.runs: list[list[FoldedBlock]] = []
        for block in blocks:
            if block.reach:
                self.runs.append([])
            self.runs[-1].append(block)
        self.head = _fold_head(network)
        positive = network.stream_weights().clamp_min(0).sum(2)
        self.register_buffer("stream_shares", positive / positive.sum(0).clamp_min(1e-12))
        self.register_buffer("bias", network.classifier.bias.detach())

    def features(self, images: Tensor) -> Tensor:
        return self.both_features(images)[0]

    def both_features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The last ones, and those that describe the image."""
        x = described = self.stem(images)
        if self.pooled:
            x = _max_pool(x, spacing=1, step=2)
        for block in self.blocks:
            x = block(x)
            described = x if block is self.blocks[self._describing_block] else described
        return x, described

    def cells(self, features: Tensor) -> Cells:
        return self.gate(self.head(features))

    def logits(self, evidence: Tensor) -> Tensor:
        return evidence.mean((-2, -1)).sum(-2) + self.bias

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.cells(self.features(images)).evidence)

    def dense(self, images: Tensor) -> Cells:
        """The window around every pixel in one pass: each stride becomes a later dilation."""
        x = self.stem(F.pad(images, [WINDOW // 2] * 4), dilation=1)
        dilation = self.stem.stride
        if self.pooled:
            x, dilation = _max_pool(x, spacing=dilation, step=1), dilation * 2
        for run in self.runs:
            halo = run[0].reach * dilation
            height = max(STRIP_VALUES // (x.shape[3] * len(run[0].last.bias)), 1)
            strips = []
            for top in range(0, x.shape[2] - halo, height):
                strip = x[:, :, top : top + height + halo]
                for block in run:
                    strip = block(strip, dilation)
                strips.append(self.head(strip, dilation=1) if run is self.runs[-1] else strip)
            x, dilation = torch.cat(strips, dim=2), dilation * run[0].stride
        return self.gate(x)

    def gate(self, outputs: Tensor) -> Cells:
        outputs = outputs.unflatten(1, (len(self.stream_shares), -1))
        gates = outputs[:, :, 0].sigmoid()
        return Cells(outputs[:, :, 1:] * gates[:, :, None], gates)


def _max_pool(x: Tensor, spacing: int, step: int) -> Tensor:
    """2×2. Torch's pooling also computes indices, which only a gradient needs."""
    if x.requires_grad:
        return F.max_pool2d(x, 2, step, dilation=spacing)
    x = torch.maximum(x[:, :, :-spacing:step], x[:, :, spacing::step])
    return torch.maximum(x[..., :-spacing:step], x[..., spacing::step])


def _fold_stem(backbone: BagNet) -> FusedConv:
    *mixers, last = backbone.stem()
    weight: Tensor = last.weight
    for mixer in reversed(mixers):
        weight = torch.einsum("omhw,mi->oihw", weight, mixer.weight.flatten(1))
    return FusedConv.of(last, backbone.bn1, relu=True, weight=weight)


def _fold_head(network: EctBofm) -> FusedConv:
    """Diverger, gate and classifier are linear, so a stream is one gate row and a row a class."""
    weights, biases = [], []
    streams: list[GatedStream | None] = [*network.named_streams().values()] or [None]
    for stream, classifier in zip(streams, network.stream_weights(), strict=True):
        if stream is None:  # the backbone alone, behind a gate that is always open
            rows = F.pad(classifier, (0, 0, 1, 0))[..., None, None]
            gate_bias = classifier.new_full((1,), 100.0)
        else:
            gate, gate_bias = stream.folded_gate()
            rows = torch.cat([gate, stream.through_diverger(classifier)])
        weights.append(rows)
        biases.append(F.pad(gate_bias, (0, len(classifier))))
    return FusedConv(torch.cat(weights), torch.cat(biases))
