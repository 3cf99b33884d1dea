"""A study as pieces of stored work, so that it can stop, resume and be shared."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from engine.data.dataset import Dataset
from engine.files import write_bytes
from engine.progress import Track, silent
from engine.store.shared_work import finish
from engine.studies.fidelity.cast import Cast
from engine.studies.fidelity.sample import Measured, Sample

CASES_A_PIECE = 25
Numbered = list[tuple[int, Any]]  # cases, each with its place in the sample


@dataclass(frozen=True)
class Study:
    cast: Cast
    dataset: Dataset
    tested: Sample
    outlined: Sample  # has lesion masks
    folder: Path
    epochs: float
    pretrained: bool
    track: Track
    areas: tuple[float, ...] = ()  # shares of the frame, in place of the design's
    quick: bool = False

    def each(
        self, test: str, sample: Sample, measure: Callable[[Numbered], Iterator[Measured]]
    ) -> Measured:
        """Every case's measurements, stacked."""
        cases = list(enumerate(sample.cases.itertuples()))

        def piece(start: int) -> Measured:
            rows = list(measure(cases[start : start + CASES_A_PIECE]))
            return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

        starts = range(0, len(cases), CASES_A_PIECE)
        work = {f"{test}-{start}": partial(piece, start) for start in starts}
        pieces = self.pieces(work, self.track, f"Measuring {test}")
        return {name: np.concatenate([each[name] for each in pieces]) for name in sorted(pieces[0])}

    def pieces(
        self, work: Mapping[str, Callable[[], Measured]], track: Track = silent, label: str = ""
    ) -> list[Measured]:
        """What each piece of work gives, computed unless it is stored under its name."""

        def store(path: Path, name: str) -> None:
            arrays = {key: np.ascontiguousarray(value) for key, value in work[name]().items()}
            write_bytes(path, safetensors.numpy.save(arrays))

        paths = {self.folder / f"{name}.safetensors": name for name in work}
        for path in filter(_is_damaged, paths):
            path.unlink(missing_ok=True)
        finish({path: partial(store, path, name) for path, name in paths.items()}, track, label)
        return [safetensors.numpy.load_file(path) for path in paths]


def _is_damaged(path: Path) -> bool:
    try:
        safetensors.numpy.load_file(path)
    except FileNotFoundError:
        return False
    except safetensors.SafetensorError:
        return True
    return False
