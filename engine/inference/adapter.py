"""What every family of network gives: logits, features, cells and the layers for Grad-CAM."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from engine.inference.grids import as_grid
from engine.inference.layers import find_layers
from engine.inference.trace import Trace, probe_image
from engine.networks.local import LocalNetwork
from engine.networks.series import Series
from engine.store.card import Card, Layer, Layers


class Outputs(NamedTuple):
    logits: Tensor  # (batch, class)
    pooled: Tensor  # (batch, width): what scope and similarity are judged by
    cells: Tensor  # (batch, stream, class, rows, columns), or (batch, 0) without a pooled head
    gates: Tensor  # (batch, stream, rows, columns), or (batch, 0) unless the model is local


class Adapter(ABC):
    """Hooks are shared by all who use a network, so callers hold their classifier's lock."""

    local: LocalNetwork | None = None  # the folded network, where each cell sees one window

    def __init__(self, card: Card, network: Any, device: torch.device) -> None:
        self.card, self.network, self.device = card, network, device
        # Small batches keep a CPU's activations in cache.
        self.batch_size = 4 if device.type == "cpu" else 128

    @staticmethod
    @abstractmethod
    def prepare(card: Card, network: Any, device: torch.device) -> None:
        """Move a network to its device, changing it for speed where its outputs stay the same."""

    @abstractmethod
    def logits(self, images: Tensor) -> Tensor:
        """Differentiable if `images` requires gradients."""

    @abstractmethod
    def outputs(self, images: Tensor) -> Outputs: ...

    @abstractmethod
    def linear_head(self) -> Any:
        """The module that may be a linear head on the last layer's mean, or None."""

    @cached_property
    def modules(self) -> dict[str, nn.Module]:
        """By the names that a `Layer` uses."""
        return {name: module for name, module in self.network.named_modules() if name}

    def layered_logits(self, images: Tensor) -> Tensor:
        """The logits by a way that goes through `modules`."""
        return self.logits(images)

    def declared_layers(self) -> tuple[str | None, str | None]:
        """The last and the earlier layer, where the network's library names them."""
        return None, None

    @cached_property
    def layers(self) -> Layers:
        recorded = self.card.layers
        named = (recorded.last, recorded.earlier) if recorded else ()
        # A library's next version may rename its modules.
        if recorded and all(layer.module in self.modules for layer in named if layer):
            return recorded
        return find_layers(self.trace(), *self.declared_layers())

    def trace(self) -> Trace:
        return Trace.of(self.layered_logits, self.modules, self._probe())

    def logits_with(self, layer: Layer, edit: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        """The logits when a layer's output is passed through `edit`."""
        module = self.modules[layer.module]
        with module.register_forward_hook(lambda _module, _inputs, output: edit(output)):
            return self.layered_logits(images)

    def gradients(self, layer: Layer, image: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """A layer's grid, and the gradient there of the logits' weighted sum."""
        found = []

        def cut(output: Tensor) -> Tensor:
            # The graph starts here, so nothing before this layer is kept or differentiated.
            found.append(output.detach().requires_grad_())
            return found[0].clone()

        with torch.enable_grad():
            score = self.logits_with(layer, cut, image)[0] @ weights
        (gradient,) = torch.autograd.grad(score, found)
        return as_grid(found[0].detach(), layer.layout), as_grid(gradient, layer.layout)

    @torch.no_grad()
    def has_pooled_head(self) -> bool:
        """Whether CAM is exact, found by putting noise in place of the last layer's output."""
        last, head, noises = self.layers.last, self.linear_head(), []
        if last is None or head is None:
            return False

        def noise(output: Tensor) -> Tensor:
            generator = torch.Generator().manual_seed(0)
            noises.append(torch.randn(output.shape, generator=generator).to(output))
            return noises[0].clone()

        logits = self.logits_with(last, noise, self._probe())
        pooled = as_grid(noises[0], last.layout).mean((2, 3))
        weight = head.weight.flatten(1)
        if weight.shape != (logits.shape[1], pooled.shape[1]):
            return False
        return torch.allclose(nn.functional.linear(pooled, weight, head.bias), logits, atol=1e-5)

    def with_cells(self, logits: Tensor, pooled: Tensor, grid: Tensor | None = None) -> Outputs:
        """Given a pooled head's `grid`, each cell's share of the logits: CAM for every class."""
        cells = gates = logits.new_zeros(len(logits), 0)
        if grid is not None:
            weight = self.linear_head().weight.flatten(1)
            cells = torch.einsum("kc,bchw->bkhw", weight, grid)[:, None]
        return Outputs(logits, pooled, cells, gates)

    def under_masks(self, series: Series, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Logits under each later mask, and the last one's cells. `cells` are the first's."""
        logits = []
        for part in series.parts(self.batch_size):
            outputs = self.outputs(part.later_images())
            logits.append(outputs.logits)
        return torch.cat(logits), outputs.cells[-1]

    def _probe(self) -> Tensor:
        return probe_image(self.card.geometry.input).to(self.device)
