"""Things that are no part of a lesion, drawn onto a photograph."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels

SIDE = 900  # drawn large and then reduced, for soft edges
Cover = NDArray[np.uint8]


def _stroke(cover: Cover, points: NDArray[np.floating], width: int) -> None:
    """`points` is (point, 2) in shares of the side."""
    cv2.polylines(cover, [(points * SIDE).astype(np.int32)], False, (255,), width, cv2.LINE_AA)


def _ruler(cover: Cover, rng: np.random.Generator) -> None:
    for i, x in enumerate(np.arange(0.15, 0.85, 0.022)):
        _stroke(cover, np.array([[x, 0.96], [x, 0.91 if i % 5 else 0.87]]), 4)
    cover[:] = np.rot90(cover, int(rng.integers(4))).copy()


def _ink(cover: Cover, rng: np.random.Generator) -> None:
    for start in rng.uniform(0, 2 * np.pi) + np.array([0, 2.1, 4.2]):
        angles = start + np.linspace(0, rng.uniform(0.1, 0.4), 6)
        radii = 0.44 + rng.normal(0, 0.006, 6)
        _stroke(cover, 0.5 + (radii * [np.cos(angles), np.sin(angles)]).T, 48)
    cover[:] = cv2.GaussianBlur(cover, (0, 0), 6)


def _hair(cover: Cover, rng: np.random.Generator) -> None:
    along = np.linspace(0, 1, 40)[:, None]
    for start, bend, end in rng.uniform(-0.2, 1.2, (8, 3, 2)):
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        _stroke(cover, curve, int(rng.integers(3, 6)))


def _dark_corners(cover: Cover, rng: np.random.Generator) -> None:
    cover[:] = 255
    cv2.circle(cover, (SIDE // 2, SIDE // 2), int(SIDE * rng.uniform(0.54, 0.6)), (0,), -1)
    cover[:] = cv2.blur(cover, (31, 31))


_Painter = Callable[[Cover, np.random.Generator], None]
# Name: painter, colour, opacity, and whether it may lie over the lesion.
ARTEFACTS: dict[str, tuple[_Painter, tuple[int, int, int], float, bool]] = {
    "Ruler": (_ruler, (25, 22, 25), 0.85, False),
    "Ink": (_ink, (88, 48, 150), 0.75, False),
    "Hair": (_hair, (48, 32, 24), 0.85, True),
    "Dark corners": (_dark_corners, (6, 5, 6), 1.0, False),
}


def with_artefact(
    photo: Pixels, lesion: NDArray[np.bool_], name: str, rng: np.random.Generator
) -> Pixels:
    paint, colour, opacity, over_lesion = ARTEFACTS[name]
    cover, size = np.zeros((SIDE, SIDE), np.uint8), (photo.shape[1], photo.shape[0])
    paint(cover, rng)
    alpha = cv2.resize(cover, size, interpolation=cv2.INTER_AREA) * np.float32(opacity / 255)
    if not over_lesion:
        alpha *= cv2.resize(lesion.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) == 0
    return (photo + alpha[..., None] * (np.array(colour) - photo)).round().astype(np.uint8)
