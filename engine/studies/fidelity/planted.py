"""A test with known truth: how precisely each method finds the mark that decides the class."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from engine.evaluation.report import is_clear
from engine.explain.methods import BASELINES
from engine.masking.windows import pick
from engine.model import Model
from engine.networks.spec import LOCAL_INPUT, STRIDE, WINDOW
from engine.progress import Track
from engine.studies.fidelity.cast import RIVAL_CAM, Cast, Viewing
from engine.studies.fidelity.definition import Column, Figures, Results, StudyTest, title_of
from engine.studies.fidelity.marks import SIDE, holds, offsets, planted
from engine.studies.fidelity.runner import Study
from engine.studies.fidelity.sample import Measured, Sample, Summary, intervals

CLASSES, MARKED = ("plain", "marked"), 1
TRAINING_IMAGES, MOST_TESTED, FIRST_TESTED = 480, 50, 1000


def _retrained(model: Model, epochs: float, track: Track) -> Model:
    """The model's own network, given two classes and taught to look for the mark."""
    from engine.inference.classifier import Classifier
    from engine.inference.loading import load_network
    from engine.training.augment import Augmentation
    from engine.training.data import Part, TrainingData
    from engine.training.loop import Trainer
    from engine.training.recipes import RECIPES
    from engine.training.team import Team

    fit = model.card.preprocessing
    recipe = replace(
        RECIPES["ect-bofm"],
        network=model.card.network,
        preprocessing=fit,
        augmentation=Augmentation(transpose=0.5),
        pretrained=False,
        epochs=2 * max(epochs, 2),  # of a far smaller set than key regions train on
        batch_size=16,
        crop=None,
        learning_rate=1e-3,
        sam_share=0.0,
        separation=0.0,
    )

    def part(seeds: range) -> Part:
        labels = np.array(seeds, np.int64) % 2
        frames = [fit.reduce(planted(seed, seed % 2 == MARKED)[0]) for seed in seeds]
        return Part(pd.DataFrame({"lesion": [""] * len(seeds)}), frames, labels)

    data = TrainingData("", CLASSES, part(range(TRAINING_IMAGES)), part(range(500, 508)), "image")
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(recipe, data, Path(folder), Team(model.classifier.device))
        fresh, known = trainer.averaged.state_dict(), load_network(model.stored).state_dict()
        start = {name: w for name, w in known.items() if w.shape == fresh[name].shape}
        trainer.objective.network.load_state_dict(start, strict=False)
        trainer.run(track)
    card = replace(model.card, classes=CLASSES, layers=model.classifier.layers)
    return Model(model.stored, Classifier(card, trainer.averaged))


def measure(cast: Cast, epochs: float, images: int, track: Track) -> Measured:
    taught = Cast(
        {role: _retrained(model, epochs, track) for role, model in cast.explained.items()}
    )
    count, axis = min(images, MOST_TESTED), np.arange(LOCAL_INPUT)
    seeds = range(FIRST_TESTED, FIRST_TESTED + count)
    right, best, found, near = [], [], [], []
    for seed in track(seeds, count, "Looking for the mark"):
        pixels, (row, column) = planted(seed, marked=True)
        viewing, twin = Viewing(taught, pixels), Viewing(taught, planted(seed, marked=False)[0])
        right.append([viewing.predicted(r) == MARKED != twin.predicted(r) for r in taught.models])
        best.append([pick(viewing.scores(g, MARKED), 1, True)[0] for g in cast.guides.values()])
        found.append([holds(window, (row, column)) for window in best[-1]])
        close = (np.abs(axis[:, None] - row) <= WINDOW // 2) & (
            np.abs(axis - column) <= WINDOW // 2
        )
        maps = [viewing.heatmap(guide, MARKED) for guide in cast.guides.values()]
        near.append([heatmap.share_inside(close) for heatmap in maps])
    return {
        "seeds": np.array(seeds),
        "right": np.array(right, float),
        "best": np.array(best),  # (case, guide, 2)
        "found": np.array(found, float),
        "near": np.nan_to_num(near),
    }


def summarise(cast: Cast, measured: Measured) -> Summary:
    count = len(measured["found"])
    sample = Sample(pd.DataFrame({"lesion": [""] * count}), CLASSES)
    right, found, near = (intervals(sample.mean(measured[n])) for n in ("right", "found", "near"))
    seeds = measured["seeds"].tolist()
    off = offsets(measured["best"], seeds)
    drift, distance = (intervals(sample.mean(v)) for v in (off, np.linalg.norm(off, axis=2)))
    figures = {
        "images": count,
        "seeds": seeds,
        "training_images": TRAINING_IMAGES,
        "pairs_right": dict(zip(cast.explained, right, strict=True)),
        "near_by_chance": round((WINDOW / LOCAL_INPUT) ** 2, 4),
        "guides": [
            {"guide": name, "found": found[g], "near": near[g]}
            | {"drift": drift[g], "distance": distance[g]}
            | {
                "best": measured["best"][:, g].tolist(),
                "hits": measured["found"][:, g].astype(int).tolist(),
            }
            for g, name in enumerate(cast.guides)
        ],
    }
    return Summary(figures, {})


def run(study: Study) -> Summary:
    work = partial(measure, study.cast, study.epochs, len(study.tested.cases), study.track)
    return summarise(study.cast, study.pieces({"planted": work})[0])


def obstacle(study: Study) -> str:
    from engine.inference.loading import can_train

    fixed = [model.name for model in study.cast.explained.values() if not can_train(model.card)]
    return (
        f"it retrains the network, and {fixed[0]}'s is not one that can be trained here"
        if fixed
        else ""
    )


def findings(results: Results, found: Figures) -> Iterator[str]:
    hits = {row["guide"]: row["found"][0] for row in found["guides"]}
    learnt = min(right[0] for right in found["pairs_right"].values())
    said = (
        f"{title_of(results)} finds a planted mark in {next(iter(hits.values())):.0%} of phantoms"
    )
    if RIVAL_CAM in hits:
        said += f", and {title_of(results, RIVAL_CAM)} in {hits[RIVAL_CAM]:.0%}"
    yield f"{said}." + " A model did not learn the mark well, so this says little." * (learnt < 0.9)
    for row in found["guides"]:
        drift = row["drift"]
        if row["guide"] not in BASELINES and any(is_clear(d) and abs(d[0]) > STRIDE for d in drift):
            down, right = (triple[0] for triple in drift)
            yield (
                f"{title_of(results, row['guide'])} points to one side of the mark: on average"
                f" {abs(down):.0f} pixels {'below' if down > 0 else 'above'} it and"
                f" {abs(right):.0f} to its {'right' if right > 0 else 'left'}, of {SIDE} a side."
            )


TEST = StudyTest(
    name="planted-mark",
    run=run,
    findings=findings,
    obstacle=obstacle,
    columns={
        "found": Column(
            "planted-mark",
            "Finds the mark",
            True,
            "How often the best patch holds the planted mark.",
        )
    },
)
