"""A run's folder: its settings, its checkpoint and, at the end, its model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from engine.data import images
from engine.data.catalog import read_dataset
from engine.errors import InputError
from engine.files import remove_scratch
from engine.inference.inspection import check_exportable
from engine.progress import Track, silent
from engine.store import outputs, runs
from engine.store.formats import write_json
from engine.store.models import CARD, StoredModel
from engine.store.workspace import Workspace
from engine.training import provenance
from engine.training.data import TrainingData, prepare
from engine.training.export import export
from engine.training.loop import Trainer
from engine.training.recipe import Recipe, departures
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
    recipe = _as_begun(recipe, out)
    check_exportable(recipe.network, recipe.preprocessing)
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
    wanted: dict[str, Any] = {"recipe": asdict(recipe), "data": images.digest(listing.encode())}
    if not runs.has_begun(out):
        origin = {
            "commit": provenance.source_commit(),
            "hardware": provenance.hardware(team.device)
            + (f" × {team.size}" if team.size > 1 else ""),
        }
        write_json(out / runs.SETTINGS, runs.FORMAT, wanted | origin)
    saved = runs.read_settings(out)
    if departures(saved["recipe"]) != recipe.departures():
        raise InputError(f"{out} holds a run with another recipe; choose another folder.")
    if saved["data"] != wanted["data"]:
        raise InputError(f"{out} holds a run with other data; choose another folder.")
    return saved


def _as_begun(recipe: Recipe, out: Path) -> Recipe:
    """A run keeps the settings that it began with, though its recipe has been corrected since."""
    saved = runs.read_settings(out) if runs.has_begun(out) else {}
    if not saved.get("recipe_corrected") or saved["recipe"]["name"] != recipe.name:
        return recipe
    began = saved["recipe"]
    mean, std = (tuple(began["preprocessing"][name]) for name in ("mean", "std"))
    return replace(
        recipe,
        network=replace(recipe.network, laf=began["network"]["laf"]),
        preprocessing=replace(recipe.preprocessing, mean=mean, std=std),
        drop_path=began["drop_path"],
        decay_everything=False,
    )
