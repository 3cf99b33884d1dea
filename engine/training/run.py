"""A run's folder: its settings, its checkpoint and, at the end, its model."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from engine.data import images
from engine.data.catalog import read_dataset
from engine.errors import InputError
from engine.files import remove_scratch
from engine.progress import Track, silent
from engine.store import outputs, runs
from engine.store.formats import read_json, write_json
from engine.store.models import CARD, StoredModel
from engine.store.workspace import Workspace
from engine.training import provenance
from engine.training.augment import Augmentation
from engine.training.data import TrainingData, prepare
from engine.training.export import export
from engine.training.loop import Trainer
from engine.training.recipe import Recipe
from engine.training.recipes import get_recipe
from engine.training.team import Team


def train(
    recipe: Recipe | str,
    data: Path | str | Sequence[Path | str],
    out: Path | str,
    *,
    register: bool = True,
    track: Track = silent,
) -> StoredModel:
    """Train into the folder `out`, or carry on with the run that is there.

    `data` is one dataset or several. The finished model is stored in `out`; `register` makes it
    known by that folder's name.
    """
    recipe, out = get_recipe(recipe) if isinstance(recipe, str) else recipe, Path(out)
    recipe.check()
    outputs.check(runs.files(out))  # by every process of a team, so that all of them stop
    team = Team.join()
    if recipe.batch_size % team.size:
        raise InputError(
            f"A batch of {recipe.batch_size} does not divide among {team.size} processes."
        )
    with outputs.claim(runs.files(out)) if team.leads else nullcontext():
        paths = [data] if isinstance(data, Path | str) else data
        datasets = [read_dataset(Path(path), track) for path in paths]
        for dataset in datasets:
            dataset.findings.warn()
        prepared = prepare(datasets, recipe, track)
        if team.leads:
            run = _settings(out, recipe, prepared, team)
            name = Workspace().register(out) if register else out.name
            _lead(recipe, prepared, run, out, team, track)
            return StoredModel(out, team.from_leader(name))
    if team.from_leader(None):
        Trainer(recipe, prepared, out, team).run(silent)
    return StoredModel(out, team.from_leader(None))


def _lead(
    recipe: Recipe, data: TrainingData, run: dict[str, Any], out: Path, team: Team, track: Track
) -> None:
    remove_scratch(out)
    if team.from_leader(not (out / CARD).exists()):
        trainer = Trainer(recipe, data, out, team)
        state, progress = trainer.run(track), trainer.progress
        runs.save_history(out, progress.history)  # a kill may have left it behind the checkpoint
        # A card gets shared, so it names files without their folders.
        files = {"initial_weights": recipe.initial_weights, "teacher": recipe.teacher}
        about = {
            "recipe": run["recipe"]
            | {name: path and Path(path).name for name, path in files.items()},
            "seed": recipe.seed,
            "commit": run["commit"],
            "hardware": run["hardware"],
            "minutes": round(progress.seconds / 60, 1),
            "history": progress.history,
        }
        export(state, recipe, data, about, out, track)
    elif not (out / runs.HISTORY).exists():
        runs.save_history(out, StoredModel(out).card.training["history"])


def _settings(out: Path, recipe: Recipe, data: TrainingData, team: Team) -> dict[str, Any]:
    """Record a new run's settings, or check that an old run has these very ones."""
    parts = (data.train, data.validation)
    listing = "".join("".join(part.cases["digest"] + part.cases["label"]) + "|" for part in parts)
    wanted = {
        "recipe": json.loads(json.dumps(asdict(recipe))),
        "data": images.digest(listing.encode()),
    }
    path = out / runs.SETTINGS
    if not (out / runs.CHECKPOINT).exists() and not (out / CARD).exists():
        origin = {
            "commit": provenance.source_commit(),
            "hardware": provenance.hardware(team.device)
            + (f" × {team.size}" if team.size > 1 else ""),
        }
        write_json(path, runs.FORMAT, wanted | origin)
    saved = read_json(path, runs.FORMAT)
    # A field that recipes gained after the run began counts as having had its default.
    blank = Recipe(recipe.name, recipe.network, augmentation=Augmentation())
    defaults = json.loads(json.dumps(asdict(blank)))
    saved["recipe"] = defaults | saved["recipe"]
    saved["recipe"]["augmentation"] = defaults["augmentation"] | saved["recipe"]["augmentation"]
    for key, other in (("recipe", "another recipe"), ("data", "other data")):
        if saved[key] != wanted[key]:
            raise InputError(f"{out} holds a run with {other}; choose another folder.")
    return saved
