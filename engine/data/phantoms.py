"""Generated pictures that resemble dermoscopy. They are synthetic, and have no diagnosis."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.images import encode
from engine.data.preprocessing import Pixels
from engine.files import write_bytes

REVISION = 1
SYNTHETIC = "synthetic"  # in a sheet's `source` column, this marks an image as a phantom
# Style: lesion colour, radius as a share of the height, irregularity, pigment network, blotches.
STYLES = {
    "even-brown": ((150, 96, 70), 0.26, 0.04, 0.55, 0.15),
    "ragged-dark": ((112, 72, 62), 0.36, 0.16, 0.6, 1.0),
    "pink-vessels": ((214, 142, 150), 0.27, 0.09, 0.0, 0.2),
    "red-lacunae": ((158, 52, 88), 0.2, 0.08, 0.0, 0.45),
    "waxy-tan": ((168, 126, 104), 0.35, 0.08, 0.1, 0.45),
    "pale-centre": ((178, 128, 108), 0.24, 0.05, 0.45, 0.1),
}


def phantom(
    style: str, seed: int, width: int = 600, height: int = 450
) -> tuple[Pixels, NDArray[np.bool_]]:
    """A picture and the mask of its lesion."""
    colour, radius, irregularity, network, blotches = STYLES[style]
    rng = np.random.default_rng([list(STYLES).index(style), seed])

    def noise(cells: int) -> NDArray[np.float32]:
        coarse = rng.standard_normal((cells, cells * width // height), np.float32)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))

    def paint(paint_colour: tuple[int, int, int], cover: NDArray[np.floating]) -> None:
        canvas[:] += cover.clip(0, 1)[..., None] * (np.array(paint_colour, np.float32) - canvas)

    rows, columns = np.mgrid[:height, :width].astype(np.float32)
    y = (rows - height * rng.uniform(0.45, 0.55)) / height
    x = (columns - width * rng.uniform(0.44, 0.56)) / height
    distance = np.hypot(x / rng.uniform(1, 1.25), y) / radius
    distance += irregularity * (noise(5) + 0.5 * noise(12)) + 0.02 * noise(45)
    inside = ((1.08 - distance) * 4).clip(0, 1)

    canvas = np.full((height, width, 3), (226, 176, 168), np.float32)
    canvas += rng.normal(0, 5, 3) + noise(9)[..., None] * np.array([2, 4, 4])
    paint(colour, inside * (0.88 + 0.07 * noise(22)))
    paint((78, 46, 36), inside * network * np.exp(-7 * noise(62) ** 2) * 0.7)
    paint((48, 40, 54), inside * blotches * (noise(8) + 0.3 * noise(30) - 0.35))
    if style == "pink-vessels":
        paint((182, 52, 74), inside * np.exp(-110 * noise(11) ** 2) * 0.75)
    if style == "red-lacunae":
        paint((214, 156, 182), inside * np.exp(-6 * noise(24) ** 2) * 0.55)
    if style == "waxy-tan":
        paint((240, 226, 200), inside * (noise(48) - 1.9) * 2)
    if style == "pale-centre":
        paint((236, 206, 202), (0.62 - distance + 0.07 * noise(28)) * 3)
    canvas += (1.6 * noise(70) + 1.6 * noise(200))[..., None]
    canvas *= (1 - 0.14 * (x * x + y * y))[..., None]
    return canvas.clip(0, 255).astype(np.uint8), distance < 1


def write_showcase(folder: Path) -> None:
    """One phantom of each style with its mask, unless they are there already."""
    if not (folder / "phantoms.csv").exists():
        rows = "".join(f"synthetic-{style},{SYNTHETIC}\n" for style in STYLES)
        write_bytes(folder / "phantoms.csv", f"image,source\n{rows}".encode())
    for style in STYLES:
        path = folder / f"synthetic-{style}.jpg"
        if not path.exists():
            pixels, mask = phantom(style, seed=0)
            outline = encode(mask.astype(np.uint8) * np.uint8(255))
            write_bytes(folder / f"{path.stem}_segmentation.png", outline)
            write_bytes(path, encode(pixels, "JPEG", quality=95))
