"""Finding the layers for Grad-CAM by what they do, whatever they are called."""

from collections.abc import Iterator

import torch

from engine.inference.grids import as_grid, class_tokens, possible_layouts
from engine.inference.trace import Trace
from engine.store.card import Layer, Layers

# Tokens in the image's order score well above this, and tokens in any other order well below.
LEAST_ALIGNMENT = 0.45


def find_layers(trace: Trace, last: str | None = None, earlier: str | None = None) -> Layers:
    """`last` and `earlier` are what a network declares. They are used if they prove to be grids."""
    final = _declared(trace, last) or next(_suitable(trace, _late(trace)), None)
    if final is None:
        return Layers()
    order = list(trace.outputs)
    before = order[: order.index(final.module)]
    if earlier in before and (declared := _declared(trace, earlier)):
        return Layers(final, declared)

    grid = _grid(trace, final)
    choices = list(_suitable(trace, [name for name in before if name in _late(trace)]))
    finer = (layer for layer in choices if _grid(trace, layer).shape[-1] > grid.shape[-1])
    # A plain transformer has one grid throughout, so its stages are its blocks.
    blocks = [layer for layer in choices if layer.layout.startswith("tokens")]
    other = (layer for layer in blocks if not torch.equal(_grid(trace, layer), grid))
    return Layers(final, next(finer, None) or next(other, None))


def _late(trace: Trace) -> list[str]:
    """Further back than these, a map would say little about the decision."""
    return list(trace.outputs)[len(trace.outputs) // 2 :]


def _grid(trace: Trace, layer: Layer) -> torch.Tensor:
    return as_grid(trace.outputs[layer.module], layer.layout)


def _declared(trace: Trace, name: str | None) -> Layer | None:
    if name is None or name not in trace.outputs:
        return None
    return _by_axes(trace, name) or _aligned(trace, name)


def _by_axes(trace: Trace, name: str) -> Layer | None:
    """The layer, if its shape alone tells which axes are its rows and columns."""
    layouts = possible_layouts(trace.outputs[name])
    return Layer(name, layouts[0]) if layouts in (["channels first"], ["channels last"]) else None


def _aligned(trace: Trace, name: str) -> Layer | None:
    """The layout, if there is one, in which cells lie over the parts of the image they describe."""
    layers = [Layer(name, layout) for layout in possible_layouts(trace.outputs[name])]
    best = max(layers, key=trace.alignment)
    return best if trace.alignment(best) >= LEAST_ALIGNMENT else None


def _suitable(trace: Trace, names: list[str]) -> Iterator[Layer]:
    """Layers through which the whole image reaches the logits, the latest first."""
    for name in reversed(names):
        if class_tokens(trace.outputs[name]):
            # The class token's own residual goes round every layer, so none is a bottleneck.
            # Queries, keys and values are left out: they are no longer the patches' features.
            projects = any(weight.ndim > 1 for weight in trace.modules[name].parameters(False))
            whole = not projects and not trace.has_parallel_branch(name)
        else:
            whole = trace.is_bottleneck(name)
        if whole and (layer := _aligned(trace, name) or _aligned_upstream(trace, name)):
            yield layer


def _aligned_upstream(trace: Trace, name: str) -> Layer | None:
    """A deep CNN's last cells each see the whole image, so a stage before must vouch for them."""
    late = _late(trace)
    before = (other for other in late[: late.index(name)] if _by_axes(trace, other))
    return _by_axes(trace, name) if any(_aligned(trace, other) for other in before) else None
