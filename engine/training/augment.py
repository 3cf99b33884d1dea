"""Random changes of framing, lighting and sharpness, a batch at a time on the training device.

Images here are (batch, 3, height, width) floats from 0 to 255. The random numbers are drawn on the
host, so that every device sees the same batches.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional as F

from engine.data.preprocessing import Preprocessing

LUMA = np.array([0.299, 0.587, 0.114])
TO_YUV = np.stack([LUMA, 0.492 * (np.eye(3)[2] - LUMA), 0.877 * (np.eye(3)[0] - LUMA)])


@dataclass(frozen=True)
class Augmentation:
    flip: tuple[float, float] = (0.5, 0.5)  # chance: horizontal, vertical
    transpose: float = 0.0
    warp: float = 0.0  # chance of the rotation, zoom, stretch and shift below
    degrees: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    stretch: float = 1.0
    shift: float = 0.0
    lighting: float = 0.0  # strength; 1 is about the spread between clinics
    degrade: float = 0.0  # chance of blur or sharpening
    dark_corners: float = 0.0  # chance of a dermatoscope's round field
    erase: float = 0.0  # chance of a few flat rectangles, so that a mask is not taken for a sign
    # Chances of what training/clutter.py does to a frame beforehand.
    close_up: float = 0.0
    hair: float = 0.0
    marks: float = 0.0  # each of ink and a ruler
    ring: float = 0.0
    compress: float = 0.0


def augment(
    frames: Tensor, plan: Augmentation, fit: Preprocessing, crop: int, rng: np.random.Generator
) -> Tensor:
    """Reduced frames to training images of side `crop`, in whole levels."""
    side = fit.input_size if fit.fit == "resize" else fit.frame_size
    views = like(frames, _views(len(frames), plan, side, crop, rng))
    grid = F.affine_grid(views, [len(frames), 3, crop, crop], align_corners=False)
    images = F.grid_sample(frames, grid, "bicubic", "reflection", align_corners=False)
    if plan.lighting:
        images = relight(images, plan.lighting * rng.uniform(0.2, 1.3, len(images)), rng)
    for chance, edit in (
        (plan.degrade, _soften_or_sharpen),
        (plan.dark_corners, _darken_corners),
        (plan.erase, _erase),
    ):
        if len(chosen := np.flatnonzero(rng.random(len(images)) < chance)):
            rows = like(images, chosen).long()
            images[rows] = edit(images[rows], rng)
    return images.clamp_(0, 255).round_()


def like(images: Tensor, values: ArrayLike) -> Tensor:
    """On the images' device, without waiting for a GPU."""
    host = torch.from_numpy(np.array(values, np.float32))
    return host.to(images.device, non_blocking=images.is_cuda)


def blur(images: Tensor, sigmas: NDArray[np.floating]) -> Tensor:
    radius = math.ceil(3 * sigmas.max())
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigmas[:, None]) ** 2)
    kernels = like(images, (taps / taps.sum(1, keepdims=True)).repeat(3, axis=0))
    planes = F.pad(images, [radius] * 4, "reflect").flatten(0, 1)[None]
    for kernel in (kernels[:, None, None, :], kernels[:, None, :, None]):
        planes = F.conv2d(planes, kernel, groups=len(kernels))
    return planes.reshape(images.shape)


def mix_channels(images: Tensor, matrices: NDArray[np.floating]) -> Tensor:
    """`matrices` is (outputs, 3), or one such for each image."""
    return (like(images, matrices) @ images.flatten(2)).unflatten(2, images.shape[2:])


def relight(images: Tensor, strengths: NDArray[np.floating], rng: np.random.Generator) -> Tensor:
    """Change exposure, white balance, saturation and contrast."""
    spreads = strengths[:, None] * [0.18, 0.25, 0.22, 0.08, 0.08, 0.08]
    factors = np.exp(rng.uniform(-1, 1, spreads.shape) * spreads)[..., None]
    exposure, saturation, contrast, balance = np.split(factors, [1, 2, 3], axis=1)
    lit = mix_channels(
        images, exposure * balance * (saturation * np.eye(3) + (1 - saturation) * LUMA)
    )
    return lit.mean((2, 3), keepdim=True).lerp(lit, like(images, contrast[..., None]))


def recolour(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Turn the hue and change the saturation, keeping luminance and so the Sobel edges."""
    count = len(images)
    turns = np.tile(np.eye(3), (count, 1, 1))
    turns[:, 1:, 1:] = _rotations(rng.uniform(-60, 60, count)) * rng.uniform(0, 1.5, (count, 1, 1))
    return mix_channels(images, np.linalg.inv(TO_YUV) @ turns @ TO_YUV).clamp(0, 255)


def _rotations(degrees: NDArray[np.floating]) -> NDArray[np.floating]:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)


def _views(
    count: int, plan: Augmentation, side: int, crop: int, rng: np.random.Generator
) -> NDArray[np.floating]:
    """(count, 2, 3): from a training image's coordinates to the frame's, both from -1 to 1."""
    zoom = np.exp(rng.uniform(math.log(plan.zoom[0]), math.log(plan.zoom[1]), (count, 1, 1)))
    stretch = plan.stretch ** (rng.uniform(-0.5, 0.5, (count, 1, 1)) * [1, -1])
    warps = _rotations(rng.uniform(-1, 1, count) * plan.degrees) * stretch / zoom
    warped = rng.random((count, 1, 1)) < plan.warp
    linear = np.where(warped, warps, np.eye(2))
    linear = np.where(rng.random((count, 1, 1)) < plan.transpose, linear[:, ::-1], linear)
    linear = linear * np.where(rng.random((count, 2)) < plan.flip, -1, 1)[..., None]
    # Crops start on whole pixels, so that an image that is not warped is not resampled.
    centres = (2 * rng.integers(0, side - crop + 1, (count, 2, 1)) + crop) / side - 1
    centres += warped * rng.uniform(-2, 2, (count, 2, 1)) * plan.shift
    return np.concatenate([linear * crop / side, linear @ centres], axis=2)


def _soften_or_sharpen(images: Tensor, rng: np.random.Generator) -> Tensor:
    soft = blur(images, rng.uniform(0.5, 1.2, len(images)))
    return soft.lerp(images, like(images, rng.uniform(0, 1.6, (len(images), 1, 1, 1))))


def _darken_corners(images: Tensor, rng: np.random.Generator) -> Tensor:
    along = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    radius, edge = (
        like(images, rng.uniform(low, high, (len(images), 1, 1, 1)))
        for low, high in ((1, 1.4), (0.03, 0.3))
    )
    return images * ((radius - torch.hypot(along[:, None], along)) / edge + 0.5).clamp(0.03, 1)


def _erase(images: Tensor, rng: np.random.Generator) -> Tensor:
    count, most = len(images), 6
    along = torch.linspace(0, 1, images.shape[-1], device=images.device)
    reach = rng.uniform(0.03, 0.13, (2, count, most, 1)) * (rng.random((count, most, 1)) < 0.6)
    rows, columns = (along - like(images, rng.random(reach.shape))).abs() < like(images, reach)
    hidden = (rows.mT.float() @ columns.float())[:, None] > 0
    # From black to the image's own mean colour, with a random cast.
    shade = rng.uniform(-0.3, 1.3, (count, 1, 1, 1)).clip(0, 1.1)
    cast = shade * rng.uniform(0.85, 1.15, (count, 3, 1, 1))
    return torch.where(hidden, images.mean((2, 3), keepdim=True) * like(images, cast), images)
