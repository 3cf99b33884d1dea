"""From logits to probabilities, prediction sets and a malignant-or-benign flag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.labels import MALIGNANT

Floats = NDArray[np.floating]
COVERAGE = 0.90
SENSITIVITY = 0.95


def softmax(logits: Floats) -> NDArray[np.float64]:
    from scipy import special  # slow to import, and many commands never need it

    return special.softmax(logits.astype(np.float64), axis=-1)


def malignant_probability(probabilities: Floats, classes: Sequence[str]) -> Floats:
    return probabilities[..., [code in MALIGNANT for code in classes]].sum(-1)


@dataclass(frozen=True)
class Calibration:
    """Fitted on validation lesions. The defaults are those of a model that never was."""

    temperature: float = 1.0
    set_thresholds: Sequence[float] | None = None  # one a class
    malignant_threshold: float | None = None

    def probabilities(self, logits: Floats) -> NDArray[np.float64]:
        return softmax(logits / self.temperature)

    def prediction_sets(self, probabilities: Floats) -> NDArray[np.bool_]:
        """Classes that hold the true one with COVERAGE. The likeliest is always among them."""
        likeliest = probabilities == probabilities.max(-1, keepdims=True)
        return likeliest | (probabilities >= np.asarray(self.set_thresholds or 0.0))


def fit_calibration(
    logits: Floats,
    truth: NDArray[np.int64],
    classes: Sequence[str],
    sources: Sequence[NDArray[np.intp]] = (),
) -> Calibration:
    """Give one image a lesion. `sources` has each source's rows; the bounds hold for the worst."""
    from scipy.optimize import minimize_scalar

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
