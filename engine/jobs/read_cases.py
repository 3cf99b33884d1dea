"""A dataset, and what a model says of it, as one table."""

from pathlib import Path
from typing import Any

import pandas as pd

from engine.data.dataset import METADATA
from engine.evaluation.predictions import predict_missing, scored
from engine.model import Model, load_model
from engine.progress import Track, silent
from engine.store.prediction import Prediction
from engine.store.workspace import Workspace


def read_cases(
    data: Path | str, model: Model | str | None = None, *, track: Track = silent
) -> pd.DataFrame:
    """One row a case, by id. Predictions are stored, so a second call computes nothing.

    What is not known is missing, such as the answer for a file that cannot be read.
    docs/python.md lists the columns.
    """
    workspace = Workspace()
    dataset, results = workspace.dataset(data, track), workspace.results
    dataset.findings.warn()
    cases = dataset.cases
    table = cases[["id", "label", *METADATA]].mask(lambda facts: facts == "")
    table["age"] = pd.to_numeric(table["age"], errors="coerce")
    table.insert(1, "path", [str(dataset.folder / dataset.path(c)) for c in cases.itertuples()])
    if model is not None:
        model = model if isinstance(model, Model) else load_model(model)
        unreadable = predict_missing(model, dataset, cases, results, track)
        predictions = (results.prediction(model.key, digest) for digest in cases["digest"])
        table = table.join(pd.DataFrame([_columns(model, found) for found in predictions]))
        table["exposure"] = scored(model, cases, results).cases["exposure"]
        table["unreadable"] = [unreadable.get(case, "") for case in cases["id"]]
    return table.set_index("id")


def _columns(model: Model, prediction: Prediction | None) -> dict[str, Any]:
    if prediction is None:
        return {}
    answer = model.answer(prediction)
    return {
        "predicted": answer.predicted,
        "confidence": answer.probabilities[answer.predicted],
        **{f"p_{code}": value for code, value in answer.probabilities.items()},
        "prediction_set": answer.prediction_set,
        "possibly_malignant": answer.possibly_malignant,
        "out_of_scope": answer.out_of_scope,
        "unfamiliar": answer.unfamiliar,
        "embedding": prediction.embedding,
    }
