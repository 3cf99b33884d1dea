"""Files in, the ISIC challenge's submission format out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from engine.errors import InputError
from engine.explain.subject import Subject
from engine.files import write_bytes
from engine.jobs.inputs import Paths, decoded, find_images
from engine.model import Answer, Model, load_model
from engine.progress import Track, silent
from engine.tables import to_csv


@dataclass(frozen=True)
class Predictions:
    answers: dict[str, Answer]  # by image id
    unreadable: dict[str, str]  # image id: the cause


def submission(
    ids: Sequence[str], probabilities: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    # Significant digits, not decimal places: rounding small values to zero would change the AUC.
    digits = [[float(f"{value:.6g}") for value in row] for row in probabilities]
    table = pd.DataFrame(digits, columns=list(classes))
    table.insert(0, "image", list(ids))
    return table


def flags_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}.flags.csv")


def predict_files(
    paths: Paths, model: Model | str, out: Path | str | None = None, *, track: Track = silent
) -> Predictions:
    """Predict every image in some files, folders or zips, and write a CSV if `out` is given.

    Images that are out of scope keep their rows. They and the unreadable ones are listed in
    `<out>.flags.csv`.
    """
    if out is not None:
        _check_destination(Path(out))
    unreadable: dict[str, str] = {}
    found = find_images(paths, unreadable)
    loaded = model if isinstance(model, Model) else load_model(model)
    ids: list[str] = []

    def subjects() -> Iterator[Subject]:
        for name, photo in decoded(found, unreadable):
            ids.append(name)
            yield loaded.subject(photo)

    work = track(loaded.predict_together(subjects()), len(found), "Predicting")
    answers = [loaded.answer(subject.prediction) for subject in work]
    if not answers:
        raise InputError(next(iter(unreadable.values())))
    result = Predictions(dict(zip(ids, answers, strict=True)), unreadable)
    if out is not None:
        _write(result, loaded.card.classes, Path(out))
    return result


def _check_destination(out: Path) -> None:
    """Earlier predictions may be replaced; a sheet of labels, even a one-hot one, may not."""
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"{out} must be the name of a .csv file.")
    if out.exists() and out.stat().st_size:
        try:
            values = pd.read_csv(out, index_col="image", nrows=100).to_numpy(float)
        except ValueError:
            values = np.zeros(0)
        if not ((values > 0) & (values < 1)).any():
            raise InputError(f"{out} exists and is not a file of predictions; choose another name.")


def _write(result: Predictions, classes: Sequence[str], out: Path) -> None:
    flags = [
        (name, "out of scope", answer.out_of_scope)
        for name, answer in result.answers.items()
        if answer.out_of_scope
    ] + [(name, "unreadable", cause) for name, cause in result.unreadable.items()]
    if flags:
        write_bytes(
            flags_path(out), to_csv(pd.DataFrame(flags, columns=["image", "flag", "cause"]))
        )
    probabilities = np.array([list(a.probabilities.values()) for a in result.answers.values()])
    write_bytes(out, to_csv(submission(list(result.answers), probabilities, classes)))
    if not flags:
        flags_path(out).unlink(missing_ok=True)
