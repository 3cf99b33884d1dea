"""An evaluation's folder: its metrics, and its predictions in the challenge's format."""

from pathlib import Path
from typing import Any

import pandas as pd

from engine.files import write_bytes
from engine.store.formats import read_json, write_json
from engine.tables import to_csv

FORMAT = 1
METRICS, PREDICTIONS = "metrics.json", "predictions.csv"


def save_evaluation(folder: Path, report: dict[str, Any], predictions: pd.DataFrame) -> None:
    (folder / METRICS).unlink(missing_ok=True)
    write_bytes(folder / PREDICTIONS, to_csv(predictions))
    write_json(folder / METRICS, FORMAT, report)


def read_evaluation(folder: Path) -> dict[str, Any] | None:
    return read_json(folder / METRICS, FORMAT) if (folder / METRICS).exists() else None


def read_predictions(folder: Path) -> pd.DataFrame:
    """Probabilities by image id."""
    return pd.read_csv(folder / PREDICTIONS, converters={"image": str}).set_index("image")
