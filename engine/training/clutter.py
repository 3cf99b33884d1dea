"""What other dermatoscopes and clinics add to a frame: hair, ink, rulers, rings and compression.

They are drawn before the frame is turned and relit, so that they go through all that real ones do.
The fidelity study draws its own artefacts, in other code, and training never sees those.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels, resize, through_jpeg
from engine.training.augment import Augmentation

Cover = NDArray[np.uint8]  # (side, side), 255 where something hides the skin
OVERSAMPLING = 2  # lets a stroke be thinner than a pixel
FAIR_HAIR, INKS = (205, 190, 170), ((95, 45, 150), (50, 50, 135), (35, 30, 45))


def clutter(frame: Pixels, plan: Augmentation, rng: np.random.Generator) -> Pixels:
    for chance, edit in (
        (plan.marks, _ink),
        (plan.hair, _hair),
        (plan.marks, _ruler),
        (plan.ring, _ring),
        (plan.compress, _compress),
    ):
        if chance and rng.random() < chance:
            frame = edit(frame, rng)
    return frame


def close_up(photo: Pixels, rng: np.random.Generator) -> Pixels:
    """Half to nine tenths of each side, near the middle, where the lesion usually is."""
    share = rng.uniform(0.5, 0.9)
    top, left = (rng.uniform(0.25, 0.75, 2) * (1 - share) * photo.shape[:2]).astype(int)
    height, width = (share * np.array(photo.shape[:2])).astype(int)
    return photo[top : top + height, left : left + width]


def _blank(frame: Pixels) -> Cover:
    return np.zeros((OVERSAMPLING * len(frame),) * 2, np.uint8)


def _stroke(cover: Cover, points: NDArray[np.floating], width: float, level: float = 255) -> None:
    """`points` is (point, 2); they and `width` are shares of the side."""
    side = len(cover)
    thickness = max(round(width * side), 1)
    cv2.polylines(cover, [(points * side).astype(np.int32)], False, (level,), thickness)


def _paint(frame: Pixels, cover: Cover, colour: NDArray[np.floating], opacity: float) -> Pixels:
    alpha = resize(cover, len(frame), len(frame)) * np.float32(opacity / 255)
    paint = np.empty_like(frame)
    paint[:] = colour.clip(0, 255)
    return np.asarray(cv2.blendLinear(paint, frame, alpha, 1 - alpha))


def _hair(frame: Pixels, rng: np.random.Generator) -> Pixels:
    cover, along = _blank(frame), np.linspace(-0.5, 0.5, 24)
    count, width = int(np.exp(rng.uniform(0.7, 3.4))), rng.uniform(0.002, 0.008)
    combed, tangle = rng.uniform(0, np.pi), rng.uniform(0.3, 2)
    for _ in range(count):
        headings = rng.normal(combed, tangle) + rng.normal(0, [1.2, 1.5]) @ [along, along**2]
        steps = np.stack([np.cos(headings), np.sin(headings)], axis=1) / len(along)
        curve = steps.cumsum(0) * rng.uniform(0.3, 1.5)
        curve += rng.random(2) - curve.mean(0)
        _stroke(cover, curve, width * rng.uniform(0.6, 1.3), rng.uniform(180, 255))
    dark = rng.uniform(10, 85) * np.array([1, rng.uniform(0.6, 1), rng.uniform(0.45, 1)])
    colour = np.array(FAIR_HAIR) if rng.random() < 0.12 else dark
    return _paint(frame, cover, colour, rng.uniform(0.65, 1))


def _ink(frame: Pixels, rng: np.random.Generator) -> Pixels:
    cover = _blank(frame)
    for start in rng.uniform(0, 2 * np.pi, rng.integers(1, 5)):
        angles = start + np.linspace(0, rng.exponential(0.4), 8)
        radii = rng.uniform(0.36, 0.55) + rng.normal(0, 0.008, 8)
        arc = 0.5 + (radii * [np.cos(angles), np.sin(angles)]).T
        _stroke(cover, arc, rng.uniform(0.02, 0.08))
    softness = int(rng.integers(3, 15))
    cover = np.asarray(cv2.blur(cover, (softness, softness)))
    return _paint(frame, cover, rng.normal(rng.choice(INKS), 12), rng.uniform(0.4, 0.9))


def _ruler(frame: Pixels, rng: np.random.Generator) -> Pixels:
    cover, base = _blank(frame), rng.uniform(0.8, 0.98)
    ticks = np.arange(rng.uniform(0, 0.35), rng.uniform(0.65, 1), rng.uniform(0.012, 0.07))
    length, width = rng.uniform(0.015, 0.06), rng.uniform(0.002, 0.007)
    for number, x in enumerate(ticks):
        top = base - length * (1 if number % 5 else 1.7)
        _stroke(cover, np.array([[x, base], [x, top]]), width)
    if rng.random() < 0.5:
        _stroke(cover, np.array([[ticks[0], base], [ticks[-1], base]]), width)
    shade = 240 if rng.random() < 0.15 else rng.uniform(10, 60)
    return _paint(frame, cover, np.full(3, shade), rng.uniform(0.5, 1))


def _ring(frame: Pixels, rng: np.random.Generator) -> Pixels:
    """A round field that leaves up to 60% of the frame black, as real ones do."""
    side, radius = len(frame), rng.uniform(0.38, 0.68)
    # A narrow field still shows the whole lesion, only smaller.
    if (margin := round(side * max(0.52 - radius, 0))) > 0:
        inner = resize(frame, side - 2 * margin, side - 2 * margin)
        frame = np.pad(inner, [(margin, margin), (margin, margin), (0, 0)], "symmetric")
    squash = rng.uniform(1, 1.33) ** np.array([-0.5, 0.5])  # of a 4:3 frame made square
    along = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    across, down = (along - rng.normal(0, 0.015, (2, 1))) / squash[:, None]
    outside = (np.hypot(down[:, None], across) - radius) / np.exp(rng.uniform(-4.6, -2.1))
    cover = (255 * (outside + 0.5).clip(0, 1)).astype(np.uint8)
    return _paint(frame, cover, rng.uniform(0, 12) + rng.uniform(0, 5, 3), 1.0)


def _compress(frame: Pixels, rng: np.random.Generator) -> Pixels:
    """As if it had been shared as a small JPEG."""
    side, stored = len(frame), round(len(frame) * rng.uniform(0.9, 1.4))
    shared = through_jpeg(resize(frame, stored, stored), int(rng.integers(45, 92)))
    return resize(shared, side, side)
