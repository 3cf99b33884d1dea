"""A local network on a series of images that differ a little, computing each value once.

A place in a layer has the latest version of the pixels that it sees.
A *key* is a flat index into (image, row, column), and names a value by its version.
Starting from the changed cells, each layer asks the one below for the distinct keys that it reads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor

from engine.networks.fused import FusedConv
from engine.networks.local import FoldedBlock, LocalNetwork
from engine.networks.series import Lines, Series, Versions

Keys = NDArray[np.intp]

LOT_ROWS = 1024  # that go through a layer together


@dataclass(frozen=True)
class _Reading:
    """How a layer reads the one below, whose versions it holds."""

    below: Versions
    kernel: int
    stride: int

    def versions(self) -> Versions:
        # Images are square.
        last = self.below.shape[1] - self.kernel + 1
        taps = [slice(tap, tap + last, self.stride) for tap in range(self.kernel)]
        down = reduce(np.maximum, (self.below[:, tap] for tap in taps))
        return np.ascontiguousarray(reduce(np.maximum, (down[..., tap] for tap in taps)))

    def corners(self, keys: Keys) -> tuple[Keys, Keys, Keys]:
        side = (self.below.shape[1] - self.kernel) // self.stride + 1
        image, row, column = np.unravel_index(keys, (len(self.below), side, side))
        return image, row * self.stride, column * self.stride

    def needs(self, keys: Keys) -> tuple[Keys, Keys]:
        """The distinct keys read, and (key, tap) positions among them."""
        along = np.arange(self.kernel)
        taps = (along[:, None] * self.below.shape[2] + along).ravel()
        first = np.ravel_multi_index(self.corners(keys), self.below.shape)
        read = _by_version(self.below, first[:, None] + taps)
        wanted = np.zeros(self.below.size, bool)
        wanted[read] = True
        distinct, positions = np.flatnonzero(wanted), np.empty(wanted.size, np.intp)
        positions[distinct] = np.arange(len(distinct))
        return distinct, positions[read]


def _by_version(versions: Versions, places: Keys) -> Keys:
    area = versions[0].size
    return versions.ravel()[places].astype(np.intp) * area + places % area


def _in_lots(layer: Callable[..., Tensor], *indices: Keys) -> Tensor:
    """(row, width). `layer` takes some rows of each index and gives (1, width, row, 1)."""
    count = len(indices[0])
    # Each new size costs a compiled kernel, so the last lot is padded to one of a few.
    step = max(2 ** (count % LOT_ROWS).bit_length() // 8, 32)
    rows = np.arange(count + -count % step) % count
    lots = (rows[start : start + LOT_ROWS] for start in range(0, count, LOT_ROWS))
    return torch.cat([layer(*(each[lot] for each in indices))[0, ..., 0].T for lot in lots])[:count]


def _as_column(rows: Tensor) -> Tensor:
    return rows.view(1, len(rows), 1, -1).permute(0, 3, 1, 2)


def _gather(values: Tensor, taps: Keys) -> Tensor:
    return _as_column(values.index_select(0, torch.from_numpy(taps.ravel())).view(len(taps), -1))


class IncrementalNetwork:
    def __init__(self, local: LocalNetwork) -> None:
        self.local = local
        spatial = [local.stem, *(conv for first, *_ in local.runs for conv in first.convs())]
        self._unrolled = {conv: conv.unrolled() for conv in spatial}

    @torch.no_grad()
    def evidence(self, series: Series, first: Tensor) -> Tensor:
        """(image, stream, class, rows, columns), given the `first` image's."""
        local, versions = self.local, series.versions()
        front = [(local.stem.kernel, local.stem.stride)] + [(2, 2)] * local.pooled
        stages = [front, *([(c.kernel, c.stride) for c in run[0].convs()] for run in local.runs)]
        readings: list[list[_Reading]] = []
        for stage in stages:
            readings.append([])
            for kernel, stride in stage:
                readings[-1].append(_Reading(versions, kernel, stride))
                versions = readings[-1][-1].versions()

        places = np.arange(versions.size)
        keys = _by_version(versions, places)
        area, own = versions[0].size, keys == places
        table = first.flatten(2).permute(2, 0, 1)  # (cell, stream, class)
        if len(changed := np.flatnonzero(own)[area:]):
            below = partial(self._stem, series.lines(), readings[0])
            for run, reading in zip(local.runs, readings[1:], strict=True):
                below = partial(self._run, run, below, reading)
            found = local.gate(_as_column(below(changed).contiguous())).evidence[0, ..., 0]
            table = torch.cat([table, found.permute(2, 0, 1)])
        # The table has a row for each place that is its own key, in their order.
        cells = table[torch.from_numpy(own.cumsum()[keys] - 1)]
        return cells.unflatten(0, versions.shape).permute(0, 3, 4, 1, 2)

    def _stem(self, lines: Lines, readings: list[_Reading], keys: Keys) -> Tensor:
        """(key, width) outputs of the stem, pooled if it is."""
        stem, *pooling = readings
        if pooling:
            keys, taps = pooling[0].needs(keys)
            values = self._stem(lines, [stem], keys)
            return reduce(torch.maximum, (values.index_select(0, i) for i in torch.tensor(taps).T))
        windows = sliding_window_view(lines, (stem.kernel, 3 * stem.kernel), (1, 2))[:, :, ::3]
        conv = self._unrolled[self.local.stem]
        return _in_lots(
            lambda *corners: conv(_as_column(torch.from_numpy(windows[corners]))),
            *stem.corners(keys),
        )

    def _run(
        self,
        blocks: list[FoldedBlock],
        below: Callable[[Keys], Tensor],
        readings: list[_Reading],
        keys: Keys,
    ) -> Tensor:
        """(key, width) outputs of a run of blocks, or of the head after the last run."""
        first, *pointwise = blocks
        needed, taps = keys, list[Keys]()
        for reading in reversed(readings):
            needed, positions = reading.needs(needed)
            taps.insert(0, positions)
        whole = _Reading(readings[0].below, first.reach + 1, first.stride)
        image, row, column = whole.corners(keys)
        under = image, row + first.offset, column + first.offset
        shortcuts = _by_version(whole.below, np.ravel_multi_index(under, whole.below.shape))

        def inner(conv: FusedConv, values: Tensor, lot: Keys) -> Tensor:
            return self._unrolled[conv](_gather(values, lot))

        values = inputs = below(needed)
        for conv, positions in zip(first.convs()[:-1], taps[:-1], strict=True):
            values = _in_lots(partial(inner, conv, values), positions)

        def rest(lot: Keys, shortcut_lot: Keys) -> Tensor:
            shortcut = first.project(_gather(inputs, shortcut_lot))
            x = self._unrolled[first.last](_gather(values, lot), shortcut)
            for block in pointwise:
                x = block(x)
            return self.local.head(x) if blocks is self.local.runs[-1] else x

        return _in_lots(rest, taps[-1], np.searchsorted(needed, shortcuts))
