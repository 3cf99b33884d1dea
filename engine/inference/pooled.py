"""A network with timm's interface whose logits are a linear map of its last features' mean."""

from functools import cached_property

from torch import Tensor

from engine.inference.adapter import Outputs
from engine.inference.tokens import LAST_FEATURES, TokensAdapter
from engine.store.card import Layer, Layers


class PooledHeadAdapter(TokensAdapter):
    def outputs(self, images: Tensor) -> Outputs:
        features, pooled = self.features(images)
        grid = self.grid(features) if self.card.pooled_head else None
        return self.with_cells(self.network.forward_head(features), pooled, grid)

    @cached_property
    def layers(self) -> Layers:
        if self.card.network.has_grid:  # ECT-BoFM's earlier stages lie on other windows
            return Layers(Layer(LAST_FEATURES, "channels first"))
        return super().layers
