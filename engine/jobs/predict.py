"""Files in, the ISIC challenge's submission format out."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.errors import InputError
from engine.explain.subject import Subject
from engine.jobs.inputs import Paths, decoded, find_images
from engine.model import Answer, Model, load_model
from engine.progress import Track, silent
from engine.store import outputs, submissions


@dataclass(frozen=True)
class Predictions:
    answers: dict[str, Answer]  # by image id
    unreadable: dict[str, str]  # image id: the cause


def predict_files(
    paths: Paths, model: Model | str, out: Path | str | None = None, *, track: Track = silent
) -> Predictions:
    """Predict every image in some files, folders or zips, and write a CSV if `out` is given.

    Images that are out of scope keep their rows. They, the unfamiliar and the unreadable ones
    are listed in `<out>.flags.csv`.
    """
    if out is None:
        return _predict(paths, model, track)
    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out} must be the name of a .csv file.")
    with outputs.claim(submissions.files(out)):
        result = _predict(paths, model, track)
        _write(result, out)
    return result


def _predict(paths: Paths, model: Model | str, track: Track) -> Predictions:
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
    return Predictions(dict(zip(ids, answers, strict=True)), unreadable)


def _write(result: Predictions, out: Path) -> None:
    flags = []
    for name, answer in result.answers.items():
        if answer.out_of_scope:
            flags.append((name, "out of scope", answer.out_of_scope))
        elif answer.unfamiliar:
            flags.append((name, "unfamiliar", "it is unlike the model's training images"))
    flags += [(name, "unreadable", cause) for name, cause in result.unreadable.items()]
    rows = [answer.probabilities for answer in result.answers.values()]
    probabilities = np.array([list(row.values()) for row in rows])
    content = submissions.submission(result.answers, probabilities, list(rows[0]))
    submissions.save_submission(out, content, flags)
