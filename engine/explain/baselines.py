"""Maps that know nothing of the model. An explanation has to beat them."""

import cv2
import numpy as np

from engine.evaluation.exposure import fingerprint
from engine.explain.heatmap import Floats, Target, pixel_centres
from engine.explain.subject import Subject
from engine.models.spec import GRID


def sobel(subject: Subject, target: Target) -> Floats:
    pixels = subject.model.card.preprocessing.fit_input(subject.frame)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    return np.hypot(across, down, dtype=np.float32)


def centre(subject: Subject, target: Target) -> Floats:
    offsets = pixel_centres(subject.model.card.preprocessing.input_size) - 0.5
    profile = np.exp(-(offsets**2) / (2 * 0.25**2))
    return np.outer(profile, profile).astype(np.float32)


def random(subject: Subject, target: Target) -> Floats:
    """One draw for each window, seeded by the image."""
    rng = np.random.default_rng(int(fingerprint(subject.frame), 16))
    return rng.random((GRID, GRID), np.float32)
