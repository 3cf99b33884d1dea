"""A true map changes with the weights and the class (Adebayo et al.), and not with small edits."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from engine.data.preprocessing import Pixels
from engine.fidelity.similarity import rank_correlation
from engine.fidelity.study.cast import Cast, Viewing
from engine.fidelity.study.sample import Measured, Sample, Summary, intervals, per_case
from engine.model import Model
from engine.models.classifier import Classifier, load_network

# Shares of the layers, from the output down. The first step takes the last layer alone.
RANDOMISED = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
NOISE_LEVELS = 2.0  # of 255
EDITS = ("other-class", "mirror", "noise")


def randomised(model: Model, share: float, seed: int) -> Model:
    """A copy in which the last `share` of the layers have their weights shuffled."""
    network, generator = load_network(model.stored), torch.Generator().manual_seed(seed)
    layers = [w for name, w in network.named_parameters() if w.ndim > 1 and "weight" in name]
    for weight in layers[::-1][: max(math.ceil(share * len(layers)), 1)]:
        order = torch.randperm(weight.numel(), generator=generator)
        weight.data = weight.data.flatten()[order].view_as(weight)
    card = replace(model.card, layers=model.classifier.layers)  # shuffled, it may hide them
    return Model(model.stored, Classifier(card, network))


def randomised_casts(cast: Cast, seed: int) -> list[Cast]:
    return [
        Cast({role: randomised(cast.models[role], share, seed) for role in ("model", "rival")})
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
        row[:] = [rank_correlation(reference, other) for other in others]
    return {"correlations": rows}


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
