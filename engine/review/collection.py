"""A dataset under review, with its results and notes. One is shared by all who look at it."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache
from numpy.typing import NDArray

from engine.data import images, labels
from engine.data.dataset import Dataset
from engine.data.phantoms import SYNTHETIC
from engine.data.preprocessing import Pixels
from engine.drawing import viewer, words
from engine.errors import InputError
from engine.evaluation import predictions
from engine.evaluation.predictions import Scored
from engine.explain.colours import fit_within
from engine.explain.subject import Subject
from engine.masking.fills import fill_frame, masked_photo
from engine.masking.windows import Mask
from engine.model import Model
from engine.progress import Track, silent
from engine.store.notes import Notes
from engine.store.results import Results

OPEN_CASE_BYTES = 250_000_000
_SUBJECT_BYTES = 10_000_000  # a rough allowance for an open case's maps and tensors
THUMBNAIL_SIDE = 256


@dataclass(eq=False)
class OpenCase:
    """A case with its photo. It is shared, so it holds nothing that one visitor has chosen."""

    row: Any
    photo: Pixels
    collection: "Collection"
    shown_anyway: bool = False
    _subjects: dict[str, Subject] = field(default_factory=dict)
    _exposures: dict[str, str] = field(default_factory=dict)

    @cached_property
    def anyway(self) -> "OpenCase":
        """A twin for visitors who ask to see a refused case. It is flagged wherever it shows."""
        return replace(self, shown_anyway=True)

    @property
    def watermark(self) -> str:
        if self.synthetic:
            return words.SYNTHETIC
        return words.NOT_DERMOSCOPY if self.shown_anyway else ""

    @property
    def synthetic(self) -> bool:
        return self.row.origin == SYNTHETIC

    @property
    def aspect(self) -> float:
        return self.photo.shape[1] / self.photo.shape[0]

    @cached_property
    def preview(self) -> Pixels:
        """Small enough to edit and send at every stroke of a brush."""
        return fit_within(self.photo, 1024)

    @cached_property
    def lesion_mask(self) -> NDArray[np.bool_] | None:
        try:
            return self.collection.dataset.lesion_mask(self.row)
        except InputError as error:  # the photo is still worth seeing
            self.collection.note_unreadable(f"{self.row.id}'s mask", error)
            return None

    def predicted(self, model: Model) -> str:
        return model.card.classes[self.subject(model).prediction.predicted]

    def subject(self, model: Model) -> Subject:
        if model.key not in self._subjects:
            made = model.subject(self.photo, self.row.digest, self.collection.results)
            self._subjects.setdefault(model.key, made)
        return self._subjects[model.key]

    def refusal(self, model: Model) -> str:
        """Why nothing is shown, or "". Phantoms are let through, and marked as synthetic."""
        if self.synthetic or self.shown_anyway:
            return ""
        reason = self.subject(model).prediction.out_of_scope
        return words.refusal(reason) if reason else ""

    def flag(self, model: Model) -> str:
        """What must be said beside any result of this model, or ""."""
        return "" if self.synthetic else model.answer(self.subject(model).prediction).flag

    def scene(
        self,
        panels: Sequence[viewer.Panel],
        photo: str = "",
        regions: Sequence[Mask] = (),
        **extras: Any,
    ) -> viewer.Scene:
        """For the viewer. `photo` is a picture to show in place of the case's own."""
        lesion = self.lesion_mask
        return viewer.scene(
            photo or self._picture,
            self.aspect,
            panels,
            id=self.row.digest,
            watermark=self.watermark,
            outline=[] if lesion is None else viewer.outlines(lesion),
            region=[path for region in regions for path in viewer.outlines(region)],
            **extras,
        )

    @cached_property
    def _picture(self) -> str:
        return viewer.picture(self.photo)

    def masked_picture(self, model: Model, mask: Mask, fill: str) -> str:
        filler = fill_frame(self.subject(model).frame, fill, model.card.preprocessing)
        return viewer.picture(masked_photo(self.preview, mask, filler))

    def exposure(self, model: Model) -> str:
        if model.key not in self._exposures:
            self._exposures[model.key] = self._find_exposure(model)
        return self._exposures[model.key]

    def _find_exposure(self, model: Model) -> str:
        lesion = self.collection.same_lesion(self.row)
        results, key = self.collection.results, model.key
        self.subject(model).prediction  # noqa: B018 (stores this image's fingerprint)
        found = [results.prediction(key, digest) for digest in lesion["digest"]]
        prints = pd.Series([p and p.fingerprint for p in found], lesion.index, dtype="str")
        return model.stored.exposure.of(lesion.assign(fingerprint=prints)).loc[self.row.Index]


class Collection:
    def __init__(self, name: str, dataset: Dataset, results: Results, notes: Notes) -> None:
        self.name, self.dataset, self.results, self.notes = name, dataset, results, notes
        self.cases = dataset.cases
        self.unreadable: dict[str, str] = {}  # found so far, by id
        self._ids = pd.Index(self.cases["id"])
        self._lock = threading.Lock()
        self._values: dict[str, list[str]] = {}
        self._scored: dict[str, tuple[int, Scored]] = {}
        self._thumbnails: LRUCache[str, bytes] = LRUCache(500)
        self._open: LRUCache[str, OpenCase] = LRUCache(
            OPEN_CASE_BYTES + _SUBJECT_BYTES, lambda case: case.photo.nbytes + _SUBJECT_BYTES
        )

    def note_unreadable(self, name: str, error: InputError) -> None:
        # A new dictionary, since other visitors may be reading the old one.
        self.unreadable = self.unreadable | {name: str(error)}

    def values(self, column: str) -> list[str]:
        """The different values of a column, such as the sites that occur."""
        if column not in self._values:
            self._values[column] = list(labels.ordered(self.cases[column].unique()))
        return self._values[column]

    def diagnoses(self, also: Iterable[str] = ()) -> dict[str, str]:
        """The clinical names of the recorded labels and of some others, by code."""
        offered = labels.ordered([*self.values("label"), *also])
        return {label: labels.clinical_name(label) for label in offered}

    def row(self, reference: str) -> Any:
        """By id or, where the id would give the diagnosis away, by content digest."""
        if reference in self._ids:
            return next(self.cases.iloc[[self._ids.get_loc(reference)]].itertuples())
        for row in self.cases[self.cases["digest"] == reference].itertuples():
            return row
        raise InputError(f"There is no case “{reference}” in {self.name}.")

    def open(self, reference: str) -> OpenCase:
        row = self.row(reference)
        with self._lock:
            case = self._open.get(row.id)
        if case is None:
            case = OpenCase(row, self.dataset.photo(row), self)
            with self._lock:
                self._open[row.id] = case
        return case

    def thumbnail(self, row: Any) -> bytes:
        with self._lock:
            jpeg = self._thumbnails.get(row.digest)
        if jpeg is None:
            small = fit_within(self.dataset.photo(row), THUMBNAIL_SIDE)
            jpeg = images.encode(small, "JPEG", quality=88)
            with self._lock:
                self._thumbnails[row.digest] = jpeg
        return jpeg

    def same_lesion(self, row: Any) -> pd.DataFrame:
        """The photos of a case's lesion, itself included."""
        column = "lesion" if row.lesion else "id"
        return self.cases[self.cases[column] == getattr(row, column)]

    def pinned(self) -> dict[str, pd.Index]:
        """Each list that has cases here, with their rows in the order pinned."""
        found = {}
        for name, pins in self.notes.lists().items():
            here = self.cases["digest"][self.cases["digest"].isin(list(pins))].drop_duplicates()
            if len(here):
                found[name] = here.map(list(pins).index).sort_values().index
        return found

    def scored(self, model: Model) -> Scored:
        """With the predictions that are stored so far."""
        count = self.results.count(model.key)
        if self._scored.get(model.key, (None,))[0] != count:
            self._scored[model.key] = count, predictions.scored(model, self.cases, self.results)
        return self._scored[model.key][1]

    def unpredicted(self, model: Model) -> pd.DataFrame:
        """The cases that have no stored prediction, and are not known to be unreadable."""
        cases = self.scored(model).cases
        return cases[~cases["known"] & ~cases["id"].isin(list(self.unreadable))]

    def predict(self, model: Model, among: pd.Index, track: Track = silent) -> bool:
        """Compute what is missing for some rows of `cases`. True if anything was."""
        waiting = self.unpredicted(model)
        missing = waiting.loc[among.intersection(waiting.index)]
        if len(missing):
            found = predictions.predict_missing(model, self.dataset, missing, self.results, track)
            self.unreadable = self.unreadable | found
        return len(missing) > 0
