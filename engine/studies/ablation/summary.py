"""From the runs' predictions to one table: means over seeds, intervals and costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from engine.evaluation import metrics, report
from engine.evaluation.predictions import Scored
from engine.networks.build import build_network
from engine.studies.ablation.grids import Variant

Figures = dict[str, metrics.Floats]  # each (1 + resamples, ...)


def over_seeds(runs: Sequence[Scored]) -> tuple[Figures, Figures]:
    """Overall and per-class means. A resample draws seeds as well as lesions.

    Runs on the same cases get the same draws, so their differences are paired.
    """
    seeds = metrics.resamples(np.arange(len(runs))) / len(runs)
    arguments = [(run.probabilities, run.truth, report.lesion_resamples(run.cases)) for run in runs]

    def mean(each: list[Figures]) -> Figures:
        return {
            name: np.einsum("rs,sr...->r...", seeds, np.stack([run[name] for run in each]))
            for name in each[0]
        }

    return (
        mean([metrics.overall(*run) for run in arguments]),
        mean([metrics.per_class(*run) for run in arguments]),
    )


def compare(variants: Sequence[Variant], runs: dict[str, list[Scored]]) -> list[dict[str, Any]]:
    """A row for each variant, with its difference from the first."""
    figures = [over_seeds(runs[variant.name]) for variant in variants]
    baseline, rows = figures[0][0], []
    for variant, (overall, by_class) in zip(variants, figures, strict=True):
        own = runs[variant.name]
        classes = own[0].classes
        probabilities = np.concatenate([run.probabilities for run in own])
        truth = np.concatenate([run.truth for run in own])
        table = metrics.confusion(probabilities, truth, np.ones((1, len(truth))))[0]
        rows.append(
            {
                "name": variant.name,
                "title": variant.title,
                "published_as": variant.published_as,
                "images": round(len(truth) / len(own)),
                "overall": {name: metrics.interval(v) for name, v in overall.items()},
                "difference": {n: metrics.interval(v - baseline[n]) for n, v in overall.items()},
                "per_class": {
                    code: {name: metrics.interval(v[:, c]) for name, v in by_class.items()}
                    for c, code in enumerate(classes)
                },
                "confusion": table.astype(int).tolist(),  # summed over the seeds
                "roc": report.roc_curves(probabilities, truth, classes),
            }
            | cost(variant, len(classes))
        )
    return rows


def cost(variant: Variant, classes: int) -> dict[str, int]:
    """Of the network as it predicts, for one image. The papers call multiply-adds FLOPs."""
    side = variant.recipe.preprocessing.input_size
    network = build_network(variant.recipe.network, classes).to("meta")
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, side, side, device="meta"))
    return {
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "multiply_adds": counter.get_total_flops() // 2,
    }
