"""A network with timm's interface, whose head may do anything with the last features.

A ViT reads its class token, and a ConvNeXt normalises after pooling. Neither has cells that add
up to the logits.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from engine.inference.adapter import Adapter, Outputs
from engine.inference.grids import as_grid
from engine.networks.fused import fuse
from engine.store.card import Card

LAST_FEATURES = ""


class TokensAdapter(Adapter):
    def __init__(self, card: Card, network: Any, device: torch.device) -> None:
        super().__init__(card, network, device)
        self._last_features = nn.Identity()  # somewhere to hook, between the body and the head

    @staticmethod
    def prepare(card: Card, network: Any, device: torch.device) -> None:
        if not card.network.has_grid:
            fuse(network, card.network.backbone)
        network.to(device, memory_format=torch.channels_last)

    def logits(self, images: Tensor) -> Tensor:
        return self.network(images)

    def layered_logits(self, images: Tensor) -> Tensor:
        features = self._last_features(self.network.forward_features(images))
        return self.network.forward_head(features)

    @cached_property
    def modules(self) -> dict[str, nn.Module]:
        return dict(self.network.named_modules()) | {LAST_FEATURES: self._last_features}

    def declared_layers(self) -> tuple[str | None, str | None]:
        stages: Any = getattr(self.network, "feature_info", ())
        return LAST_FEATURES, stages[-2]["module"] if len(stages) > 1 else None

    def linear_head(self) -> Any:
        head = self.network.get_classifier()
        return head if hasattr(head, "weight") else None

    def has_pooled_head(self) -> bool:
        last = self.layers.last
        return bool(last and last.module == LAST_FEATURES and super().has_pooled_head())

    def outputs(self, images: Tensor) -> Outputs:
        features, pooled = self.features(images)
        return self.with_cells(self.network.forward_head(features), pooled)

    def features(self, images: Tensor) -> tuple[Any, Tensor]:
        """The last features, and the mean of those that describe the image."""
        if self._describing_stage is None:
            features = self.network.forward_features(images)
            return features, self._mean(features)
        found: list[Tensor] = []
        with self._describing_stage.register_forward_hook(lambda *call: found.append(call[-1])):
            return self.network.forward_features(images), found[0].mean((2, 3))

    def grid(self, features: Tensor) -> Tensor:
        """The last features as (batch, width, rows, columns)."""
        last = self.card.layers and self.card.layers.last
        if last and last.module == LAST_FEATURES:
            return as_grid(features, last.layout)
        if features.ndim == 3:
            return as_grid(features, "tokens")
        channels_last = getattr(self.network, "output_fmt", "") == "NHWC"
        return as_grid(features, "channels last" if channels_last else "channels first")

    def _mean(self, features: Any) -> Tensor:
        if not isinstance(features, Tensor):  # one for each branch of the network
            return torch.cat([self._mean(branch) for branch in features], dim=1)
        return features if features.ndim == 2 else self.grid(features).mean((2, 3))

    @cached_property
    def _describing_stage(self) -> Any:
        """A fine-tuned ResNet's last stage takes even a page of text for a lesion."""
        if self.card.network.has_grid:
            return None
        from timm.models import ResNet, SENet

        return self.network.layer2 if isinstance(self.network, ResNet | SENet) else None
