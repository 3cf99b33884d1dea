"""Deletion and insertion: the paper's 20 patches, and the same windows at equal area."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.evaluation.report import is_clear
from engine.explain.subject import Subject
from engine.masking.fills import FILLS
from engine.masking.windows import Mask, mask_of, masks_by_area, pick
from engine.studies.fidelity.cast import RANDOM, RIVAL_CAM, Cast, Guide, Role, Viewing
from engine.studies.fidelity.definition import Column, Figures, Results, StudyTest, Triple, title_of
from engine.studies.fidelity.runner import Numbered, Study
from engine.studies.fidelity.sample import Measured, Sample, Summary, intervals, per_case

ALL_FILLS = "all"  # their mean
PATCH_FILL = "mean"
# Whether a good map makes the area under the curve small or large.
DIRECTIONS = {"deletion": -1, "insertion": 1}
Row = dict[str, Any]


@dataclass(frozen=True)
class Design:
    patches: tuple[int, ...]  # from 0
    areas: tuple[float, ...]  # from 0 to 1
    fills: tuple[str, ...]
    by_patches: tuple[str, ...]  # guides besides the leading one
    by_area: tuple[str, ...] | None  # the same; None is all


FULL = Design(
    tuple(range(21)),
    (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0),
    tuple(FILLS),
    ("overall", "cti", "ei", RIVAL_CAM, RANDOM),
    None,
)
QUICK = Design(
    (0, 5, 10, 15, 20),
    (0.0, 0.1, 0.2, 0.4, 0.7, 1.0),
    ("mean",),
    (RIVAL_CAM, RANDOM),
    (RIVAL_CAM, "centre", RANDOM),
)


def _guides(cast: Cast, names: tuple[str, ...] | None) -> list[Guide]:
    return [g for g in cast.guides.values() if names is None or g.name in (cast.lead.name, *names)]


def _verdicts(subject: Subject, fill: str, masks: list[Mask]) -> NDArray[np.float32]:
    """(mask, 2): the likeliest class, and the probability of the unmasked image's class."""
    import torch

    from engine.devices import has_fast_bfloat16
    from engine.masking.session import MaskingSession

    # Several methods rank the windows alike, so each distinct mask is judged once.
    keys = [np.packbits(mask).tobytes() for mask in masks]
    distinct = {key: mask for key, mask in zip(keys, masks, strict=True) if mask.any()}
    device = subject.tensor.device
    # A study makes some 300,000 of these passes with each judge.
    with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
        answered = MaskingSession(subject, fill).along([*distinct.values()])
    by_key = dict(zip(distinct, answered, strict=True))
    logits = np.stack([by_key.get(key, subject.prediction.logits) for key in keys])
    probabilities = subject.model.card.calibration.probabilities(logits)
    answers = logits.argmax(1), probabilities[:, subject.prediction.predicted]
    return np.stack(answers, axis=1).astype(np.float32)


def measure(cast: Cast, viewing: Viewing, design: Design) -> Measured:
    """Every guide explains the judge's own class, so that all answer one question."""
    found: Measured = {}
    for role in cast.judges:
        subject = viewing.subjects[role]
        guides = _guides(cast, design.by_patches)
        scores = [viewing.scores(guide, viewing.target_for(guide, role)) for guide in guides]
        masks = [mask_of(pick(each, k, overlap=True)) for each in scores for k in design.patches]
        found[f"{role}.patches"] = _verdicts(subject, PATCH_FILL, masks).reshape(len(scores), -1, 2)
        found[f"{role}.covered"] = np.reshape([m.mean() for m in masks], (len(scores), -1))

        guides = _guides(cast, design.by_area)
        scores = [viewing.scores(guide, viewing.target_for(guide, role)) for guide in guides]
        chosen = [masks_by_area(each, design.areas[1:-1]) for each in scores]
        masks = [mask_of([]), ~mask_of([])]
        masks += [mask ^ keep for series in chosen for keep in (False, True) for mask in series]
        answers = np.stack([_verdicts(subject, fill, masks) for fill in design.fills])
        curves = np.empty((len(answers), len(chosen), 2, len(design.areas), 2), np.float32)
        curves[..., 1:-1, :] = answers[:, 2:].reshape(len(answers), len(chosen), 2, -1, 2)
        # All curves share their ends: deletion runs from whole to blank, and insertion back.
        curves[..., 0, :], curves[..., -1, :] = answers[:, None, :2], answers[:, None, 1::-1]
        found[f"{role}.areas"] = curves
    return found


def _means(sample: Sample, answers: NDArray[np.float32]) -> dict[str, NDArray[Any]]:
    return {"probability": sample.mean(answers[..., 1])} | sample.accuracies(answers[..., 0])


def _margins(under: NDArray[Any], names: list[str], direction: str) -> NDArray[Any]:
    """Areas under curves as (..., guide), to how much better each is than the random guide's."""
    return DIRECTIONS[direction] * (under - under[..., [names.index(RANDOM)]])


def _patch_rows(
    guides: list[Guide], samples: dict[Role, Sample], measured: Measured
) -> Iterator[Row]:
    for role, sample in samples.items():
        means = _means(sample, measured[f"{role}.patches"])
        for g, guide in enumerate(guides):
            curves = {name: intervals(values[:, g]) for name, values in means.items()}
            covered = measured[f"{role}.covered"][:, g].mean(0).round(4).tolist()
            yield {"judge": role, "guide": guide.name, "covered": covered, "curves": curves}


def _area_rows(
    names: list[str], means: dict[str, NDArray[Any]], direction: str, design: Design
) -> Iterator[Row]:
    """`means` are each (resample, fill, guide, area)."""
    for fill in (ALL_FILLS, *design.fills):
        kept = [fill in (ALL_FILLS, name) for name in design.fills]
        curves = {name: values[:, kept].mean(1) for name, values in means.items()}
        under = {name: np.trapezoid(curve, design.areas) for name, curve in curves.items()}
        margin = {name: _margins(values, names, direction) for name, values in under.items()}
        parts = {"curves": curves, "under": under, "margin": margin}
        for g, guide in enumerate(names):
            yield {"direction": direction, "fill": fill, "guide": guide} | {
                part: {name: intervals(values[:, g]) for name, values in figures.items()}
                for part, figures in parts.items()
            }


def summarise(cast: Cast, sample: Sample, measured: Measured, design: Design) -> Summary:
    names = [guide.name for guide in _guides(cast, design.by_area)]
    areas, lead_minus, by_case = [], {}, {}
    samples = {role: sample.among(cast.models[role].card.classes) for role in cast.judges}
    for role, (d, direction) in product(cast.judges, enumerate(DIRECTIONS)):
        column = f"{direction}-{role}"
        answers = measured[f"{role}.areas"][:, :, :, d]  # (case, fill, guide, area, 2)
        rows = _area_rows(names, _means(samples[role], answers), direction, design)
        areas += [{"judge": role} | row for row in rows]
        under = np.trapezoid(answers[..., 1].mean(1), design.areas)
        margins = dict(zip(names, _margins(under, names, direction).T, strict=True))
        for guide, values in margins.items():
            by_case[column, guide] = per_case(sample, values)
        rivals = margins | ({"twice-cam": 2 * margins[RIVAL_CAM]} if RIVAL_CAM in margins else {})
        lead_minus[column] = {
            name: intervals(sample.mean(margins[cast.lead.name] - values))
            for name, values in rivals.items()
        }
    figures = {
        "counts": design.patches,
        "patches": list(_patch_rows(_guides(cast, design.by_patches), samples, measured)),
        "shares": design.areas,
        "fills": design.fills,
        "areas": areas,
        "lead_minus": lead_minus,
    }
    return Summary(figures, by_case)


def run(study: Study) -> Summary:
    design = QUICK if study.quick else FULL
    design = replace(design, areas=(0.0, *study.areas, 1.0)) if study.areas else design

    def each(cases: Numbered) -> Iterator[Measured]:
        for _, case in cases:
            yield measure(study.cast, Viewing(study.cast, study.dataset.photo(case)), design)

    measured = study.each("quick-" * study.quick + "masking", study.tested, each)
    return summarise(study.cast, study.tested, measured, design)


def rows_of(figures: Figures, column: str, fill: str = ALL_FILLS) -> list[Row]:
    return [
        row
        for row in figures["areas"]
        if f"{row['direction']}-{row['judge']}" == column and row["fill"] == fill
    ]


def margins_of(figures: Figures, column: str) -> dict[str, Triple]:
    return {row["guide"]: row["margin"]["probability"] for row in rows_of(figures, column)}


def _verdict(difference: Triple, above: str, below: str, unclear: str) -> str:
    return unclear if not is_clear(difference) else above if difference[0] > 0 else below


def findings(results: Results, found: Figures) -> Iterator[str]:
    count, models = len(found["fills"]), results["models"]
    fills = f"over {count} fills" if count > 1 else f"with the {found['fills'][0]} fill"
    lead, judge = next(iter(results["guides"])), "judge" if "judge" in models else "model"
    compared = [guide for guide in (lead, RIVAL_CAM) if guide in results["guides"]]
    for direction, verb in (("deletion", "Hiding"), ("insertion", "Showing only")):
        column = f"{direction}-{judge}"
        margins, minus = margins_of(found, column), found["lead_minus"][column]
        listed = " and ".join(f"{margins[g][0]:z.3f} for {title_of(results, g)}" for g in compared)
        opening = "It"
        if RIVAL_CAM in compared:
            opening = "The first"
        centre = _verdict(minus["centre"], "beats", "loses to", "is within noise of")
        yield (
            f"{verb} what a map ranks highest, {fills} and judged by {models[judge]['title']}, the"
            f" margin over random patches of the same area is {listed}. {opening} {centre} simply"
            f" starting from the centre ({margins['centre'][0]:z.3f})."
        )
    if judge == "model":
        yield "No independent model judged these maps: the model judged its own."
    else:
        own = [margins_of(found, f"{direction}-model") for direction in DIRECTIONS]
        listed = ", ".join(
            f"{own[0][guide][0]:z.3f} and {own[1][guide][0]:z.3f} for {title_of(results, guide)}"
            for guide in (*compared, "centre")
        )
        yield f"Judged by {models['model']['title']} itself, the two margins are {listed}."
    rows = {row["guide"]: row for row in found["patches"] if row["judge"] == judge}
    if (start := rows[lead]["curves"]["accuracy"][0][0]) is not None:
        ends = ", ".join(
            f"{rows[guide]['curves']['accuracy'][-1][0]:.0%} with {title_of(results, guide)}"
            f" ({rows[guide]['covered'][-1]:.0%} of the image)"
            for guide in (*compared, RANDOM)
        )
        yield f"Twenty patches take the judge's accuracy from {start:.0%} to {ends}."


_MARGIN = "How much faster the judge's probability {} than with random patches of the same area."
_DELETION, _INSERTION = _MARGIN.format("falls"), _MARGIN.format("returns")
_STUDIED = " The model under study judges every row, another model's maps too."
TEST = StudyTest(
    name="masking",
    run=run,
    findings=findings,
    scores=margins_of,
    columns={
        "deletion-judge": Column("masking", "Deletion, independent judge", True, _DELETION),
        "insertion-judge": Column("masking", "Insertion, independent judge", True, _INSERTION),
        "deletion-model": Column("masking", "Deletion, studied model", True, _DELETION + _STUDIED),
        "insertion-model": Column(
            "masking", "Insertion, studied model", True, _INSERTION + _STUDIED
        ),
    },
)
