"""What every visitor shares: the workspace, the models and the datasets."""

import gc
import os
import threading
from pathlib import Path

import pandas as pd
from cachetools import LRUCache

from engine.data.images import digest
from engine.errors import InputError
from engine.jobs import download
from engine.model import Model
from engine.progress import Track, silent
from engine.review.collection import Collection
from engine.review.drafts import Drafts
from engine.review.uploads import Uploads
from engine.store import opened
from engine.store.evaluations import read_evaluation, read_predictions
from engine.store.runs import read_history
from engine.store.workspace import Workspace

# What an address calls its images. The server's own dataset is "", and another is a hash.
PHANTOMS, UPLOADS, SAVED, SHARED = "phantoms", "uploads", "saved", "shared"
_TITLES = {PHANTOMS: "the phantoms", SAVED: "saved uploads", SHARED: "shared uploads"}
_SAMPLE = "isic2018-validation"


class Library:
    # The download that is offered to someone who has no images.
    sample, sample_size, sample_licence = (
        _SAMPLE,
        download.DOWNLOADS[_SAMPLE].size,
        download.LICENCE,
    )

    def __init__(self, local: bool, served: Path | None) -> None:
        self.local = local  # only this machine's own user can reach the server
        self.workspace = Workspace()
        self._served = served and served.expanduser().absolute()
        self._collections: LRUCache[Path | None, Collection] = LRUCache(4)
        self._models: dict[str, Model] = {}
        self._lock = threading.Lock()
        self._warming: threading.Thread | None = None

    def sources(self) -> dict[str, Path]:
        """Others never get what this machine's user opened or saved in private."""
        paths = {}
        if self.local:
            paths = {_source_of(path): path for path in opened.recall(self.workspace.home)}
            paths[SAVED] = self.workspace.saved_uploads
        paths[SHARED] = self.workspace.shared_uploads
        present = {source: path for source, path in paths.items() if os.path.exists(path)}
        return ({"": self._served} if self._served else {}) | present

    def default_source(self) -> str:
        """The server's own dataset, or else the one opened last."""
        return next((source for source in self.sources() if source not in _TITLES), PHANTOMS)

    def titles(self, current: str) -> dict[str, str]:
        """The sources to choose from, each with a name of its own."""
        paths = {
            source: path
            for source, path in self.sources().items()
            if path != self._served or source in ("", current)
        }
        names = [path.name for path in paths.values()]
        titles = {
            source: _TITLES.get(source, path.name if names.count(path.name) == 1 else str(path))
            for source, path in paths.items()
        }
        if PHANTOMS in (current, self.default_source()):
            titles[PHANTOMS] = _TITLES[PHANTOMS]
        return titles

    def collection(self, source: str, track: Track = silent) -> Collection:
        path = self.sources().get(source)
        if not path and source != PHANTOMS:
            raise InputError("This link is to a dataset that is not open here. Open it under Data.")
        with self._lock:
            known = self._collections.get(path)
        return known or self._read(path, source, track)

    def open(self, path: Path, track: Track = silent) -> str:
        """Read a dataset afresh, and return its source."""
        path = path.expanduser().absolute()
        source = "" if path == self._served else _source_of(path)
        self._read(path, source, track)
        if self.local:
            opened.remember(self.workspace.home, path)
        return source

    def download_sample(self, track: Track = silent) -> Path:
        return download.download(_SAMPLE, self.workspace.download_folder(_SAMPLE), track=track)

    def drafts(self, uploads: Uploads | None = None) -> Drafts:
        """A visitor's new drafts: on everyone's notes, or on those of their own uploads."""
        return Drafts(uploads.notes if uploads else self.workspace.notes)

    def keep(self, uploads: Uploads) -> str:
        """Write uploads and their notes to the workspace, and return their source."""
        source = SAVED if self.local else SHARED
        folder = self.workspace.saved_uploads if self.local else self.workspace.shared_uploads
        uploads.save(folder, self.workspace.notes)
        self._read(folder, source, silent)
        return source

    def _read(self, path: Path | None, source: str, track: Track) -> Collection:
        workspace = self.workspace
        dataset = workspace.dataset(path, track) if path else workspace.phantoms()
        name = _TITLES[source] if source in _TITLES or not path else path.name
        collection = Collection(name, dataset, workspace.results, workspace.notes)
        with self._lock:
            self._collections[path] = collection
        return collection

    def models(self) -> dict[str, Model]:
        """Looked up each time, so that a model appears as soon as its training ends."""
        with self._lock:
            models = {}
            for name, stored in self.workspace.models().items():
                known = self._models.get(name)
                models[name] = (
                    known if known and known.stored.written == stored.written else Model(stored)
                )
            self._models = models
            return models

    def evaluated(self, model: Model, name: str) -> pd.Series:
        """The class that a model gave each case of one of its stored evaluations, by id."""
        for folder in self.workspace.evaluations(model.stored):
            measured = read_evaluation(folder) if folder.name == name else None
            if measured and measured["model_key"] == model.key:
                return read_predictions(folder).idxmax(axis="columns")
        return pd.Series(dtype="str")

    def unfinished_runs(self) -> dict[str, pd.DataFrame]:
        """Each one's epochs so far, by name."""
        runs, finished = self.workspace.runs(), self.models()
        going = (name for name, folder in runs.items() if name not in finished and folder.exists())
        return {name: read_history(runs[name]) for name in going}

    def warm_up(self) -> None:
        """Load the shipped models while the visitor looks at the first page."""

        def load() -> None:
            for model in list(self.models().values())[:3]:
                model.classifier  # noqa: B018
            gc.freeze()  # or the collector pauses pages to walk torch's million objects

        if self._warming is None:
            self._warming = threading.Thread(target=load, daemon=True)
            self._warming.start()


def _source_of(path: Path) -> str:
    return digest(os.fsencode(path))[:8]
