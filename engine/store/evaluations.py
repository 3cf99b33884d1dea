"""An evaluation's folder: its metrics, and its predictions in the challenge's format."""

from pathlib import Path
from typing import Any

import pandas as pd

from engine.files import replacing, write_bytes
from engine.store import outputs
from engine.store.formats import read_json, write_json
from engine.store.submissions import is_submission

FORMAT = 1
METRICS, PREDICTIONS = "metrics.json", "predictions.csv"


def files(folder: Path) -> outputs.Files:
    return {
        folder / METRICS: outputs.json_with("model_key", "selection"),
        folder / PREDICTIONS: is_submission,
    }


def save_evaluation(folder: Path, report: dict[str, Any], submission: bytes) -> None:
    """Both new files are on the disk before either old one goes."""
    with replacing(folder / METRICS) as metrics:
        write_json(metrics, FORMAT, report)
        with replacing(folder / PREDICTIONS) as predictions:
            write_bytes(predictions, submission)
            # A kill between the two renamings must not pair old metrics with new predictions.
            (folder / METRICS).unlink(missing_ok=True)


def read_evaluation(folder: Path) -> dict[str, Any] | None:
    return read_json(folder / METRICS, FORMAT) if (folder / METRICS).exists() else None


def read_predictions(folder: Path) -> pd.DataFrame:
    """Probabilities by image id."""
    return pd.read_csv(folder / PREDICTIONS, converters={"image": str}).set_index("image")
