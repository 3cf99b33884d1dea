"""Training on a few patches of each image (ECT-BoFM's Figure 5)."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.data.dataset import Dataset
from engine.data.preprocessing import Pixels
from engine.evaluation.predictions import class_numbers
from engine.explain import methods
from engine.explain.heatmap import Target, pixel_centres
from engine.explain.subject import Subject
from engine.masking.fills import fill_frame
from engine.masking.windows import mask_of, pick, sample_mask, window_scores
from engine.networks.spec import NetworkSpec
from engine.progress import Track
from engine.studies.fidelity.cast import RANDOM, RIVAL_CAM, Cast
from engine.studies.fidelity.definition import Figures, Results, StudyTest
from engine.studies.fidelity.runner import Study
from engine.studies.fidelity.sample import Measured, Sample, Summary, intervals

if TYPE_CHECKING:
    from engine.training.data import TrainingData
    from engine.training.recipe import Recipe

MOST_PATCHES = 20


@dataclass(frozen=True)
class Condition:
    guide: str  # "lead", RIVAL_CAM, RANDOM, or "" for the whole image
    patches: int = MOST_PATCHES
    bare: bool = False  # white in place of the pixels, so that only the layout is left


CONDITIONS = {
    "whole": Condition("", 0),
    **{f"top-{count}": Condition("lead", count) for count in (4, 8, 12, 16, 20)},
    "cam": Condition(RIVAL_CAM),
    "random": Condition(RANDOM),
    "bare": Condition("lead", bare=True),
}
# Each learner's network, and the recipe that it starts from.
LEARNERS = {
    "local": (NetworkSpec("ect-bofm", "compact", ()), "ect-bofm"),
    "global": (NetworkSpec("timm", "resnet18.a1_in1k"), "resnet50"),
}


def _recipe(learner: str) -> "Recipe":
    from engine.training.augment import Augmentation
    from engine.training.recipes import RECIPES

    network, start = LEARNERS[learner]
    return replace(
        RECIPES[start],
        network=network,
        # Turns and flips only: a warp would mirror patches into the corners.
        augmentation=Augmentation(transpose=0.5),
        batch_size=64,
        crop=None,
        learning_rate=3e-3,
        sam_share=0.0,
        separation=0.0,
    )


@dataclass(frozen=True)
class KeyRegions:
    cast: Cast
    dataset: Dataset
    sample: Sample
    epochs: float
    pretrained: bool
    track: Track

    @cached_property
    def _data(self) -> "TrainingData":
        """No lesion of the sample is learnt from, whatever split it is in."""
        from engine.training.data import prepare

        cases = self.dataset.cases
        split = cases["split"].mask(cases.index.isin(self.sample.cases.index), "test")
        dataset = replace(self.dataset, cases=cases.assign(split=split))
        return prepare(dataset, _recipe("local"), self.track)

    @cached_property
    def _frames(self) -> list[Pixels]:
        """Training, validation and then the sample."""
        reduce = _recipe("local").preprocessing.reduce
        tested = [reduce(self.dataset.photo(case)) for case in self.sample.cases.itertuples()]
        return self._data.train.frames + self._data.validation.frames + tested

    def windows(self, name: str) -> Measured:
        """(frame, patch, 2), chosen for the predicted class and never the label."""
        guide = self.cast.lead if name == "lead" else self.cast.guides[name]
        model, chosen = self.cast.models[guide.role], []
        blind = guide.name in methods.BASELINES  # it needs no prediction
        subjects: Iterable[Subject] = map(model.subject, self._frames)
        subjects = subjects if blind else model.predict_together(subjects)
        for subject in self.track(subjects, len(self._frames), "Choosing patches"):
            target = Target(0 if blind else subject.prediction.predicted)
            heatmap = methods.heatmap(subject, guide.method, target, coarse=True)
            chosen.append(pick(window_scores(heatmap), MOST_PATCHES, overlap=True))
        return {"windows": np.array(chosen, np.int16)}

    def train(self, learner: str, condition: Condition, chosen: Measured, folder: Path) -> Measured:
        from engine.devices import best_device
        from engine.training.loop import Trainer
        from engine.training.team import Team

        data, frames = self._data, self._frames
        recipe = replace(_recipe(learner), epochs=self.epochs, pretrained=self.pretrained)
        recipe = replace(recipe, batch_size=min(recipe.batch_size, len(data.train.frames)))
        first, second = len(data.train.frames), len(frames) - len(self.sample.cases)
        kept = np.ones(len(self.sample.cases))
        if condition.guide:
            windows = chosen["windows"][:, : condition.patches].tolist()
            frames = [
                _keep(*pair, recipe, condition.bare) for pair in zip(frames, windows, strict=True)
            ]
            kept = np.array([mask_of(each).mean() for each in windows[second:]])
        train = replace(data.train, frames=frames[:first])
        validation = replace(data.validation, frames=frames[first:second])
        trainer = Trainer(
            recipe, replace(data, train=train, validation=validation), folder, Team(best_device())
        )
        trainer.run(self.track)
        predicted = trainer.logits(frames[second:]).argmax(1).numpy()
        classes = class_numbers(data.classes, self.cast.classes)
        shutil.rmtree(folder)
        return {"predicted": classes[predicted], "kept": kept}


def _keep(frame: Pixels, windows: list[Any], recipe: "Recipe", bare: bool) -> Pixels:
    centres = pixel_centres(len(frame))
    kept = fill_frame(frame, "mean", recipe.preprocessing)
    shown = sample_mask(mask_of(windows), centres, centres)
    kept[shown] = 255 if bare else frame[shown]
    return kept


def summarise(sample: Sample, measured: dict[tuple[str, str], Measured], epochs: float) -> Summary:
    """`measured` is by learner and condition."""
    scores = {key: sample.accuracies(each["predicted"]) for key, each in measured.items()}
    rows = [
        {"learner": learner, "condition": name}
        | vars(CONDITIONS[name])
        | {"kept": round(float(measured[learner, name]["kept"].mean()), 4)}
        | {metric: intervals(values) for metric, values in figures.items()}
        | {
            "minus_random": intervals(
                figures["balanced_accuracy"] - scores[learner, "random"]["balanced_accuracy"]
            )
        }
        for (learner, name), figures in scores.items()
    ]
    return Summary({"epochs": epochs, "runs": rows}, {})


def run(study: Study) -> Summary:
    cast, sample = study.cast, study.tested
    regions = KeyRegions(cast, study.dataset, sample, study.epochs, study.pretrained, study.track)
    conditions = {n: c for n, c in CONDITIONS.items() if c.guide in ("", "lead", *cast.guides)}
    guides = sorted({condition.guide for condition in conditions.values()} - {""})
    choosing = {f"windows-{guide}": partial(regions.windows, guide) for guide in guides}
    chosen = dict(zip(guides, study.pieces(choosing), strict=True))

    def train(learner: str, name: str) -> Measured:
        condition, folder = conditions[name], study.folder / f"{learner}-{name}"
        return regions.train(learner, condition, chosen.get(condition.guide, {}), folder)

    runs = [(learner, name) for learner in LEARNERS for name in conditions]
    measured = study.pieces({"-".join(each): partial(train, *each) for each in runs})
    return summarise(sample, dict(zip(runs, measured, strict=True)), study.epochs)


def findings(results: Results, found: Figures) -> Iterator[str]:
    for learner in LEARNERS:
        reached = {
            row["condition"]: f"{row['balanced_accuracy'][0]:.0%}"
            for row in found["runs"]
            if row["learner"] == learner
        }
        on_cam = f", {reached['cam']} on CAM's patches" if "cam" in reached else ""
        yield (
            f"A {learner} model trained briefly on the top 20 patches reaches {reached['top-20']}"
            f" balanced accuracy, and {reached['bare']} on their layout alone, against"
            f" {reached['whole']} on whole images{on_cam} and {reached['random']} on random ones."
        )


TEST = StudyTest(name="key-regions", run=run, findings=findings)
