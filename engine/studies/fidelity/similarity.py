"""How alike two maps are."""

import numpy as np
from scipy.stats import rankdata

from engine.explain.heatmap import Floats


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's. A flat map is like no other."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def rank_correlation(first: Floats, second: Floats) -> float:
    return correlation(rankdata(first), rankdata(second))
