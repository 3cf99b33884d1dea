"""Measuring a model on a dataset."""

from pathlib import Path

from engine.evaluation import report
from engine.evaluation.predictions import predict_missing, scored
from engine.evaluation.summary import Evaluation
from engine.model import Model, load_model
from engine.progress import Track, silent
from engine.store import evaluations, outputs
from engine.store.submissions import submission
from engine.store.workspace import Workspace


def evaluate(
    model: Model | str,
    data: Path | str,
    *,
    cases: str | None = None,
    out: Path | str | None = None,
    track: Track = silent,
) -> Evaluation:
    """Return the metrics, and store them with the predictions in `out` or in the workspace.

    `cases` is one of `report.SELECTIONS`. By default it is the dataset's test split if it has
    one, and in any case leaves out the lesions that the model has met.
    """
    if out:
        outputs.check(evaluations.files(Path(out)))
    workspace = Workspace()
    model = model if isinstance(model, Model) else load_model(model)
    dataset, results = workspace.dataset(data, track), workspace.results
    dataset.findings.warn()
    selection = cases or report.default_selection(dataset.cases)
    folder = Path(out) if out else workspace.evaluation_folder(model.stored, Path(data), selection)
    with outputs.claim(evaluations.files(folder)):
        before = scored(model, dataset.cases, results).cases
        predict_missing(model, dataset, before[report.wanted(before, selection)], results, track)
        everything = scored(model, dataset.cases, results)

        measured = report.measure(everything, selection, model.card.calibration)
        measured = {"model_key": model.key, "dataset": Path(data).absolute().name} | measured
        measured["counts"]["left_out_unreadable"] += sum(
            bool(case["label"]) and (selection != "test" or case["split"] == "test")
            for case in dataset.findings.unread_cases
        )
        kept = everything.only(report.measured_cases(everything.cases, selection))
        table = submission(kept.cases["id"], kept.probabilities, kept.classes)
        evaluations.save_evaluation(folder, measured, table)
    return Evaluation(measured | {"folder": folder}, model.title)
