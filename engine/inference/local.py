"""ECT-BoFM, in which each cell sees one window, so that a mask changes only the cells under it."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from engine.inference.adapter import Outputs
from engine.inference.pooled import PooledHeadAdapter
from engine.networks.incremental import IncrementalNetwork
from engine.networks.local import LocalNetwork
from engine.networks.series import Series
from engine.store.card import Card

MASKS_AT_ONCE = 48  # up to 255; more share more work, but hold more in memory


class LocalAdapter(PooledHeadAdapter):
    local: LocalNetwork

    def __init__(self, card: Card, network: Any, device: torch.device) -> None:
        super().__init__(card, network, device)
        self.local = LocalNetwork(network).to(device)

    def logits(self, images: Tensor) -> Tensor:
        return self.local(images)

    def outputs(self, images: Tensor) -> Outputs:
        features, described = self.local.both_features(images)
        cells, gates = self.local.cells(features)
        return Outputs(self.local.logits(cells), described.mean((2, 3)), cells, gates)

    def under_masks(self, series: Series, cells: Tensor) -> tuple[Tensor, Tensor]:
        if self.device.type != "cpu":  # a GPU is quicker at whole batches
            return super().under_masks(series, cells)
        logits = []
        for part in series.parts(MASKS_AT_ONCE):
            found = self._incremental.evidence(part, cells)[1:]
            logits.append(self.local.logits(found))
            cells = found[-1] if series.chained else cells
        return torch.cat(logits), found[-1]

    @cached_property
    def _incremental(self) -> IncrementalNetwork:
        return IncrementalNetwork(self.local)
