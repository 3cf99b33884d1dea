"""The files of a training run. The format number in its settings covers them all."""

from pathlib import Path
from typing import Any

import pandas as pd

from engine.files import write_bytes
from engine.store import outputs
from engine.store.formats import read_json
from engine.store.models import CARD, REFERENCE, WEIGHTS

FORMAT = 2
SETTINGS, CHECKPOINT, HISTORY = "run.json", "checkpoint.pt", "history.csv"


def files(folder: Path) -> outputs.Files:
    is_ours = outputs.json_with("recipe", "data", "commit")
    beside = CARD, WEIGHTS, REFERENCE, CHECKPOINT, HISTORY
    return outputs.vouched_for(folder / SETTINGS, is_ours, *beside)


def has_begun(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists() or (folder / CARD).exists()


def read_settings(folder: Path) -> dict[str, Any]:
    return run_settings(read_json(folder / SETTINGS, FORMAT))


def run_settings(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 called logit adjustment `lean`, and its paper recipes strayed from the papers."""
    recipe = saved["recipe"]
    if "logit_adjustment" not in recipe:
        recipe["logit_adjustment"] = recipe.pop("lean", 0.0)
        saved["recipe_corrected"] = recipe["name"].endswith("-paper")
    return saved


def save_history(folder: Path, history: list[dict[str, float]]) -> None:
    write_bytes(folder / HISTORY, pd.DataFrame(history).to_csv(index=False).encode())


def read_history(folder: Path) -> pd.DataFrame:
    """One row an epoch so far."""
    return pd.read_csv(folder / HISTORY) if (folder / HISTORY).exists() else pd.DataFrame()
