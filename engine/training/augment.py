"""Random changes of framing, lighting and sharpness, on uint8 images."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from engine.data.preprocessing import Pixels, Preprocessing, resize, through_jpeg

_LUMA = np.array([0.299, 0.587, 0.114])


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
    degrade: float = 0.0  # chance of blur or sharpening, and of recompression


def augment(
    frame: Pixels, plan: Augmentation, fit: Preprocessing, crop: int, rng: np.random.Generator
) -> Pixels:
    """A reduced frame to a (crop, crop, 3) training image."""
    for axis, chance in zip((1, 0), plan.flip, strict=True):
        if rng.random() < chance:
            frame = np.asarray(cv2.flip(frame, axis))
    if rng.random() < plan.transpose:
        frame = np.asarray(cv2.transpose(frame))
    if rng.random() < plan.warp:
        frame = _warp(frame, plan, rng)
    if plan.lighting:
        frame = relight(frame, plan.lighting * rng.uniform(0.2, 1.3), rng)
    if rng.random() < plan.degrade:
        soft = blur(frame, rng.uniform(0.5, 1.2))
        sharpness = rng.uniform(0.0, 1.6)
        frame = np.asarray(cv2.addWeighted(frame, sharpness, soft, 1 - sharpness, 0))
    if rng.random() < plan.degrade:
        frame = through_jpeg(frame, int(rng.integers(75, 99)))
    if fit.fit == "resize":
        frame = resize(frame, fit.input_size, fit.input_size)
    return random_crop(frame, crop, rng)


def random_crop(pixels: Pixels, size: int, rng: np.random.Generator) -> Pixels:
    top, left = rng.integers(0, len(pixels) - size + 1, 2)
    return np.ascontiguousarray(pixels[top : top + size, left : left + size])


def blur(pixels: Pixels, sigma: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma))


def relight(pixels: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
    """Change exposure, white balance, saturation and contrast."""
    exposure, saturation, contrast = np.exp(rng.uniform(-1, 1, 3) * strength * [0.18, 0.25, 0.22])
    gains = exposure * np.exp(rng.uniform(-1, 1, 3) * strength * 0.08)
    mix = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    offset = (1 - contrast) * mix @ cv2.mean(pixels)[:3]
    return np.asarray(cv2.transform(pixels, np.column_stack([contrast * mix, offset])))


def recolour(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Turn the hue and change the saturation, keeping luminance and so the Sobel edges."""
    angle, gain = rng.uniform(-1, 1) * math.pi / 3, rng.uniform(0.0, 1.5)
    cos, sin = gain * math.cos(angle), gain * math.sin(angle)
    to_yuv = np.stack([_LUMA, 0.492 * (np.eye(3)[2] - _LUMA), 0.877 * (np.eye(3)[0] - _LUMA)])
    turn = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    return np.asarray(cv2.transform(pixels, np.linalg.inv(to_yuv) @ turn @ to_yuv))


def _warp(frame: Pixels, plan: Augmentation, rng: np.random.Generator) -> Pixels:
    side = len(frame)
    centre = np.full(2, (side - 1) / 2)
    zoom = math.exp(rng.uniform(*np.log(plan.zoom)))
    stretch = plan.stretch ** rng.uniform(-0.5, 0.5)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-plan.degrees, plan.degrees), zoom)
    linear = np.diag([stretch, 1 / stretch]) @ turn[:, :2]
    offset = centre - linear @ centre + rng.uniform(-1, 1, 2) * plan.shift * side
    method = cv2.INTER_CUBIC if rng.random() < 0.7 else cv2.INTER_LINEAR
    matrix = np.column_stack([linear, offset])
    return np.asarray(
        cv2.warpAffine(frame, matrix, (side, side), flags=method, borderMode=cv2.BORDER_REFLECT_101)
    )
