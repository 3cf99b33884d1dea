"""Which cases count, and the measurements on them as plain data."""

from typing import Any

import numpy as np
import pandas as pd

from engine.data.labels import MALIGNANT
from engine.data.splits import related_groups
from engine.errors import InputError
from engine.evaluation import metrics
from engine.evaluation.predictions import Scored
from engine.store import exposure
from engine.store.calibration import Calibration, malignant_probability

# Which exposures each selection keeps. "test" is "unseen" within the dataset's test split.
SELECTIONS = {
    "test": (exposure.UNSEEN,),
    "unseen": (exposure.UNSEEN,),
    "validation": (exposure.VALIDATED, exposure.VALIDATED_LESION),
    "held-out": (exposure.UNSEEN, exposure.SAME_LESION, exposure.VALIDATED_LESION),
    "all": (*exposure.UNTRAINED, exposure.SAME_LESION, exposure.TRAINED),
}
SUBGROUPS = {
    "sex": "Sex",
    "age": "Age",
    "site": "Site",
    "origin": "Source",
    "confirmed_by": "Confirmed by",
    "skin_type": "Skin type",
}
TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_precision": "Macro precision",
    "macro_f1": "Macro F1",
    "macro_auc": "Macro AUC",
    "calibration_error": "Calibration error",
    "set_size": "Prediction set size",
    "malignant_sensitivity": "Malignant: sensitivity",
    "malignant_specificity": "Malignant: specificity",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "specificity": "Specificity",
    "auc": "AUC",
    "set_coverage": "Set coverage",
}
HEADLINE = ("accuracy", "balanced_accuracy", "macro_f1", "macro_auc")
_ROC_POINTS = 120


def figure(values: list[Any], interval: bool = True) -> str:
    """A [value, low, high] triple as text."""
    value, low, high = values
    if value is None:
        return "–"
    # A few cases that all went one way resample to a single value, which is not certainty.
    return f"{value:z.3f}" + f" ({low:z.3f} to {high:z.3f})" * (interval and low < high)


def is_clear(difference: list[Any]) -> bool:
    """Whether a difference's interval leaves out zero."""
    _, low, high = difference
    return low is not None and (low > 0 or high < 0)


def figure_or_noise(difference: list[Any]) -> str:
    return figure(difference) + ("" if is_clear(difference) else ", within noise")


def default_selection(cases: pd.DataFrame) -> str:
    return "test" if ((cases["split"] == "test") & (cases["label"] != "")).any() else "unseen"


def wanted(cases: pd.DataFrame, selection: str) -> pd.Series:
    """The scored cases that a selection measures, whether or not they are predicted yet."""
    if selection not in SELECTIONS:
        raise InputError(f"There is no selection {selection!r}. Choose {', '.join(SELECTIONS)}.")
    keep = (cases["truth"] != "") & cases["exposure"].isin(SELECTIONS[selection])
    return keep & (cases["split"] == "test") if selection == "test" else keep


def measured_cases(cases: pd.DataFrame, selection: str) -> pd.Series:
    return wanted(cases, selection) & cases["known"]


def counts(everything: pd.DataFrame, selection: str) -> dict[str, int]:
    """How many cases were measured, and how many were left out for each reason."""
    cases = everything[everything["split"] == "test"] if selection == "test" else everything
    chosen, labelled = wanted(cases, selection), cases["truth"] != ""
    measured = cases[chosen & cases["known"]]
    trained = cases["exposure"].isin((exposure.TRAINED, exposure.SAME_LESION))
    figures = {
        "images": len(measured),
        "lesions": related_groups(measured, ("lesion",)).nunique() if len(measured) else 0,
        "measured_though_trained_on": (trained & chosen & cases["known"]).sum(),
        "measured_though_out_of_scope": (measured["out_of_scope"] != "").sum(),
        "left_out_trained_on": (labelled & ~chosen & trained).sum(),
        "left_out_other_role": (labelled & ~chosen & ~trained).sum(),
        "left_out_unlabelled": (cases["label"] == "").sum(),
        "left_out_no_such_class": (~labelled & (cases["label"] != "")).sum(),
        "left_out_unreadable": (chosen & ~cases["known"]).sum(),
    }
    return {name: int(count) for name, count in figures.items()}


def describe_counts(figures: dict[str, int]) -> str:
    phrases = {
        "measured_though_trained_on": "measured though the model was trained on their lesions",
        "measured_though_out_of_scope": "measured though flagged out of scope",
        "left_out_trained_on": "left out because the model was trained on their lesions",
        "left_out_other_role": "left out by the selection",
        "left_out_unlabelled": "without a label",
        "left_out_no_such_class": "with a diagnosis that the model has no class for",
        "left_out_unreadable": "unreadable",
    }
    said = [
        f"{figures[name]:,} {phrase}"
        for name, phrase in phrases.items()
        if figures[name] or name == "left_out_trained_on"
    ]
    return f"{figures['images']:,} images measured; {'; '.join(said)}."


def lesion_resamples(cases: pd.DataFrame) -> metrics.Floats:
    return metrics.resamples(related_groups(cases, ("lesion",)).to_numpy())


def roc_curves(
    probabilities: metrics.Floats, truth: metrics.Labels, classes: tuple[str, ...]
) -> dict[str, list[list[float]]]:
    """False and true positive rates of each class that has cases on both sides."""
    from sklearn.metrics import roc_curve

    curves = {}
    for c, code in enumerate(classes):
        if 0 < (truth == c).sum() < len(truth):
            curve = np.array(roc_curve(truth == c, probabilities[:, c])[:2])
            kept = np.unique(np.linspace(0, curve.shape[1] - 1, _ROC_POINTS).round().astype(int))
            curves[code] = curve[:, kept].round(4).tolist()
    return curves


def measure(everything: Scored, selection: str, calibration: Calibration) -> dict[str, Any]:
    """Each figure is [value, low, high], with a 95% interval from resampling lesions."""
    figures = counts(everything.cases, selection)
    if not figures["images"]:
        raise InputError(f"Nothing to measure: {describe_counts(figures)}")
    scored = everything.only(measured_cases(everything.cases, selection))
    probabilities, truth, weights = (
        scored.probabilities,
        scored.truth,
        lesion_resamples(scored.cases),
    )
    by_class = metrics.per_class(probabilities, truth, weights)
    sets = calibration.prediction_sets(probabilities)

    def share(hit: np.ndarray, among: np.ndarray) -> list[float | None]:
        return metrics.interval(metrics.ratio(weights @ (hit * among), weights @ among))

    classes = {}
    for c, code in enumerate(scored.classes):
        classes[code] = {name: metrics.interval(v[:, c]) for name, v in by_class.items()}
        if calibration.set_thresholds:
            classes[code]["set_coverage"] = share(sets[:, c], truth == c)

    summary = metrics.overall(probabilities, truth, weights)
    overall = {name: metrics.interval(values) for name, values in summary.items()}
    if calibration.set_thresholds:
        overall["set_size"] = share(sets.sum(1), truth >= 0)
    if calibration.malignant_threshold is not None:
        malignant = scored.cases["truth"].isin(MALIGNANT).to_numpy()
        score = malignant_probability(probabilities, scored.classes)
        flagged = score >= calibration.malignant_threshold
        overall["malignant_sensitivity"] = share(flagged, malignant)
        overall["malignant_specificity"] = share(~flagged, ~malignant)
    return {
        "selection": selection,
        "counts": figures,
        "overall": overall,
        "per_class": classes,
        "confusion": metrics.confusion(probabilities, truth, weights[:1])[0].astype(int).tolist(),
        "roc": roc_curves(probabilities, truth, scored.classes),
        "reliability": metrics.reliability(probabilities, truth, weights[:1])[:, 0]
        .round(3)
        .tolist(),
    }


def subgroups(scored: Scored, column: str) -> dict[str, dict[str, Any]]:
    """For each value of a column of SUBGROUPS: its count and its overall figures."""
    values = scored.cases[column]
    if column == "age":
        bands = [0, 30, 45, 60, 75, 200], ["0–29", "30–44", "45–59", "60–74", "75 and over"]
        ages = pd.to_numeric(values, errors="coerce")
        values = pd.cut(ages, bands[0], labels=bands[1], right=False).astype("str").fillna("")
    found = {}
    for value in sorted(values.unique(), key=lambda value: (value == "", value)):
        part = scored.only(values == value)
        figures = metrics.overall(part.probabilities, part.truth, lesion_resamples(part.cases))
        found[value or "not given"] = {"images": len(part.cases)} | {
            name: metrics.interval(figure) for name, figure in figures.items()
        }
    return found


def paired_difference(first: Scored, second: Scored) -> dict[str, list[float | None]]:
    """First minus second on the very same cases, resampled together."""
    assert first.cases.index.equals(second.cases.index)
    weights = lesion_resamples(first.cases)
    a, b = (metrics.overall(s.probabilities, s.truth, weights) for s in (first, second))
    return {name: metrics.interval(a[name] - b[name]) for name in a}
