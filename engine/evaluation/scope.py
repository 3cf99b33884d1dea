"""Whether an image is like the ones that a model was trained on."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels

Floats = NDArray[np.floating]
COMPONENTS = 64
VALIDATION_QUANTILE = 0.99
UNFAMILIAR = "it is unlike the images that the model was trained on"


def plain_flaw(frame: Pixels) -> str:
    """Why no model should be asked about this image, or "" if there is no such reason."""
    small = cv2.resize(frame, (56, 56), interpolation=cv2.INTER_AREA)
    if cv2.meanStdDev(small)[1].max() < 1.5:
        return "it is blank"
    colourfulness = np.ptp(small, axis=2)
    return "it is greyscale" if np.quantile(colourfulness, 0.95) < 3 else ""


def _direction(features: Floats) -> Floats:
    """The features' length swings with contrast and dark corners, and would drown the rest."""
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-12)


@dataclass(frozen=True)
class Familiarity:
    """A Gaussian over pooled features' direction: main axes in full, the rest as one variance."""

    centre: Floats  # (width,)
    axes: Floats  # (components, width)
    variances: Floats  # (components + 1,), the last for all that the axes leave over
    limit: Floats  # (1,)

    def embed(self, features: Floats) -> Floats:
        return (_direction(features) - self.centre) @ self.axes.T

    def novelty(self, features: Floats) -> Floats:
        """Mahalanobis distance, scaled so that anything above 1 is out of scope."""
        along = self.embed(features) ** 2
        rest = (((_direction(features) - self.centre) ** 2).sum(1) - along.sum(1)).clip(0)
        return np.sqrt((np.column_stack([along, rest]) / self.variances).sum(1)) / self.limit


def fit_familiarity(training: Floats, validation: Floats) -> Familiarity:
    training = _direction(training)
    centre = training.mean(0)
    _, singular, axes = np.linalg.svd(training - centre, full_matrices=False)
    kept = max(min(COMPONENTS, len(singular) // 3), 1)
    variances = singular**2 / len(training) + 1e-12
    # The remainder counts for as much as all the main axes together.
    variances = np.append(variances[:kept], variances[kept:].sum() / kept + 1e-12)
    unscaled = Familiarity(centre, axes[:kept], variances, np.ones(1))
    limit = np.quantile(unscaled.novelty(validation), [VALIDATION_QUANTILE], method="higher")
    return Familiarity(centre, axes[:kept], variances, limit)
