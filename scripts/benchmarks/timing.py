"""What the benchmarks share."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.data import images
from engine.data.phantoms import STYLES, phantom
from engine.data.preprocessing import Pixels
from tests.support import REAL


@dataclass
class Row:
    name: str
    seconds: float
    peer_seconds: float | None = None
    peak_memory_mb: int | None = None  # of the whole process, before any peer runs
    note: str = ""


def peak_memory() -> int:
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def timed(work: Callable[[], Any], repeats: int = 1, warm_up: bool = True) -> tuple[float, Any]:
    """The median time, and the last result."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def best_batch(work: Callable[[int], Any], sizes: Iterable[int]) -> int:
    """`work` does the same amount in batches of the given size."""
    return min(sizes, key=lambda size: timed(lambda: work(size))[0])


def agree(ours: Any, theirs: Any, tolerance: float) -> str:
    error = float(
        np.abs(np.asarray(ours) - np.asarray(theirs)).max() / np.abs(np.asarray(theirs)).max()
    )
    if not error <= tolerance:
        raise AssertionError(f"The outputs differ by {error:.1e} of their size.")
    return f"agree to {error:.0e}"


def originals() -> list[Pixels]:
    """600×450 photographs: ISIC's if they lie beside the checkout, else phantoms."""
    paths = sorted((REAL / "originals").glob("*/*.jpg"))
    real = [images.decode(path.read_bytes(), path.name) for path in paths]
    return real or [phantom(style, 1)[0] for style in STYLES]
