"""Learning what a model's training images look like to it."""

import numpy as np

from engine.store.familiarity import COMPONENTS, Familiarity, Floats, direction

VALIDATION_QUANTILE = 0.99


def fit_familiarity(training: Floats, validation: Floats) -> Familiarity:
    training = direction(training)
    centre = training.mean(0)
    _, singular, axes = np.linalg.svd(training - centre, full_matrices=False)
    kept = max(min(COMPONENTS, len(singular) // 3), 1)
    variances = singular**2 / len(training) + 1e-12
    # The remainder counts for as much as all the main axes together.
    variances = np.append(variances[:kept], variances[kept:].sum() / kept + 1e-12)
    unscaled = Familiarity(centre, axes[:kept], variances, np.ones(1))
    limit = np.quantile(unscaled.novelty(validation), [VALIDATION_QUANTILE], method="higher")
    return Familiarity(centre, axes[:kept], variances, limit)
