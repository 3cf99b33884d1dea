"""Running a paper's ablation grid."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from engine.data.dataset import Dataset
from engine.errors import InputError
from engine.evaluation import report
from engine.evaluation.predictions import Scored, truths
from engine.jobs.evaluate import evaluate
from engine.model import Model
from engine.progress import Track, silent
from engine.store import evaluations, outputs, runs, studies
from engine.store.models import TEST_RESULTS, StoredModel
from engine.store.shared_work import finish
from engine.store.workspace import Workspace
from engine.studies.ablation import summary
from engine.studies.ablation.grids import SPLIT_RATIO, Grid, Variant, get_grid
from engine.tables import as_text
from engine.training.run import train

log = logging.getLogger(__name__)


def ablate(
    grid: str,
    data: Path | str,
    out: Path | str,
    *,
    seeds: int = 3,
    variants: Sequence[str] = (),
    track: Track = silent,
    **changes: Any,
) -> dict[str, Any]:
    """Train and measure each variant with each seed, or carry on; return the results.

    `variants` keeps to some of them and the baseline. `changes` alter every recipe.
    """
    whole, out = get_grid(grid, **changes), Path(out)
    baseline = whole.variants[0]
    baseline.recipe.check()
    if seeds < 1:
        raise InputError("An ablation needs at least one seed.")
    rows, splits = _chosen(whole, variants)

    def folder(variant: Variant, seed: int) -> Path:
        return out / f"{grid}-{variant.name}-{seed}"

    _check(out, [folder(variant, seed) for seed in range(seeds) for variant in (*rows, *splits)])
    dataset = Workspace().dataset(data, track)
    if not baseline.recipe.split.test and report.default_selection(dataset.cases) != "test":
        raise InputError(f"{data} has no labelled test split to compare the variants on.")
    studies.claim(out, {"grid": grid, "recipe": baseline.recipe.departures(), "data": dataset.key})

    def run(variant: Variant, seed: int) -> None:
        place, recipe = folder(variant, seed), variant.seeded(seed)
        log.info("%s, seed %d", variant.title, seed)
        # One seed of each variant is enough to compare their heatmaps in the dashboard.
        stored = train(recipe, data, place, register=not seed and variant in rows, track=track)
        cases = "held-out" if recipe.split.test else "test"
        evaluate(Model(stored), data, cases=cases, out=place / TEST_RESULTS, track=track)

    pieces = {
        folder(variant, seed) / TEST_RESULTS / evaluations.METRICS: partial(run, variant, seed)
        for seed in range(seeds)
        for variant in (*rows, *splits)
    }
    finish(pieces, silent, "")

    scores = {
        variant.name: [_scored(folder(variant, seed), variant, dataset) for seed in range(seeds)]
        for variant in (*rows, *splits)
    }
    made = [StoredModel(piece.parents[1]).card.training for piece in pieces]

    def every(fact: str) -> str:
        return "; ".join(dict.fromkeys(run[fact] for run in made if run[fact]))

    results = {
        "paper": whole.paper,
        "table": whole.table,
        "dataset": Path(data).absolute().name,
        "seeds": seeds,
        "recipe": made[0]["recipe"],
        "hardware": every("hardware"),
        "commit": every("commit"),
        "variants": summary.compare(rows, scores),
        "split_ratio": SPLIT_RATIO,
        "splits": summary.compare(splits, scores) if splits else [],
    }
    studies.publish("ablation", out, results)
    return results


def _check(out: Path, run_folders: list[Path]) -> None:
    """With no lock on the whole, since any number of processes may share a grid."""
    is_ours = outputs.json_with("grid", "recipe", "data")
    outputs.check(outputs.vouched_for(out / studies.SETTINGS, is_ours, studies.RESULTS))
    for folder in run_folders:
        outputs.check({**runs.files(folder), **evaluations.files(folder / TEST_RESULTS)})


def _chosen(grid: Grid, names: Sequence[str]) -> tuple[list[Variant], Sequence[Variant]]:
    known = [*(variant.name for variant in grid.variants), "splits"]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no variant {unknown[0]!r}. Choose {', '.join(known)}.")
    baseline, *others = grid.variants
    rows = [baseline, *(variant for variant in others if variant.name in (names or known))]
    return rows, grid.splits if "splits" in (names or known) else ()


def _scored(run: Path, variant: Variant, dataset: Dataset) -> Scored:
    predictions = evaluations.read_predictions(run / TEST_RESULTS)
    classes = StoredModel(run).card.classes
    cases = dataset.cases.set_index(dataset.cases["id"].map(as_text)).loc[predictions.index]
    scored = Scored(cases.assign(truth=truths(cases, classes)), predictions.to_numpy(), classes)
    # A run with a test part of its own is measured on that alone.
    return scored.only(cases["split"] != "test") if variant.recipe.split.test else scored
