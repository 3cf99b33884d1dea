"""A true map changes with the weights and the class (Adebayo et al.), and not with small edits."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels
from engine.explain.heatmap import window_centres, within
from engine.explain.methods import BASELINES
from engine.explain.subject import Subject
from engine.model import Model
from engine.networks.spec import GRID, LOCAL_INPUT, WINDOW
from engine.studies.fidelity.cast import Cast, Viewing
from engine.studies.fidelity.definition import Column, Figures, Results, StudyTest, title_of
from engine.studies.fidelity.runner import Numbered, Study
from engine.studies.fidelity.sample import Measured, Sample, Summary, intervals, per_case
from engine.studies.fidelity.similarity import rank_correlation

# Shares of the layers, from the output down. The first step takes the last layer alone.
RANDOMISED = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
NOISE_LEVELS = 2.0  # of 255
EDITS = ("other-class", "mirror", "noise")
ALIKE = 0.5  # a rank correlation from which two maps show much the same picture


def randomised(model: Model, share: float, seed: int) -> Model:
    """A copy in which the last `share` of the layers have their weights shuffled."""
    import torch

    from engine.inference.classifier import Classifier
    from engine.inference.loading import load_network

    network, generator = load_network(model.stored), torch.Generator().manual_seed(seed)
    layers = [w for name, w in network.named_parameters() if w.ndim > 1 and "weight" in name]
    for weight in layers[::-1][: max(math.ceil(share * len(layers)), 1)]:
        order = torch.randperm(weight.numel(), generator=generator)
        weight.data = weight.data.flatten()[order].view_as(weight)
    card = replace(model.card, layers=model.classifier.layers)  # shuffled, it may hide them
    return Model(model.stored, Classifier(card, network))


def randomised_casts(cast: Cast, seed: int) -> list[Cast]:
    return [
        Cast({role: randomised(model, share, seed) for role, model in cast.explained.items()})
        for share in RANDOMISED
    ]


def measure(cast: Cast, broken: list[Cast], photo: Pixels, position: int, quick: bool) -> Measured:
    """(guide, step): rank correlations with the true map, over the 625 windows."""
    frame = cast.models["model"].card.preprocessing.reduce(photo)
    noise = np.random.default_rng(position).normal(0, NOISE_LEVELS, frame.shape)
    true, mirrored = Viewing(cast, frame), Viewing(cast, np.ascontiguousarray(frame[:, ::-1]))
    noisy = Viewing(cast, (frame + noise).round().clip(0, 255).astype(np.uint8))
    shuffled = [Viewing(other, frame) for other in broken]
    rows = np.full((len(cast.guides), len(RANDOMISED) + len(EDITS)), np.nan, np.float32)
    for row, guide in zip(rows, cast.guides.values(), strict=True):
        if not guide.covers(position) or (quick and guide.slow):
            continue
        target, second = np.argsort(-true.subjects[guide.role].prediction.logits)[:2].tolist()
        others = [viewing.scores(guide, target) for viewing in shuffled]
        others += [true.scores(guide, second), mirrored.scores(guide, target)[:, ::-1]]
        others += [noisy.scores(guide, target)]
        reference = true.scores(guide, target)
        seen = _seen_windows(true.subjects[guide.role])
        row[:] = [rank_correlation(reference[seen], other[seen]) for other in others]
    return {"correlations": rows}


def _seen_windows(subject: Subject) -> NDArray[np.bool_]:
    """A centre crop leaves much of an oblong photograph at 0, in every map alike."""
    fit = subject.model.card.preprocessing
    if fit.square_frames:
        return np.ones((GRID, GRID), bool)
    centres, half = window_centres(), WINDOW / LOCAL_INPUT / 2
    spans = fit.seen_of(subject.frame.shape)
    inside = np.outer(*(within(centres, (start + half, end - half)) for start, end in spans))
    return inside if inside.any() else ~inside


def summarise(cast: Cast, sample: Sample, measured: Measured) -> Summary:
    rows, by_case = [], dict[tuple[str, str], pd.Series]()
    for g, name in enumerate(cast.guides):
        values = measured["correlations"][:, g]
        if np.isnan(values).all():
            continue
        # Random weights give the same picture with either sign, and the two must not cancel.
        steps = np.abs(values[:, : len(RANDOMISED)])
        edits = {"randomised": steps.mean(1)}
        edits |= dict(zip(EDITS, values[:, len(RANDOMISED) :].T, strict=True))
        by_case |= {(edit, name): per_case(sample, each) for edit, each in edits.items()}
        rows.append(
            {"guide": name, "images": int(np.isfinite(values[:, 0]).sum())}
            | {"steps": intervals(sample.mean(steps))}
            | {edit: intervals(sample.mean(each)) for edit, each in edits.items()}
        )
    return Summary({"shares": RANDOMISED, "guides": rows}, by_case)


def run(study: Study) -> Summary:
    def each(cases: Numbered) -> Iterator[Measured]:
        broken = randomised_casts(study.cast, seed=cases[0][0])
        for position, case in cases:
            yield measure(study.cast, broken, study.dataset.photo(case), position, study.quick)

    measured = study.each("quick-" * study.quick + "sanity", study.tested, each)
    return summarise(study.cast, study.tested, measured)


def findings(results: Results, found: Figures) -> Iterator[str]:
    rows = [row for row in found["guides"] if row["guide"] not in BASELINES]
    shuffled, other = (
        [title_of(results, row["guide"]) for row in rows if row[edit][0] >= ALIKE]
        for edit in ("randomised", "other-class")
    )
    failures = [
        f" {', '.join(titles)} {'stays' if len(titles) == 1 else 'stay'} much the same {change}."
        for titles, change in ((shuffled, "under shuffled weights"), (other, "for another class"))
        if titles
    ]
    yield (
        "A true map changes with the weights and with the class, and"
        f" {len(rows) - len({*shuffled, *other})} of these {len(rows)} do (to a rank correlation"
        f" under {ALIKE}).{''.join(failures)}"
    )


def obstacle(study: Study) -> str:
    quick_maps = [g for g in study.cast.guides.values() if not g.slow and g.name not in BASELINES]
    return "--quick leaves out every method that fits" if study.quick and not quick_maps else ""


TEST = StudyTest(
    name="sanity",
    run=run,
    findings=findings,
    obstacle=obstacle,
    columns={
        "randomised": Column(
            "sanity",
            "Random weights",
            False,
            "Likeness to the map of a model with shuffled weights.",
        ),
        "other-class": Column(
            "sanity", "Another class", False, "Likeness to the map for the second likeliest class."
        ),
        "mirror": Column("sanity", "Mirrored", True, "Likeness to the map of the mirrored image."),
        "noise": Column(
            "sanity", "Small noise", True, "Likeness to the map of a slightly noisy image."
        ),
    },
)
