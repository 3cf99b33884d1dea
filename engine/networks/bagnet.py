"""Backbones whose cells each see one 33×33 window (Brendel and Bethge's BagNet)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor, nn

from engine.networks.spec import GRID, Fusion


@dataclass(frozen=True)
class Layout:
    stem: tuple[tuple[int, int], ...]  # (kernel, stride) of each convolution
    pooled: bool
    widths: tuple[int, ...]
    strides: tuple[int, ...]
    kernels: tuple[tuple[tuple[int, ...], ...], ...]  # stage, block, convolution
    expansion: int
    centred_shortcut: bool
    describing_block: int = -1  # whose output scope and similarity are judged by


def _bottlenecks(count: int) -> tuple[tuple[int, ...], ...]:
    return ((1, 3, 1),) + ((1, 1, 1),) * (count - 1)


LAYOUTS = {
    "bagnet33": Layout(
        stem=((1, 1), (3, 1)),
        pooled=False,
        widths=(64, 128, 256, 512),
        strides=(2, 2, 2, 1),
        kernels=tuple(_bottlenecks(count) for count in (3, 4, 6, 3)),
        expansion=4,
        centred_shortcut=False,
    ),
    # Shaped like the front of ResNet-18, so that it can start from those weights.
    "compact": Layout(
        stem=((7, 2),),
        pooled=True,
        widths=(64, 128, 256),
        strides=(1, 2, 1),
        kernels=(((3, 3),), ((3, 1), (1, 1)), ((1, 1), (1, 1))),
        expansion=1,
        centred_shortcut=True,
    ),
}
# Its last blocks take a close-up of a face for a lesion.
LAYOUTS["wide"] = replace(LAYOUTS["compact"], widths=(96, 256, 512), describing_block=2)
STEM_WIDTH = 64


class Block(nn.Module):
    """An unpadded residual block, with torchvision's key names."""

    def __init__(
        self, inputs: int, width: int, kernels: Sequence[int], stride: int, layout: Layout
    ) -> None:
        super().__init__()
        outputs = width * layout.expansion
        channels = [inputs, *[width] * (len(kernels) - 1), outputs]
        strided = kernels.index(max(kernels))
        for i, kernel in enumerate(kernels):
            step = stride if i == strided else 1
            conv = nn.Conv2d(channels[i], channels[i + 1], kernel, step, bias=False)
            self.add_module(f"conv{i + 1}", conv)
            self.add_module(f"bn{i + 1}", nn.BatchNorm2d(channels[i + 1]))
        self.downsample: nn.Sequential | None = None
        if inputs != outputs or stride > 1:
            projection = nn.Conv2d(inputs, outputs, 1, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(outputs))
        self.depth, self.stride = len(kernels), stride
        self.reach = sum(kernel - 1 for kernel in kernels)
        self.shortcut_offset = sum(k // 2 for k in kernels) if layout.centred_shortcut else 0

    def pairs(self) -> list[tuple[nn.Conv2d, nn.BatchNorm2d]]:
        numbers = range(1, self.depth + 1)
        return [(getattr(self, f"conv{i}"), getattr(self, f"bn{i}")) for i in numbers]

    def forward(self, x: Tensor) -> Tensor:
        out = x
        for i, (conv, norm) in enumerate(self.pairs()):
            out = norm(conv(out.relu_() if i else out))
        shortcut = cells_under(x, self.shortcut_offset, self.reach, self.stride)
        return out.add_(self.downsample(shortcut) if self.downsample else shortcut).relu_()


def cells_under(x: Tensor, start: int, lost: int, step: int) -> Tensor:
    """The input's cell for each output cell of a block whose kernels lose `lost` cells a side."""
    if not lost and step == 1:
        return x
    # Sliced as (batch, row, column, channel), its gradient stays channels last.
    rows, columns = (slice(start, start + side - lost, step) for side in x.shape[2:])
    return x.permute(0, 2, 3, 1)[:, rows, columns].permute(0, 3, 1, 2)


class GlobalFusion(nn.Module):
    """The paper's TransFusion or MlpFusion: one residual layer that lets all cells mix."""

    def __init__(self, kind: Fusion, width: int, cells: int) -> None:
        super().__init__()
        self.kind = kind
        self.norm = nn.Identity() if kind == "transformer" else nn.LayerNorm(width)
        self.mixer: nn.Module
        if kind == "transformer":
            self.mixer = nn.TransformerEncoderLayer(
                width, 8, width, dropout=0.0, batch_first=True, norm_first=True
            )
        else:
            self.mixer = nn.Sequential(nn.Linear(cells, cells), nn.GELU(), nn.Linear(cells, cells))

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(2).mT  # (batch, cells, width)
        if self.kind == "transformer":
            tokens = self.mixer(tokens)
        else:
            tokens = tokens + self.mixer(self.norm(tokens).mT).mT.contiguous()
        return tokens.mT.reshape(x.shape)


class BagNet(nn.Module):
    """(batch, 3, 225, 225) to (batch, width, 25, 25)."""

    def __init__(self, layout: Layout, fusion: Fusion | None = None) -> None:
        super().__init__()
        self.layout = layout
        width = 3
        for i, (kernel, stride) in enumerate(layout.stem, 1):
            self.add_module(f"conv{i}", nn.Conv2d(width, STEM_WIDTH, kernel, stride, bias=False))
            width = STEM_WIDTH
        self.bn1 = nn.BatchNorm2d(width)
        stages = list(zip(layout.widths, layout.strides, layout.kernels, strict=True))
        for number, (inner, stride, kernels) in enumerate(stages, 1):
            stage = nn.Sequential()
            for i, block_kernels in enumerate(kernels):
                stage.append(Block(width, inner, block_kernels, 1 if i else stride, layout))
                width = inner * layout.expansion
            if fusion and number > len(stages) - 2:
                # Each later 3×3 kernel still has two cells to take off the grid's side.
                side = GRID + sum(k - 1 for later in stages[number:] for k in later[2][0])
                stage.append(GlobalFusion(fusion, width, side * side))
            self.add_module(f"layer{number}", stage)
        self.width = width

    def stem(self) -> list[nn.Conv2d]:
        return [getattr(self, f"conv{i + 1}") for i in range(len(self.layout.stem))]

    def layers(self) -> list[nn.Module]:
        stages = [getattr(self, f"layer{i + 1}") for i in range(len(self.layout.widths))]
        return [layer for stage in stages for layer in cast(nn.Sequential, stage)]

    def forward(self, x: Tensor) -> Tensor:
        for conv in self.stem():
            x = conv(x)
        x = self.bn1(x)
        x = (torch.max_pool2d(x, 2) if self.layout.pooled else x).relu_()
        for layer in self.layers():
            x = layer(x)
        return x

    def cut_from(self, resnet: dict[str, Tensor]) -> None:
        """Start from a ResNet's weights; a kernel that is 1×1 here is summed.

        Channels that the ResNet lacks keep their random start.
        """
        own = self.state_dict()
        for name in own.keys() & resnet.keys():
            weight = resnet[name]
            if weight.ndim == 4 and own[name].shape[-1] == 1:
                weight = weight.sum((2, 3), keepdim=True)
            if weight.ndim == 4:
                # Batch norm ignores a kernel's scale, but Adam's steps do not. timm's kernels are
                # up to 15 times Kaiming's size once summed, and would hardly move.
                weight = weight * (2 / weight[0].numel()) ** 0.5 / weight.std()
            own[name][tuple(map(slice, weight.shape))] = weight
