"""What every visitor shares: the workspace, the models and the open dataset."""

import gc
import threading
from pathlib import Path

from engine.model import Model
from engine.progress import Track, silent
from engine.review.collection import Collection
from engine.store.workspace import Workspace


class Library:
    def __init__(self, local: bool) -> None:
        self.local = local  # only this machine's own user can reach the server
        self.workspace = Workspace()
        self.has_dataset = False
        self._collection: Collection | None = None
        self._models: dict[str, Model] = {}
        self._lock = threading.Lock()
        self._warming: threading.Thread | None = None

    @property
    def collection(self) -> Collection:
        """The open dataset or, until there is one, the phantoms."""
        with self._lock:
            if self._collection is None:
                workspace = self.workspace
                stores = workspace.results, workspace.notes
                self._collection = Collection("the phantoms", workspace.phantoms(), *stores)
            return self._collection

    def open(self, path: Path, track: Track = silent) -> None:
        workspace, path = self.workspace, path.expanduser().absolute()
        dataset = workspace.dataset(path, track)
        self._collection = Collection(path.name, dataset, workspace.results, workspace.notes)
        self.has_dataset = True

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

    def warm_up(self) -> None:
        """Load the shipped networks while the visitor looks at the first page."""

        def load() -> None:
            for model in list(self.models().values())[:3]:
                model.classifier  # noqa: B018
            gc.freeze()  # or the collector pauses pages to walk torch's million objects

        if self._warming is None:
            self._warming = threading.Thread(target=load, daemon=True)
            self._warming.start()


_current: list[Library] = []


def start(local: bool) -> None:
    _current[:] = [Library(local)]


def current() -> Library:
    return _current[0]
