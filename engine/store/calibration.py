"""From logits to probabilities, prediction sets and a malignant-or-benign flag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.labels import MALIGNANT

Floats = NDArray[np.floating]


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
        """Classes that usually hold the true one. The likeliest is always among them."""
        likeliest = probabilities == probabilities.max(-1, keepdims=True)
        return likeliest | (probabilities >= np.asarray(self.set_thresholds or 0.0))
