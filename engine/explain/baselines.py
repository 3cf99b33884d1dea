"""Maps that know nothing of the model. An explanation has to beat them."""

import cv2
import numpy as np

from engine.explain.heatmap import Floats, Target, pixel_centres
from engine.explain.method import Method
from engine.explain.subject import Subject
from engine.networks.spec import GRID
from engine.store.exposure import fingerprint


def sobel(subject: Subject, target: Target) -> Floats:
    pixels = subject.model.card.preprocessing.fit_input(subject.frame)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    return np.hypot(across, down, dtype=np.float32)


def centre(subject: Subject, target: Target) -> Floats:
    offsets = pixel_centres(subject.model.card.geometry.input) - 0.5
    profile = np.exp(-(offsets**2) / (2 * 0.25**2))
    return np.outer(profile, profile).astype(np.float32)


def random(subject: Subject, target: Target) -> Floats:
    """One draw for each window, seeded by the image."""
    rng = np.random.default_rng(int(fingerprint(subject.frame), 16))
    return rng.random((GRID, GRID), np.float32)


METHODS = (
    Method(
        name="sobel",
        title="Edges (baseline)",
        signed=False,
        unit="edge strength",
        reading="The photograph's own edges; no model is involved.",
        compute=sobel,
        floor=1.0,
    ),
    Method(
        name="centre",
        title="Centre (baseline)",
        signed=False,
        unit="closeness",
        reading="Nearness to the middle; no model is involved.",
        compute=centre,
    ),
    Method(
        name="random",
        title="Random (baseline)",
        signed=False,
        unit="chance",
        reading="Random numbers; no model is involved.",
        compute=random,
        on_grid=random,
    ),
)
