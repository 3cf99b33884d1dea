"""The files of a training run. The format number in its settings covers them all."""

from pathlib import Path

import pandas as pd

from engine.files import write_bytes
from engine.store import outputs
from engine.store.models import CARD, REFERENCE, WEIGHTS

FORMAT = 1
SETTINGS, CHECKPOINT, HISTORY = "run.json", "checkpoint.pt", "history.csv"


def files(folder: Path) -> outputs.Files:
    is_ours = outputs.json_with("recipe", "data", "commit")
    beside = CARD, WEIGHTS, REFERENCE, CHECKPOINT, HISTORY
    return outputs.vouched_for(folder / SETTINGS, is_ours, *beside)


def save_history(folder: Path, history: list[dict[str, float]]) -> None:
    write_bytes(folder / HISTORY, pd.DataFrame(history).to_csv(index=False).encode())


def read_history(folder: Path) -> pd.DataFrame:
    """One row an epoch so far."""
    return pd.read_csv(folder / HISTORY) if (folder / HISTORY).exists() else pd.DataFrame()
