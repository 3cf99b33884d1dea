"""The files of a training run. The format number in its settings covers them all."""

from pathlib import Path
from typing import Any

import pandas as pd

from engine.files import write_bytes
from engine.store import migrations, outputs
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
    return migrations.run_settings(read_json(folder / SETTINGS, FORMAT))


def save_history(folder: Path, history: list[dict[str, float]]) -> None:
    write_bytes(folder / HISTORY, pd.DataFrame(history).to_csv(index=False).encode())


def read_history(folder: Path) -> pd.DataFrame:
    """One row an epoch so far."""
    return pd.read_csv(folder / HISTORY) if (folder / HISTORY).exists() else pd.DataFrame()
