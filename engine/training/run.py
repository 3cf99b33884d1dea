"""A run's folder: its settings, its checkpoint and, at the end, its model."""

import json
from dataclasses import asdict
from pathlib import Path

import torch

from engine.data import images
from engine.data.catalog import read_dataset
from engine.devices import best_device
from engine.errors import InputError
from engine.files import write_bytes
from engine.progress import Track, silent
from engine.training import provenance
from engine.training.data import TrainingData, prepare
from engine.training.loop import Trainer
from engine.training.recipes import Recipe

FORMAT = 1


def train(recipe: Recipe, data: Path, out: Path, track: Track = silent) -> None:
    device = best_device()
    prepared = prepare(read_dataset(data, track), recipe, track)
    _claim(out, recipe, prepared, device)
    Trainer(recipe, prepared, out / "checkpoint.pt", device).run(track)


def _claim(out: Path, recipe: Recipe, data: TrainingData, device: torch.device) -> dict[str, str]:
    """Record a new run's settings, or check that an old run has these very ones."""
    listing = "".join(
        "".join(part.cases["digest"] + part.cases["label"]) + "|"
        for part in (data.train, data.validation)
    )
    wanted = json.loads(
        json.dumps({"recipe": asdict(recipe), "data": images.digest(listing.encode())})
    )
    path = out / "run.json"
    if not path.exists():
        origin = {"commit": provenance.source_commit(), "hardware": provenance.hardware(device)}
        write_bytes(path, json.dumps({"format": FORMAT} | wanted | origin, indent=2).encode())
    saved = json.loads(path.read_bytes())
    for key, value in wanted.items():
        if saved[key] != value:
            raise InputError(f"{out} holds a run with other {key}; choose another folder.")
    return saved
