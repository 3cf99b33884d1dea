"""Masking curves: a model's answer as the windows that a guide ranks highest are hidden."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.drawing import notebook, words
from engine.errors import InputError
from engine.explain import methods
from engine.explain.subject import Subject
from engine.masking.windows import Mask, Window, mask_of, pick, window_scores


@dataclass(frozen=True)
class Protocol:
    patches: int = 20
    fill: str = "mean"
    overlap: bool = True
    keep: bool = False  # keep only the chosen windows, instead of removing them

    def mask(self, windows: Sequence[Window]) -> Mask:
        return mask_of(windows) ^ self.keep


@dataclass(frozen=True)
class Curve(notebook.Displayed):
    """Index k is the image with the first k windows chosen."""

    windows: list[Window]
    area: NDArray[np.float64]  # the share of the frame that those windows really cover
    probability: NDArray[np.float64]  # of the class that the judge gave the unedited image
    unchanged: NDArray[np.float64]  # 1 where that class is still the likeliest
    guide: str = ""  # the title of the map that chose the windows
    measure: str = ""  # whose probability it is, and of which class
    keep: bool = False
    flag: str = ""  # if the image is out of scope, or unfamiliar to the judge

    def outputs(self) -> list[notebook.Output]:
        from engine.drawing import charts

        chart = charts.masking({self.guide: self}, self.measure, self.keep, self.flag)
        return [notebook.chart(chart)]


def masking_curve(judge: Subject, guide: Subject, method: str, protocol: Protocol) -> Curve:
    """The guide explains the judge's class, so that every guide answers the same question."""
    from engine.masking.session import MaskingSession

    if protocol.patches < 0:
        raise InputError("The number of patches cannot be negative.")
    followed, card = judge.prediction.predicted, judge.model.card
    target = guide.model.target(guide, card.classes[followed])
    chosen = methods.get_method(method, guide.model.card)
    if chosen.on_grid:
        heatmap = methods.heatmap(guide, chosen, target, coarse=True)
    else:
        heatmap = methods.display_map(guide, chosen, target)
    windows = pick(window_scores(heatmap), protocol.patches, protocol.overlap)
    masks = [protocol.mask(windows[:k]) for k in range(len(windows) + 1)]
    logits = MaskingSession(judge, protocol.fill).along(masks)
    return Curve(
        windows,
        np.array([(mask ^ protocol.keep).mean() for mask in masks]),
        card.calibration.probabilities(logits)[:, followed],
        (logits.argmax(1) == followed).astype(float),
        guide=words.map_title(guide.model.title, chosen),
        measure=f"{judge.model.title}: {words.clinical_name(card.classes[followed])}",
        keep=protocol.keep,
        flag=words.scope_flag(judge.prediction.out_of_scope, judge.prediction.unfamiliar),
    )


def mean_curve(curves: Sequence[Curve]) -> Curve:
    """Over cases, as far as every case's curve goes. `unchanged` becomes a share."""
    length = min(len(curve.area) for curve in curves)
    fields = ("area", "probability", "unchanged")
    return Curve([], *(np.mean([getattr(c, f)[:length] for c in curves], axis=0) for f in fields))
