"""A model's folder, readable without torch."""

import re
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from engine.data.images import digest
from engine.errors import InputError
from engine.files import write_bytes
from engine.store import card
from engine.store.exposure import Exposure
from engine.store.familiarity import Familiarity
from engine.store.formats import read_json
from engine.store.identity import identity

CARD, WEIGHTS, REFERENCE = "card.json", "weights.safetensors", "reference.safetensors"
TEST_RESULTS = "test"
_PACKAGE = Path(__file__).parents[1]
# A wheel has the models inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "trained" if (_PACKAGE / "trained").exists() else _PACKAGE.parent / "trained"
TITLES = {"ect-bofm": "ECT-BoFM", "malafformer": "MaLafFormer", "resnet50": "ResNet-50"}


class StoredModel:
    def __init__(self, folder: Path, name: str | None = None) -> None:
        if not (folder / CARD).exists():
            raise InputError(f"{folder} has no {CARD}: it is not a model, or not a finished one.")
        self.folder, self.name = folder, name or folder.resolve().name
        self.title = TITLES.get(self.name, self.name) if folder.parent == SHIPPED else self.name
        self.written = (folder / CARD).stat().st_mtime_ns
        fields = read_json(folder / CARD, card.FORMAT)
        try:
            self.card = card.Card.from_fields(fields)
        except InputError as error:
            raise InputError(f"{folder / CARD}: {error}") from error

    @cached_property
    def key(self) -> str:
        """Changes with anything that could change a stored result."""
        parts = identity(self.card), self._weights_digest.encode(), self._reference_bytes
        return digest(b"".join(parts))

    def weights(self) -> bytes:
        content = (self.folder / WEIGHTS).read_bytes()
        if self.__dict__.setdefault("_weights_digest", digest(content)) != digest(content):
            raise InputError(f"The weights in {self.folder} changed while in use; start again.")
        return content

    @cached_property
    def _weights_digest(self) -> str:
        return digest((self.folder / WEIGHTS).read_bytes())

    @cached_property
    def _reference_bytes(self) -> bytes:
        path = self.folder / REFERENCE
        return path.read_bytes() if path.exists() else b""

    def _reference(self, group: str) -> dict[str, NDArray[Any]]:
        path = self.folder / REFERENCE
        try:
            arrays = safetensors.numpy.load(self._reference_bytes) if path.exists() else {}
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged; restore it from a copy of the model.") from error
        return {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{group}.")}

    @cached_property
    def familiarity(self) -> Familiarity | None:
        """None for an imported model, whose training images are unknown."""
        arrays = self._reference("familiarity")
        return Familiarity(**arrays) if arrays else None

    @cached_property
    def exposure(self) -> Exposure:
        nothing = np.zeros(0, np.uint64)
        return Exposure(self._reference("exposure") or {"train": nothing, "validation": nothing})


class LiveModel(StoredModel):
    """A wrapped module. It has no files, and is known only to the process that made it."""

    def __init__(self, name: str, model_card: card.Card, network: Any, contents: str) -> None:
        """`contents` tells this network from any other."""
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r} is not a name of letters, digits, dots and hyphens.")
        self.name = self.title = name
        self.card, self.network, self.written = model_card, network, 0
        self.folder = _PACKAGE / "(in memory)"  # in which no file is ever found
        self._weights_digest = contents


# The wrapped models that commands and pages of this process can name.
LIVE: dict[str, LiveModel] = {}


def offer(model: LiveModel) -> None:
    if model.name in LIVE or (SHIPPED / model.name).exists():
        raise InputError(f"Another model is called {model.name}; give engine.wrap another name.")
    LIVE[model.name] = model


def save_model(
    folder: Path,
    model_card: card.Card,
    weights: bytes,
    reference: tuple[Familiarity, Exposure] | None,
) -> StoredModel:
    # The card goes first and comes back last: a folder that has one is whole.
    (folder / CARD).unlink(missing_ok=True)
    write_bytes(folder / WEIGHTS, weights)
    if reference:
        familiarity, exposure = reference
        arrays: dict[str, NDArray[Any]] = {
            f"familiarity.{name}": np.ascontiguousarray(array, np.float32)
            for name, array in asdict(familiarity).items()
        }
        arrays |= {f"exposure.{role}": keys for role, keys in exposure.keys.items()}
        write_bytes(folder / REFERENCE, safetensors.numpy.save(arrays))
    write_bytes(folder / CARD, model_card.to_json())
    return StoredModel(folder)
