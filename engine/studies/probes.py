"""How a model responds to edits that should, or should not, matter. On its validation lesions."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from engine.data.preprocessing import Pixels, through_jpeg
from engine.errors import InputError
from engine.evaluation import report
from engine.evaluation.predictions import scored
from engine.explain.local_maps import BOTH_STREAMS
from engine.model import Model
from engine.progress import Track, silent
from engine.store.workspace import Workspace
from engine.studies.fidelity import edits
from engine.studies.fidelity import stream_edits as streams


def _enlarged(photo: Pixels, size: tuple[int, int], method: Image.Resampling) -> Pixels:
    return np.asarray(Image.fromarray(photo).resize(size, method))


def _reframed(photo: Pixels, _: np.random.Generator) -> Pixels:
    down, across = photo.shape[0] // 20, photo.shape[1] // 20
    return np.ascontiguousarray(photo[: -2 * down, across:-across])


EDITS: dict[str, edits.Edit] = {
    "600×450, Lanczos": lambda p, _: _enlarged(p, (600, 450), Image.Resampling.LANCZOS),
    "1024×768, bicubic, JPEG 75": lambda p, _: through_jpeg(
        _enlarged(p, (1024, 768), Image.Resampling.BICUBIC), 75
    ),
    "other lighting": edits.relit,
    "a tenth cropped off": _reframed,
    "mirrored": lambda p, _: np.asarray(cv2.flip(p, 1)),
}


def _validation(
    model: Model, data: Path | str, most: int, track: Track
) -> Iterator[tuple[Pixels, str]]:
    workspace = Workspace()
    dataset = workspace.dataset(data, track)
    cases = scored(model, dataset.cases, workspace.results).cases
    cases = cases[report.wanted(cases, "validation")].sort_values("digest")[:most]
    if cases.empty:
        raise InputError(f"{data} has none of {model.name}'s validation images.")
    for case in track(cases.itertuples(), len(cases), "Probing"):
        yield dataset.photo(case), case.truth


def robustness(
    model: Model, data: Path | str, most: int = 300, *, track: Track = silent
) -> dict[str, dict[str, float]]:
    """For each of EDITS: how often the class stays the same, and the change in accuracy."""
    rng, same, right = np.random.default_rng(0), [], []
    for photo, truth in _validation(model, data, most, track):
        versions = [photo, *(edit(photo, rng) for edit in EDITS.values())]
        subjects = model.predict_together(map(model.subject, versions))
        answers = np.array([subject.prediction.predicted for subject in subjects])
        same.append(answers == answers[0])
        right.append(answers == model.class_index(truth))
    agreement, accuracy = np.mean(same, axis=0), np.mean(right, axis=0)
    return {
        name: {
            "same_class": float(agreement[i]),
            "accuracy_change": float(accuracy[i] - accuracy[0]),
        }
        for i, name in enumerate(EDITS, 1)
    }


def stream_responses(
    model: Model, data: Path | str, most: int = 300, *, track: Track = silent
) -> dict[str, float]:
    """Medians over images: how alike the two streams' maps are, and how each answers an edit."""
    if not BOTH_STREAMS.met_by(model.card):
        raise InputError(f"{model.name} does not have a colour-texture and an edge stream.")
    rng, photos = np.random.default_rng(0), _validation(model, data, most, track)
    rows = [streams.responses(model.subject(photo), rng) for photo, _ in photos]
    return {name: float(np.median([row[name] for row in rows])) for name in rows[0]}
