"""What ECT-BoFM's decoders reconstruct: LBP histograms and a Sobel map. Images run to 255."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.training.augment import LUMA, TO_YUV

LBP_BINS = 59
COLOUR_TEXTURE_SIZE = 6 * LBP_BINS
_DIAGONAL = 0.70711  # scikit-image rounds its sampling offsets to five places


def _uniform_bins() -> Tensor:
    """(256, 59): each 8-bit pattern's bin, in the order of scikit-image's `nri_uniform`."""
    bins = np.full(256, LBP_BINS - 1)
    bins[0], bins[255] = 0, LBP_BINS - 2
    for ones in range(1, 8):
        for start in range(8):
            pattern = sum(1 << (start + i) % 8 for i in range(ones))
            bins[pattern] = 1 + (ones - 1) * 8 + -start % 8
    return torch.from_numpy(np.eye(LBP_BINS, dtype=np.float32)[bins])


_BINS = _uniform_bins()


def _interpolate(padded: Tensor, offset: float) -> Tensor:
    """Sample every inner row of `padded` at `offset` rows away.

    Ties in flat regions are settled by rounding, so this repeats scikit-image's arithmetic.
    """
    inner = padded.shape[-2] - 2
    position = torch.arange(inner, dtype=padded.dtype, device=padded.device) + offset
    share = (position - position.floor())[:, None]
    low, high = (padded.narrow(-2, start + (offset > 0), inner) for start in (0, 1))
    return ((1 - share) * low).add_(share * high)


def _patterns(planes: Tensor) -> Tensor:
    padded = F.pad(planes, (1, 1, 1, 1))
    wide = padded.double()
    centre = wide[:, 1:-1, 1:-1]
    right, left = (_interpolate(wide.mT, offset).mT for offset in (_DIAGONAL, -_DIAGONAL))
    bits = (  # anticlockwise from the right-hand neighbour
        padded[:, 1:-1, 2:] >= planes,
        _interpolate(right, -_DIAGONAL) >= centre,
        padded[:, :-2, 1:-1] >= planes,
        _interpolate(left, -_DIAGONAL) >= centre,
        padded[:, 1:-1, :-2] >= planes,
        _interpolate(left, _DIAGONAL) >= centre,
        padded[:, 2:, 1:-1] >= planes,
        _interpolate(right, _DIAGONAL) >= centre,
    )
    patterns = torch.zeros_like(planes)
    for i, bit in enumerate(bits):
        patterns.add_(bit, alpha=1 << i)
    return patterns


@cache
def _fused_patterns() -> Callable[[Tensor], Tensor]:
    # The option forbids fused multiply-adds, which would settle ties differently.
    return torch.compile(_patterns, dynamic=False, options={"emulate_precision_casts": True})


def lbp_histograms(planes: Tensor, fused: bool = False) -> Tensor:
    """(plane, height, width) bytes to counts of the 59 uniform patterns of 8 neighbours."""
    if planes.is_cuda:
        patterns = (_fused_patterns() if fused else _patterns)(planes).long()
        # Each column counts for itself, so that the GPU's threads do not queue for one counter.
        counts = patterns.new_zeros(len(planes), 256, planes.shape[2], dtype=torch.float32)
        counts = counts.scatter_add_(1, patterns, counts.new_ones(()).expand(planes.shape)).sum(2)
    else:  # one plane stays in the cache
        each = [_patterns(plane[None]).flatten().bincount(minlength=256) for plane in planes]
        counts = torch.stack(each).float()
    return counts @ _BINS.to(planes.device, non_blocking=True)


def _weighted(images: Tensor, weights: np.ndarray) -> Tensor:
    red, green, blue = images.unbind(1)
    return (red * weights[0]).add_(green, alpha=weights[1]).add_(blue, alpha=weights[2])


def colour_texture_target(images: Tensor, fused: bool = False) -> Tensor:
    """(batch, 354): the LBP histograms of R, G, B, Y, U and V, summing to 1."""
    yuv = torch.stack([_weighted(images, row) for row in TO_YUV], dim=1)
    yuv[:, 1:] += 128
    planes = torch.cat([images.byte(), yuv.round_().clamp_(0, 255).byte()], dim=1)
    counts = lbp_histograms(planes.flatten(0, 1), fused).view(len(images), -1)
    return counts / counts.sum(1, keepdim=True)


def edge_target(images: Tensor) -> Tensor:
    """(batch, height, width), summing to 1. A blank image gives a flat target."""

    def sobel(grey: Tensor) -> Tensor:
        change = grey[..., 2:] - grey[..., :-2]
        return (change[:, :-2] + change[:, 2:]).add_(change[:, 1:-1], alpha=2)

    grey = F.pad(_weighted(images, LUMA), (1, 1, 1, 1), "reflect")
    edges = torch.hypot(sobel(grey), sobel(grey.mT).mT) + 1e-3
    return edges / edges.sum((1, 2), keepdim=True)
