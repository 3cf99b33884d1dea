"""Filling the workspace ahead of a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.data.dataset import Dataset
from engine.errors import InputError
from engine.evaluation.predictions import predict_missing, scored, subjects
from engine.explain import methods as explanation
from engine.explain.heatmap import Target
from engine.model import Model
from engine.progress import Track, silent
from engine.store.results import Results
from engine.store.workspace import Workspace

# CAM, Grad-CAM and the 25×25 maps come with the prediction; these need the stride-1 pass.
DEFAULT_METHODS = ("evidence", "overall", "cti", "ei")


@dataclass(frozen=True)
class Precomputed:
    cases: int
    unreadable: dict[str, str]


def precompute(
    data: Path | str,
    models: Sequence[Model | str] = (),
    methods: Sequence[str] = (),
    *,
    split: str | None = None,
    track: Track = silent,
) -> Precomputed:
    """Store predictions, and heatmaps for the predicted class, skipping what is there.

    With no `models`, all are used. Each method is computed for the models that it fits.
    """
    workspace = Workspace()
    chosen = [m if isinstance(m, Model) else Model(workspace.model(m)) for m in models]
    chosen = chosen or [Model(stored) for stored in workspace.models().values()]
    for name in methods:
        if not any(m.name == name for model in chosen for m in explanation.methods_for(model.card)):
            explanation.get_method(name, chosen[0].card)  # raises, with the choices
    dataset = workspace.dataset(data, track)
    dataset.findings.warn()
    if split:
        dataset = dataset.only(dataset.cases["split"] == split)
        if dataset.cases.empty:
            raise InputError(f"{data} has no split called {split!r}.")
    unreadable = dataset.findings.unreadable_in(split)
    for model in chosen:
        dataset = dataset.only(~dataset.cases["id"].isin(unreadable))
        unreadable |= predict_missing(model, dataset, dataset.cases, workspace.results, track)
        slow = [
            method
            for method in explanation.methods_for(model.card)
            if method.name in (methods or DEFAULT_METHODS) and method.settings is not None
        ]
        if slow:
            _store_maps(model, dataset, slow, workspace.results, unreadable, track)
    return Precomputed(int((~dataset.cases["id"].isin(unreadable)).sum()), unreadable)


def _store_maps(
    model: Model,
    dataset: Dataset,
    methods: list[explanation.Method],
    results: Results,
    unreadable: dict[str, str],
    track: Track,
) -> None:
    cases = scored(model, dataset.cases, results).cases
    cases = cases[cases["known"]].drop_duplicates("digest")
    unfinished = [
        any(
            results.item(model.key, explanation.storage_key(method, target), digest) is None
            for method in methods
        )
        for digest, code in zip(cases["digest"], cases["predicted"], strict=True)
        for target in [Target(model.class_index(code))]
    ]
    work = subjects(model, dataset, cases.loc[unfinished], results, unreadable)
    for subject in track(work, sum(unfinished), f"Heatmaps of {model.title}"):
        for method in methods:
            explanation.display_map(subject, method, Target(subject.prediction.predicted))
