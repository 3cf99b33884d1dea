"""The folder that holds a user's results, notes and models."""

import glob
import json
import logging
import os
import re
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from itertools import count
from pathlib import Path

import pandas as pd

from engine.data import phantoms, sources
from engine.data.catalog import read_dataset
from engine.data.dataset import Dataset, Findings
from engine.data.images import digest
from engine.errors import InputError
from engine.files import replacing
from engine.progress import Track, silent
from engine.store.evaluations import METRICS
from engine.store.formats import read_json, write_json
from engine.store.models import CARD, LIVE, SHIPPED, TEST_RESULTS, StoredModel
from engine.store.notes import Notes
from engine.store.results import Results

log = logging.getLogger(__name__)
LINK_FORMAT = 1
# Part of an index's signature. Raise it when the catalog reads the same files differently.
INDEX_REVISION = 2


class Workspace:
    def __init__(self, home: Path | str | None = None) -> None:
        home = home or os.environ.get("LESIONLENS_HOME")
        if not home:
            import platformdirs

            home = platformdirs.user_data_path("lesionlens", appauthor=False)
        self.home = Path(home).expanduser().absolute()
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.saved_uploads = self.home / "saved-uploads"
        self.shared_uploads = self.home / "shared-uploads"

    @cached_property
    def results(self) -> Results:
        return Results(self.home / "cache" / "results.sqlite")

    @cached_property
    def notes(self) -> Notes:
        return Notes(self.home / "notes.sqlite")

    def dataset(self, path: Path | str, track: Track = silent) -> Dataset:
        """Index a dataset, or reuse its index if no file has changed."""
        folder, stamps = sources.walk(Path(path))
        signature = digest(json.dumps([INDEX_REVISION, stamps]).encode())
        index = self.home / "cache" / "indexes" / f"{_path_key(path)}.parquet"
        # An index that is missing or damaged is made again.
        with suppress(OSError, ValueError, KeyError):
            cases = pd.read_parquet(index)
            about, cases.attrs = cases.attrs, {}
            if about["signature"] == signature:
                return Dataset(folder, cases, Findings(**about["findings"]))
        dataset = read_dataset(Path(path), track)
        stored = dataset.cases.copy()
        stored.attrs = {"signature": signature, "findings": asdict(dataset.findings)}
        with replacing(index) as scratch:
            stored.to_parquet(scratch)
        return dataset

    def download_folder(self, name: str) -> Path:
        """ISIC 2018's parts and masks share a folder, and so open as one dataset."""
        return self.home / "downloads" / ("isic2019" if "2019" in name else "isic2018")

    def phantoms(self) -> Dataset:
        folder = self.home / "cache" / f"phantoms-{phantoms.REVISION}"
        phantoms.write_showcase(folder)
        return self.dataset(folder)

    def runs(self) -> dict[str, Path]:
        """The folders of the user's own runs and imported models, finished or not."""
        found = {}
        for link in sorted((self.home / "models").glob("*.json")):
            try:
                found[link.stem] = Path(read_json(link, LINK_FORMAT)["folder"])
            except InputError as error:
                log.warning("Left out: %s", error)
            except (KeyError, TypeError, OSError):
                log.warning("Left out: %s is damaged.", link)
        return found

    def register(self, folder: Path) -> str:
        """Make a folder's model known under the folder's name, or the next one that is free."""
        folder, runs = folder.resolve(), self.runs()
        taken = {name: path for name, path in runs.items() if path.exists()} | _shipped()
        base = re.sub(r"[^\w.-]+", "-", folder.name[:60]).strip(".-").lower() or "model"
        names = (base if n == 1 else f"{base}-{n}" for n in count(1))
        name = next(name for name in names if taken.get(name, folder) == folder)
        write_json(self.home / "models" / f"{name}.json", LINK_FORMAT, {"folder": str(folder)})
        return name

    def models(self) -> dict[str, StoredModel]:
        found = {}
        for name, folder in self._model_folders().items():
            try:
                found[name] = StoredModel(folder, name)
            except (InputError, OSError) as error:
                log.warning("Left out: %s", error)
        return found | LIVE

    def model(self, name: str | Path) -> StoredModel:
        """By name, or by the path of its folder."""
        if str(name) in LIVE:
            return LIVE[str(name)]
        folders = self._model_folders()
        if str(name) in folders:
            return StoredModel(folders[str(name)], str(name))
        if os.path.isdir(name):
            return StoredModel(Path(name))
        choices = ", ".join(folders)
        raise InputError(
            f"There is no model {str(name)!r}. Give a run's folder or one of {choices}."
        )

    def _model_folders(self) -> dict[str, Path]:
        # Unlike Path.exists, this does not raise for a folder that cannot be entered.
        own = {name: run for name, run in self.runs().items() if os.path.exists(run / CARD)}
        return _shipped() | own

    def evaluation_folder(self, model: StoredModel, data: Path, selection: str) -> Path:
        name = f"{Path(data).absolute().name[:50]}-{selection}-{_path_key(data)[:8]}"
        return self.home / "evaluations" / f"{model.name}-{model.key[:8]}" / name

    def evaluations(self, model: StoredModel) -> list[Path]:
        """The folders of a model's evaluations: those that lie with it, then the user's.

        Last come those made under its name with earlier weights, whose `model_key` is not its key.
        """
        root, key = self.home / "evaluations", model.key[:8]
        current = sorted(root.glob(f"*-{key}/*"))
        named = sorted(root.glob(f"{glob.escape(model.name)}-{'[0-9a-f]' * len(key)}/*"))
        beside = sorted(path.parent for path in model.folder.glob(f"*/{METRICS}"))
        folders = dict.fromkeys((model.folder / TEST_RESULTS, *beside, *current, *named))
        return [folder for folder in folders if folder.is_dir()]


def _shipped() -> dict[str, Path]:
    return {card.parent.name: card.parent for card in sorted(SHIPPED.glob(f"*/{CARD}"))}


def _path_key(path: Path | str) -> str:
    return digest(os.fsencode(os.path.abspath(path)))
