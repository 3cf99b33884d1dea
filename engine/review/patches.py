"""The strongest patches of a case, and patches like them in other lesions."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.data.preprocessing import Pixels, Preprocessing, resize
from engine.errors import InputError
from engine.explain.heatmap import Floats, Target
from engine.explain.local_maps import evidence
from engine.explain.subject import Subject
from engine.masking.windows import Window, pick, pixels_of
from engine.model import Model
from engine.progress import Track, silent
from engine.review.collection import Collection, OpenCase

SHORTLIST = 48
CROP_HEIGHT = 132


@dataclass(frozen=True)
class Match:
    row: Any
    crop: Pixels
    similarity: float  # the cosine between the two windows' features


def strongest(subject: Subject, target: Target, count: int, sign: int) -> dict[Window, float]:
    """Windows that do not overlap, for (+1) or against (-1) the target, with their evidence."""
    values = evidence(subject, target, fine=False)
    windows = pick(sign * values, count, overlap=False)
    return {window: float(values[window]) for window in windows if sign * values[window] > 0}


def crop(photo: Pixels, window: Window, preprocessing: Preprocessing) -> Pixels:
    """What lies in a window, cut from the photograph at its full resolution."""
    start, end = preprocessing.seen
    spans = []
    for pixels, side in zip(pixels_of(window), photo.shape, strict=False):
        shares = start + np.array([pixels.start, pixels.stop]) / preprocessing.input_size * (
            end - start
        )
        spans.append(slice(*(shares * side).round().astype(int)))
    width = round(CROP_HEIGHT * photo.shape[1] / photo.shape[0])
    return resize(photo[spans[0], spans[1]], max(width, 1), CROP_HEIGHT)


def similar(
    case: OpenCase, model: Model, window: Window, count: int, track: Track = silent
) -> tuple[list[Match], int]:
    """The best match in each of `count` other lesions, and how many images were searched.

    Every stored window is compared by its evidence for all classes; the closest images are
    then opened and ranked by the backbone's features.
    """
    collection: Collection = case.collection
    cases, own = collection.scored(model).cases, collection.same_lesion(case.row)
    cases = cases[cases["known"] & ~cases["digest"].isin(own["digest"])]
    own_cells = case.subject(model).prediction.cells
    wanted = own_cells[..., window[0], window[1]].reshape(-1, 1)

    def closest(cells: Floats) -> tuple[float, int]:
        gaps = cells.reshape(len(wanted), -1) - wanted
        distances = np.einsum("fw,fw->w", gaps, gaps)
        return float(distances.min()), int(distances.argmin())

    stored = track(collection.results.cells(model.key, cases["digest"]), len(cases), "Searching")
    nearest = heapq.nsmallest(SHORTLIST, ((*closest(c), i) for i, c in enumerate(stored)))
    query, best = _features(case.subject(model), window), {}
    for _, flat, i in nearest:
        row, found = next(cases.iloc[[i]].itertuples()), divmod(flat, own_cells.shape[-1])
        try:
            photo = collection.dataset.photo(row)
        except InputError as error:
            collection.note_unreadable(row.id, error)
            continue
        similarity = float(query @ _features(model.subject(photo), found))
        best[row.id] = Match(row, crop(photo, found, model.card.preprocessing), similarity)
    by_lesion: dict[str, Match] = {}
    for match in sorted(best.values(), key=lambda match: -match.similarity):
        by_lesion.setdefault(match.row.lesion or match.row.digest, match)
    return list(by_lesion.values())[:count], len(cases)


def _features(subject: Subject, window: Window) -> Floats:
    rows, columns = pixels_of(window)
    pooled = subject.model.classifier.outputs(subject.tensor[..., rows, columns]).pooled
    return (pooled[0] / pooled.norm().clamp_min(1e-9)).cpu().numpy()
