"""One pass through a network, watched at every module."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.inference.grids import as_grid, possible_layouts
from engine.store.card import Layer

# Parts of the input as (top, left, bottom, right) in sixths. No flip or turn keeps the set.
_REGIONS = ((0, 3, 2, 6), (3, 0, 6, 2), (0, 0, 3, 2), (4, 3, 6, 6), (1, 2, 4, 4), (2, 4, 5, 6))


def probe_image(side: int, seed: int = 0) -> Tensor:
    """(1, 3, side, side): blotches under fine noise, about as strong as a normalised image."""
    generator = torch.Generator().manual_seed(seed)
    blotches = F.interpolate(torch.randn(1, 3, 8, 8, generator=generator), side, mode="bilinear")
    return blotches + 0.3 * torch.randn(blotches.shape, generator=generator)


def upstream(tensor: Tensor, avoiding: Tensor | None = None) -> set[Any]:
    """The steps of the autograd graph that `tensor` was computed from."""
    barrier = None if avoiding is None else avoiding.grad_fn
    reached, waiting = set(), [tensor.grad_fn]
    while waiting:
        step = waiting.pop()
        if step is not None and step is not barrier and step not in reached:
            reached.add(step)
            waiting += [earlier for earlier, _ in step.next_functions]
    return reached


@dataclass(frozen=True)
class Trace:
    run: Callable[[Tensor], Tensor]
    modules: Mapping[str, nn.Module]
    image: Tensor
    logits: Tensor
    # By module, in the order computed: what could be a grid, and reaches the logits.
    outputs: dict[str, Tensor]

    @classmethod
    def of(
        cls, run: Callable[[Tensor], Tensor], modules: Mapping[str, nn.Module], image: Tensor
    ) -> "Trace":
        with torch.enable_grad():
            image = image.clone().requires_grad_().clone()  # so that it is a step of the graph
            logits, outputs = _watch(run, modules, image)
            outputs = {name: output for name, output in outputs.items() if output.requires_grad}
            if not outputs or not logits.requires_grad:
                return cls(run, modules, image, logits, {})
            score = logits[0] @ torch.arange(1, logits.shape[1] + 1).to(logits)
        gradients = torch.autograd.grad(score, list(outputs.values()), allow_unused=True)
        live = {
            name: output
            for (name, output), gradient in zip(outputs.items(), gradients, strict=True)
            # A head that reads a class token takes nothing from the last block's patches.
            if gradient is not None
            and all(as_grid(gradient, layout).any() for layout in possible_layouts(output))
        }
        return cls(run, modules, image, logits, live)

    def is_bottleneck(self, name: str) -> bool:
        """Whether every path from the image to the logits goes through this module."""
        return self.image.grad_fn not in upstream(self.logits, avoiding=self.outputs[name])

    def has_parallel_branch(self, name: str) -> bool:
        """Whether some other grid is neither computed from this one, nor used to compute it."""
        own, before = self.outputs[name], upstream(self.outputs[name])
        others = (other for other in self.outputs.values() if other.grad_fn not in before)
        return any(own.grad_fn not in upstream(other) for other in others)

    def alignment(self, layer: Layer) -> float:
        """The correlation between where the input is changed and which cells then change."""
        changes, regions = self._responses[layer], self._regions
        covered = F.interpolate(regions, changes.shape[-2:], mode="area")[:, 0]
        # Some cells answer strongly to anything, and some changes are larger than others.
        both = torch.stack([changes.flatten(1).argsort().argsort().float(), covered.flatten(1)])
        both = both - both.mean(1, keepdim=True)
        both = both - both.mean(2, keepdim=True)
        return float(torch.corrcoef(both.flatten(1))[0, 1].nan_to_num())

    @cached_property
    def _regions(self) -> Tensor:
        """(region, 1, side, side)."""
        sixths = torch.zeros(len(_REGIONS), 1, 6, 6)
        for region, (top, left, bottom, right) in zip(sixths, _REGIONS, strict=True):
            region[:, top:bottom, left:right] = 1
        return F.interpolate(sixths, self.image.shape[-1])

    @cached_property
    @torch.no_grad()
    def _responses(self) -> dict[Layer, Tensor]:
        """(region, rows, columns): how far each cell moves when a region is replaced."""
        other = probe_image(self.image.shape[-1], seed=1).to(self.image)
        found: dict[Layer, list[Tensor]] = {}
        for region in self._regions.to(self.image):
            _, changed = _watch(self.run, self.modules, self.image.lerp(other, region))
            for name, output in self.outputs.items():
                # A fast path that runs only without gradients may skip a module.
                difference = changed.get(name, output) - output
                for layout in possible_layouts(output):
                    moved = as_grid(difference, layout).norm(dim=1).cpu()
                    found.setdefault(Layer(name, layout), []).append(moved)
        return {layer: torch.cat(each) for layer, each in found.items()}


def _watch(
    run: Callable[[Tensor], Tensor], modules: Mapping[str, nn.Module], image: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """The logits, and whatever could be a grid among the outputs of modules that ran once."""
    outputs, calls = dict[str, Tensor](), Counter[str]()

    def keep(name: str, _module: nn.Module, _inputs: object, output: object) -> Tensor | None:
        calls[name] += 1
        if not isinstance(output, Tensor) or not possible_layouts(output):
            return None
        outputs[name] = output
        return output.clone()  # the next step may work in place

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(keep, name)))
        logits = run(image.clone())
    return logits, {name: output for name, output in outputs.items() if calls[name] == 1}
