"""Classification metrics. Each takes rows of case weights, so a whole bootstrap is one call."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Labels = NDArray[np.int64]
RESAMPLES = 400
CONFIDENCE_BINS = 10


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def resamples(groups: Labels) -> Floats:
    """(1 + RESAMPLES, cases): the cases as they are, then whole lesions drawn with replacement."""
    groups = np.unique(groups, return_inverse=True)[1]
    count = groups.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), draws]).astype(np.float32)[:, groups]


def interval(values: Floats, digits: int = 5) -> list[float | None]:
    """The value on the real cases, then the 95% interval over the resamples."""
    known = values[1:][~np.isnan(values[1:])]
    if np.isnan(values[0]) or not len(known):
        return [None, None, None]
    return [
        round(float(value), digits) for value in (values[0], *np.quantile(known, [0.025, 0.975]))
    ]


def confusion(probabilities: Floats, truth: Labels, weights: Floats) -> Floats:
    """(resample, true class, predicted class)."""
    classes = probabilities.shape[1]
    pairs = np.eye(classes * classes, dtype=np.float32)[truth * classes + probabilities.argmax(1)]
    return (weights @ pairs).reshape(-1, classes, classes).astype(np.float64)


def area_under_roc(scores: Floats, positive: NDArray[np.bool_], weights: Floats) -> Floats:
    """The chance that a positive outscores a negative; a tie counts half."""
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    sorted_weights = weights[:, order]
    positives = np.add.reduceat(sorted_weights * positive[order], starts, axis=1).astype(float)
    negatives = np.add.reduceat(sorted_weights, starts, axis=1) - positives
    wins = (positives * (negatives.cumsum(1) - negatives / 2)).sum(1)
    return ratio(wins, positives.sum(1) * negatives.sum(1))


def per_class(probabilities: Floats, truth: Labels, weights: Floats) -> dict[str, Floats]:
    """Each (resample, class), one against the rest."""
    table = confusion(probabilities, truth, weights)
    hits, actual, called = table.diagonal(axis1=1, axis2=2), table.sum(2), table.sum(1)
    others = actual.sum(1, keepdims=True) - actual
    areas = [area_under_roc(p, truth == c, weights) for c, p in enumerate(probabilities.T)]
    return {
        "precision": ratio(hits, called),
        "recall": ratio(hits, actual),
        "f1": ratio(2 * hits, actual + called),
        "specificity": ratio(others - (called - hits), others),
        "auc": np.column_stack(areas),
    }


def reliability(probabilities: Floats, truth: Labels, weights: Floats) -> Floats:
    """(3, resample, bin): the cases, their summed confidence, and how many were right."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == truth
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    member = np.eye(CONFIDENCE_BINS)[bins]
    return np.stack([weights @ (member * by[:, None]) for by in (right | True, confidence, right)])


def overall(
    probabilities: Floats, truth: Labels, weights: Floats | None = None
) -> dict[str, Floats]:
    """Each (resample,). Macro means run over the classes that have cases."""
    weights = np.ones((1, len(truth))) if weights is None else weights
    classes = per_class(probabilities, truth, weights)
    present = ~np.isnan(classes["recall"])
    count, confidence, right = reliability(probabilities, truth, weights)

    def macro(name: str) -> Floats:
        return (np.nan_to_num(classes[name]) * present).sum(1) / present.sum(1)

    return {
        "accuracy": right.sum(1) / count.sum(1),
        "balanced_accuracy": macro("recall"),
        "macro_precision": macro("precision"),
        "macro_f1": macro("f1"),
        "macro_auc": np.where(present.sum(1) > 1, macro("auc"), np.nan),
        "calibration_error": np.abs(confidence - right).sum(1) / count.sum(1),
    }
