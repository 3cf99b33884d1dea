"""A run's folder: its settings, its checkpoint and, at the end, its model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock
import torch

from engine.data import images
from engine.data.catalog import read_dataset
from engine.devices import best_device
from engine.errors import InputError
from engine.files import remove_scratch
from engine.progress import Track, silent
from engine.store import runs
from engine.store.formats import read_json, write_json
from engine.store.models import CARD, StoredModel
from engine.store.workspace import Workspace
from engine.training import provenance
from engine.training.data import TrainingData, prepare
from engine.training.export import export
from engine.training.loop import Trainer
from engine.training.recipes import Recipe, get_recipe


def train(
    recipe: Recipe | str, data: Path | str, out: Path | str, *, track: Track = silent
) -> StoredModel:
    """Train into the folder `out`, or carry on with the run that is there.

    The finished model is stored in `out` and known to the workspace by that folder's name.
    """
    recipe, out = get_recipe(recipe) if isinstance(recipe, str) else recipe, Path(out)
    recipe.check()
    if (out / CARD).exists() and not (out / runs.SETTINGS).exists():
        raise InputError(f"{out} already holds a model; choose another folder.")
    device = best_device()
    dataset = read_dataset(Path(data), track)
    dataset.findings.warn()
    prepared = prepare(dataset, recipe, track)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(out / ".lock", blocking=False):
            remove_scratch(out)
            run = _claim(out, recipe, prepared, device)
            name = Workspace().register(out)
            if not (out / CARD).exists():
                trainer = Trainer(recipe, prepared, out, device)
                state, progress = trainer.run(track), trainer.progress
                about = {key: run[key] for key in ("recipe", "commit", "hardware")} | {
                    "seed": recipe.seed,
                    "minutes": round(progress.seconds / 60, 1),
                    "history": progress.history,
                }
                export(state, recipe, prepared, about, out, track)
    except filelock.Timeout as error:
        raise InputError(f"Another process is training in {out}.") from error
    return StoredModel(out, name)


def _claim(out: Path, recipe: Recipe, data: TrainingData, device: torch.device) -> dict[str, Any]:
    """Record a new run's settings, or check that an old run has these very ones."""
    parts = (data.train, data.validation)
    listing = "".join("".join(part.cases["digest"] + part.cases["label"]) + "|" for part in parts)
    wanted = {
        "recipe": json.loads(json.dumps(asdict(recipe))),
        "data": images.digest(listing.encode()),
    }
    path = out / runs.SETTINGS
    if not (out / runs.CHECKPOINT).exists() and not (out / CARD).exists():
        origin = {"commit": provenance.source_commit(), "hardware": provenance.hardware(device)}
        write_json(path, runs.FORMAT, wanted | origin)
    saved = read_json(path, runs.FORMAT)
    for key, value in wanted.items():
        if saved[key] != value:
            other = "other data" if key == "data" else "another recipe"
            raise InputError(f"{out} holds a run with {other}; choose another folder.")
    return saved
