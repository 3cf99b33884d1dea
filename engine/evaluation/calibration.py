"""Fitting a temperature, prediction sets and a threshold for malignancy on validation lesions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from engine.data.labels import MALIGNANT
from engine.store.calibration import Calibration, Floats, malignant_probability, softmax

COVERAGE = 0.90
SENSITIVITY = 0.95


def fit_calibration(
    logits: Floats,
    truth: NDArray[np.int64],
    classes: Sequence[str],
    sources: Sequence[NDArray[np.intp]] = (),
) -> Calibration:
    """Give one image a lesion. `sources` has each source's rows; the bounds hold for the worst."""
    rows = np.arange(len(truth))

    def loss(log_temperature: float) -> float:
        right = softmax(logits / np.exp(log_temperature))[rows, truth]
        return float(-np.log(right + 1e-12).sum())

    temperature = float(np.exp(minimize_scalar(loss, bounds=(-1.5, 2.5), method="bounded").x))
    probabilities = softmax(logits / temperature)

    def worst_floor(scores: Floats, among: NDArray[np.bool_], share: float) -> float:
        floors = (_floor(scores[inside[among[inside]]], share) for inside in (rows, *sources))
        # A source with too few cases for a bound of its own counts only among all the rest.
        return min((floor for floor in floors if floor is not None), default=0.0)

    thresholds = [
        worst_floor(probabilities[:, c], truth == c, COVERAGE) for c in range(len(classes))
    ]
    malignant = np.array([code in MALIGNANT for code in classes])[truth]
    if not malignant.any():
        return Calibration(temperature, thresholds)
    scores = malignant_probability(probabilities, classes)
    return Calibration(temperature, thresholds, worst_floor(scores, malignant, SENSITIVITY))


def _floor(scores: Floats, share: float) -> float | None:
    """The split-conformal bound that a new score reaches with probability `share` or more."""
    rank = int((1 - share) * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[rank - 1]) if rank else None
