"""Computed results, keyed by the model, the image's content and the method's settings."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray

from engine.errors import InputError
from engine.store.formats import Database
from engine.store.prediction import Prediction

FORMAT = 1
# Part of every key. Raise it when decoding, preprocessing or a method changes its output.
REVISION = 3
_SCHEMA = """
CREATE TABLE IF NOT EXISTS predictions (
    model TEXT, image TEXT, logits BLOB, embedding BLOB, out_of_scope TEXT, fingerprint TEXT,
    UNIQUE (model, image));
CREATE TABLE IF NOT EXISTS items (
    model TEXT, settings TEXT, image TEXT, content BLOB, UNIQUE (model, settings, image));
"""
_CELLS = "cells"
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


def _revised(model: str) -> str:
    return f"{model}.{REVISION}"


def _floats(blobs: Sequence[bytes], width: int) -> NDArray[np.float32]:
    return np.frombuffer(b"".join(blobs), np.float32).reshape(len(blobs), width)


class Results:
    """`model` is a StoredModel's key, and `image` a digest of the file that was really read."""

    def __init__(self, path: Path | None = None) -> None:
        try:
            self._database = Database(path, FORMAT, _SCHEMA, durable=False)
        except InputError as error:
            if not path or getattr(error.__cause__, "sqlite_errorcode", None) not in _DAMAGED:
                raise
            # It is only a cache.
            for ending in ("", "-wal", "-shm"):
                path.with_name(path.name + ending).unlink(missing_ok=True)
            self._database = Database(path, FORMAT, _SCHEMA, durable=False)

    def put_prediction(self, model: str, image: str, prediction: Prediction) -> None:
        # The cells go first, so that a prediction that is listed is whole.
        cells = {"cells": prediction.cells, "gates": prediction.gates}
        cells["unfamiliar"] = np.array([prediction.unfamiliar])
        self.put_item(model, _CELLS, image, safetensors.numpy.save(cells))
        self._database.rows(
            "INSERT OR IGNORE INTO predictions VALUES (?, ?, ?, ?, ?, ?)",
            *(_revised(model), image, prediction.logits.tobytes(), prediction.embedding.tobytes()),
            *(prediction.out_of_scope, prediction.fingerprint),
        )

    def prediction(self, model: str, image: str) -> Prediction | None:
        query = "SELECT logits, embedding, out_of_scope, fingerprint FROM predictions"
        found = self._database.rows(f"{query} WHERE model=? AND image=?", _revised(model), image)
        cells = self.item(model, _CELLS, image)
        if not found or cells is None:
            return None
        logits, embedding, out_of_scope, fingerprint = found[0]
        vectors = np.frombuffer(logits, np.float32), np.frombuffer(embedding, np.float32)
        arrays = safetensors.numpy.load(cells)
        unfamiliar = bool(arrays.pop("unfamiliar")[0])
        return Prediction(*vectors, out_of_scope, unfamiliar, fingerprint, **arrays)

    def count(self, model: str) -> int:
        query = "SELECT count(*) FROM predictions WHERE model=?"
        return self._database.rows(query, _revised(model))[0][0]

    def predicted(self, model: str) -> list[str]:
        query = "SELECT image FROM predictions WHERE model=?"
        return [image for (image,) in self._database.rows(query, _revised(model))]

    def summary(self, model: str, classes: int) -> tuple[pd.DataFrame, NDArray[np.float32]]:
        """Every prediction: a table by image, and the logits in its order.

        `x` and `y` are the embedding's first two axes.
        """
        # The plus sign skips the index: reading the table in order is faster.
        columns = "image, out_of_scope, fingerprint, logits, embedding"
        query = f"SELECT {columns} FROM predictions WHERE +model=?"
        rows = self._database.rows(query, _revised(model))
        *text, logits, embeddings = zip(*rows, strict=True) if rows else ((),) * 5
        images, reasons, prints = (pd.Index(column, dtype="str") for column in text)
        x, y = _floats([embedding[:8].ljust(8, b"\0") for embedding in embeddings], 2).T
        table = {"out_of_scope": reasons, "fingerprint": prints, "x": x, "y": y}
        return pd.DataFrame(table, index=images), _floats(logits, classes)

    def cells(self, model: str, images: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        for image in images:
            yield safetensors.numpy.load(self.item(model, _CELLS, image) or b"")["cells"]

    def put_item(self, model: str, settings: str, image: str, content: bytes) -> None:
        query = "INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?)"
        self._database.rows(query, _revised(model), settings, image, content)

    def item(self, model: str, settings: str, image: str) -> bytes | None:
        query = "SELECT content FROM items WHERE model=? AND settings=? AND image=?"
        found = self._database.rows(query, _revised(model), settings, image)
        return found[0][0] if found else None

    def items(self, model: str, settings: str) -> dict[str, bytes]:
        """By image. Only for small items."""
        query = "SELECT image, content FROM items WHERE model=? AND settings=?"
        return dict(self._database.rows(query, _revised(model), settings))

    def size(self) -> int:
        """In bytes."""
        query = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        return self._database.rows(query)[0][0]
