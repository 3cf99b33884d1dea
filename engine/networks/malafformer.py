"""MaLafFormer: timm's Swin with MFMA and LAF. Features are (batch, rows, columns, width)."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

REDUCTION = 16
SCALES = (1, 2, 4)
GROUPS = 8
LafChoice = bool | Literal["grouped"]


def _mlp(width: int, outputs: int) -> nn.Sequential:
    hidden = max(width // REDUCTION, 1)
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _resampling_matrices(side: int) -> tuple[Tensor, Tensor]:
    """Pooling to all scales (21, cells) and bilinear upsampling from them (cells, 21).

    As matrices they work on tokens as they lie, and on devices that refuse uneven pooling.
    """
    pool, spread = [], []
    for scale in SCALES:
        down = F.adaptive_avg_pool1d(torch.eye(side, device="cpu"), scale).T
        up = F.interpolate(torch.eye(scale, device="cpu")[None], side, mode="linear")[0].T
        pool.append(torch.kron(down.contiguous(), down.contiguous()))
        spread.append(torch.kron(up.contiguous(), up.contiguous()))
    return torch.cat(pool), torch.cat(spread, dim=1)


class MFMA(nn.Module):
    """Modulated Fusion of Multi-scale Attention: a weighted sum of two consecutive blocks."""

    pool: Tensor
    spread: Tensor

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.mlps = nn.ModuleList(_mlp(width, 2 * width) for _ in SCALES)
        pool, spread = _resampling_matrices(side)
        self.register_buffer("pool", pool, persistent=False)
        self.register_buffer("spread", spread, persistent=False)

    def forward(self, previous: Tensor, current: Tensor) -> Tensor:
        pooled = self.pool @ (previous + current).flatten(1, 2)
        parts = pooled.split([scale * scale for scale in SCALES], dim=1)
        scores = torch.cat([mlp(part) for mlp, part in zip(self.mlps, parts, strict=True)], dim=1)
        for_previous, for_current = scores.chunk(2, dim=-1)
        # A softmax over two inputs is the sigmoid of their difference.
        weight = (self.spread @ (for_current - for_previous)).sigmoid().view(current.shape)
        return previous + weight * (current - previous)

    def start_near_identity(self) -> None:
        for mlp in self.mlps:
            last: Any = mlp.get_submodule("2")
            nn.init.zeros_(last.weight)
            for_previous, for_current = last.bias.data.chunk(2)
            for_previous.zero_()
            for_current.fill_(4 / len(SCALES))  # 98% of the current block


class CBAM(nn.Module):
    """Channel attention times spatial attention (Woo et al.), as weights between 0 and 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channel = _mlp(width, width)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        channel = self.channel(x.mean((1, 2))) + self.channel(x.amax((1, 2)))
        channel = channel.sigmoid()[:, None, None]
        weighted = x * channel
        summary = torch.stack([weighted.mean(-1), weighted.amax(-1)], dim=1)
        return channel * self.spatial(summary).sigmoid().permute(0, 2, 3, 1)


class LAF(nn.Module):
    """Lesion-Area Focus (equations 2 to 4).

    `grouped` follows equations 3 and 4: each group has its own last convolution, and its own
    features as the residual. Otherwise one convolution mixes all groups and the residual is the
    module's input, as the paper's prose and its count of parameters suggest.
    """

    def __init__(self, width: int, grouped: bool = False) -> None:
        super().__init__()
        self.grouped = grouped
        self.enter = nn.Linear(width, width)
        self.cbams = nn.ModuleList(CBAM(width // GROUPS) for _ in range(GROUPS))
        self.leave: Any = (
            nn.Conv2d(width, width, 1, groups=GROUPS) if grouped else nn.Linear(width, width)
        )
        self.skip_scale = nn.Parameter(torch.ones(1))

    def forward(self, x: Tensor) -> Tensor:
        entered, focused = self.enter(x), []
        for cbam, group in zip(self.cbams, entered.chunk(GROUPS, dim=-1), strict=True):
            weight = cbam(group)
            # The mean is per image, so that a prediction never depends on its batch.
            above_mean = weight > weight.mean((1, 2, 3), keepdim=True)
            focused.append(group * weight.masked_fill(above_mean, 1.0))
        joined = torch.cat(focused, dim=-1)
        if not self.grouped:
            return self.leave(joined) + self.skip_scale * x
        restored = self.leave(joined.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return restored + self.skip_scale * entered

    def start_near_identity(self) -> None:
        nn.init.eye_(self.enter.weight)
        if self.grouped:
            nn.init.zeros_(self.enter.bias)
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)


class Stage(nn.Module):
    def __init__(self, swin_stage: Any, mfma: bool, laf: LafChoice) -> None:
        super().__init__()
        self.downsample, self.blocks = swin_stage.downsample, swin_stage.blocks
        width, side = self.blocks[0].dim, swin_stage.output_resolution[0]
        self.laf = LAF(width, grouped=laf == "grouped") if laf else nn.Identity()
        self.mfma = nn.ModuleList(MFMA(width, side) for _ in self.blocks[1:] if mfma)

    def forward(self, x: Tensor) -> Tensor:
        x = self.laf(self.downsample(x))
        for i, block in enumerate(self.blocks):
            x = self.mfma[i - 1](x, block(x)) if i and self.mfma else block(x)
        return x


def extend_swin(swin: Any, mfma: bool, laf: LafChoice, near_identity: bool) -> nn.Module:
    """Turn a timm Swin into MaLafFormer in place. It keeps timm's interface and key names."""
    for i, stage in enumerate(swin.layers):
        swin.layers[i] = Stage(stage, mfma, i >= 2 and laf)
    for module in swin.modules():
        if isinstance(module, MFMA | LAF):
            for layer in module.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d):
                    nn.init.kaiming_normal_(layer.weight)
            if near_identity:
                module.start_near_identity()
    return swin
