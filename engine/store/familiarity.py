"""Whether an image is like the ones that a model was trained on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
COMPONENTS = 64


def direction(features: Floats) -> Floats:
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
        return (direction(features) - self.centre) @ self.axes.T

    def novelty(self, features: Floats) -> Floats:
        """Mahalanobis distance, scaled so that anything above 1 is unfamiliar."""
        along = self.embed(features) ** 2
        rest = (((direction(features) - self.centre) ** 2).sum(1) - along.sum(1)).clip(0)
        return np.sqrt((np.column_stack([along, rest]) / self.variances).sum(1)) / self.limit
