"""Any module from images to logits. Nothing is known of it but what a pass through it shows."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from engine.errors import InputError
from engine.inference.adapter import Adapter, Outputs
from engine.inference.grids import as_grid
from engine.store.card import Card


def logits_of(output: Any) -> Tensor:
    """(batch, class) from a module's output. One logit z becomes -z/2 and z/2: its sigmoid."""
    if isinstance(output, Mapping) and "logits" in output:  # as transformers answers
        output = output["logits"]
    if not isinstance(output, Tensor) or output.ndim > 2:
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise InputError(f"The module must return logits as (batch, class), and returns {found}.")
    if output.ndim == 2 and output.shape[1] > 1:
        return output
    return output.reshape(-1, 1) * output.new_tensor([-0.5, 0.5])


class WrappedAdapter(Adapter):
    @staticmethod
    def prepare(card: Card, network: Any, device: torch.device) -> None:
        network.to(device)

    def logits(self, images: Tensor) -> Tensor:
        # A copy in the usual layout, since a module may call `view` or work in place.
        return logits_of(self.network(images.clone(memory_format=torch.contiguous_format)))

    def linear_head(self) -> Any:
        linear = [module for module in self.modules.values() if isinstance(module, nn.Linear)]
        fitting = [module for module in linear if module.out_features == len(self.card.classes)]
        return fitting[-1] if fitting else None

    def outputs(self, images: Tensor) -> Outputs:
        last, found = self.layers.last, []
        if last is None:
            logits = self.logits(images)
            return self.with_cells(logits, pooled=logits)

        def keep(output: Tensor) -> Tensor:
            found.append(as_grid(output, last.layout))
            return output.clone()

        logits = self.logits_with(last, keep, images)
        grid = found[0] if self.card.pooled_head else None
        return self.with_cells(logits, found[0].mean((2, 3)), grid)
