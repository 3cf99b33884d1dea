"""Deletion and insertion: the paper's 20 patches, and the same windows at equal area."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from engine.explain.subject import Subject
from engine.fidelity.fills import FILLS
from engine.fidelity.session import MaskingSession
from engine.fidelity.study.cast import RANDOM, RIVAL_CAM, Cast, Guide, Role, Viewing
from engine.fidelity.study.sample import Measured, Sample, Summary, intervals, per_case
from engine.fidelity.study.scorecard import ALL_FILLS
from engine.fidelity.windows import Mask, mask_of, masks_by_area, pick

JUDGES: tuple[Role, ...] = ("model", "judge")
PATCHES, PATCH_FILL = 20, "mean"
AREAS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
# Whether a good map makes the area under the curve small or large.
DIRECTIONS = {"deletion": -1, "insertion": 1}
Row = dict[str, Any]


def patch_guides(cast: Cast) -> list[Guide]:
    names = dict.fromkeys((cast.lead.name, "overall", "cti", "ei", RIVAL_CAM, RANDOM))
    return [cast.guides[name] for name in names if name in cast.guides]


def verdicts(subject: Subject, fill: str, masks: list[Mask]) -> NDArray[np.float32]:
    """(mask, 2): the likeliest class, and the probability of the unmasked image's class."""
    followed, session = subject.prediction.predicted, MaskingSession(subject, fill)
    # A study makes half a million of these passes with each judge.
    with torch.autocast("cuda", torch.bfloat16, enabled=subject.tensor.is_cuda):
        logits = session.along(masks)
    probability = subject.model.card.calibration.probabilities(logits)[:, followed]
    return np.stack([logits.argmax(1), probability], axis=1).astype(np.float32)


def measure(cast: Cast, viewing: Viewing) -> Measured:
    """Every guide explains the judge's own class, so that all answer one question."""
    found: Measured = {}
    for role in JUDGES:
        subject, target = viewing.subjects[role], viewing.predicted(role)
        picked = [pick(viewing.scores(g, target), PATCHES, True) for g in patch_guides(cast)]
        masks = [mask_of(windows[:k]) for windows in picked for k in range(PATCHES + 1)]
        found[f"{role}.patches"] = verdicts(subject, PATCH_FILL, masks).reshape(len(picked), -1, 2)
        found[f"{role}.covered"] = np.reshape([m.mean() for m in masks], (len(picked), -1))

        chosen = [
            masks_by_area(viewing.scores(g, target), AREAS[1:-1]) for g in cast.guides.values()
        ]
        masks = [mask_of([]), ~mask_of([])]
        masks += [mask ^ keep for series in chosen for keep in (False, True) for mask in series]
        answers = np.stack([verdicts(subject, fill, masks) for fill in FILLS])
        curves = np.empty((len(FILLS), len(chosen), 2, len(AREAS), 2), np.float32)
        curves[..., 1:-1, :] = answers[:, 2:].reshape(len(FILLS), len(chosen), 2, -1, 2)
        # All curves share their ends: deletion runs from whole to blank, and insertion back.
        curves[..., 0, :], curves[..., -1, :] = answers[:, None, :2], answers[:, None, 1::-1]
        found[f"{role}.areas"] = curves
    return found


def _means(sample: Sample, answers: NDArray[np.float32]) -> dict[str, NDArray[Any]]:
    return {"probability": sample.mean(answers[..., 1])} | sample.accuracies(answers[..., 0])


def _margins(under: NDArray[Any], cast: Cast, direction: str) -> NDArray[Any]:
    """Areas under curves as (..., guide), to how much better each is than the random guide's."""
    return DIRECTIONS[direction] * (under - under[..., [list(cast.guides).index(RANDOM)]])


def _patch_rows(cast: Cast, sample: Sample, measured: Measured, role: Role) -> Iterator[Row]:
    means, covered = (
        _means(sample, measured[f"{role}.patches"]),
        measured[f"{role}.covered"].mean(0),
    )
    for g, guide in enumerate(patch_guides(cast)):
        curves = {name: intervals(values[:, g]) for name, values in means.items()}
        area = covered[g].round(4).tolist()
        yield {"judge": role, "guide": guide.name, "covered": area, "curves": curves}


def _area_rows(cast: Cast, means: dict[str, NDArray[Any]], direction: str) -> Iterator[Row]:
    """`means` are each (resample, fill, guide, area)."""
    for fill in (ALL_FILLS, *FILLS):
        kept = [fill in (ALL_FILLS, name) for name in FILLS]
        curves = {name: values[:, kept].mean(1) for name, values in means.items()}
        under = {name: np.trapezoid(curve, AREAS) for name, curve in curves.items()}
        margin = {name: _margins(values, cast, direction) for name, values in under.items()}
        parts = {"curves": curves, "under": under, "margin": margin}
        for g, guide in enumerate(cast.guides):
            yield {"direction": direction, "fill": fill, "guide": guide} | {
                part: {name: intervals(values[:, g]) for name, values in figures.items()}
                for part, figures in parts.items()
            }


def summarise(cast: Cast, sample: Sample, measured: Measured) -> Summary:
    areas, lead_minus, by_case = [], {}, {}
    for role, (d, direction) in product(JUDGES, enumerate(DIRECTIONS)):
        column = f"{direction}-{role}"
        answers = measured[f"{role}.areas"][:, :, :, d]  # (case, fill, guide, area, 2)
        rows = _area_rows(cast, _means(sample, answers), direction)
        areas += [{"judge": role} | row for row in rows]
        under = np.trapezoid(answers[..., 1].mean(1), AREAS)
        margins = dict(zip(cast.guides, _margins(under, cast, direction).T, strict=True))
        for guide, values in margins.items():
            by_case[column, guide] = per_case(sample, values)
        rivals = margins | {"twice-cam": 2 * margins[RIVAL_CAM]}
        lead_minus[column] = {
            name: intervals(sample.mean(margins[cast.lead.name] - values))
            for name, values in rivals.items()
        }
    patches = [row for role in JUDGES for row in _patch_rows(cast, sample, measured, role)]
    figures = {"patches": patches, "shares": AREAS, "areas": areas, "lead_minus": lead_minus}
    return Summary(figures, by_case)
