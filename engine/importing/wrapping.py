"""A model made of a live module."""

import copy
import json
from collections.abc import Sequence
from dataclasses import asdict, replace

import torch
from torch import Tensor, nn

from engine.data.images import digest
from engine.errors import InputError
from engine.importing.classes import class_codes
from engine.importing.transforms import Transform, resolve
from engine.inference.classifier import Classifier
from engine.inference.inspection import inspected, refusing
from engine.inference.layers import find_layers
from engine.inference.trace import probe_image
from engine.inference.wrapped import logits_of
from engine.model import Model
from engine.networks.spec import NetworkSpec
from engine.store.card import Card
from engine.store.models import LiveModel

# Steps of the autograd graph that only lay values out anew.
_RESHAPING = ("View", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice", "Clone", "Alias", "Cat")


def wrap(
    module: nn.Module,
    classes: Sequence[str],
    *,
    name: str = "wrapped",
    size: int | None = None,
    resize: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    resampling: str | None = None,
    layer: str | None = None,
) -> Model:
    """A model of any module from normalised (batch, 3, size, size) images to logits.

    The module is copied as it is now, so it may go on training. `layer` names the module at which
    Grad-CAM is taken. docs/own-models.md explains the other options.
    """
    if not isinstance(module, nn.Module):
        raise InputError(f"wrap takes a torch.nn.Module, not a {type(module).__name__}.")
    module = _unwrapped(module)
    fit, notes = resolve({"given": Transform(size, resize, mean, std, resampling)})
    spec = NetworkSpec("wrapped", type(module).__name__)
    card = Card(spec, fit, class_codes(classes), assumed=tuple(notes))
    card.check()
    with refusing(f"{spec.backbone} could not be copied"):
        snapshot = copy.deepcopy(module).float().cpu().eval().requires_grad_(False)
    with refusing(f"{spec.backbone} does not run on images of {fit.input_size} pixels"):
        logits = _probe(snapshot, card)
        if layer is not None:
            card = _with_layer(card, snapshot, layer)
    classifier = inspected(card, snapshot)
    # What a module's code does shows in neither its weights nor its card, but in its answers.
    behaviour = [logits.round(decimals=2).add(0).tolist(), asdict(classifier.layers)]
    live = LiveModel(name, classifier.card, snapshot, _digest(snapshot) + json.dumps(behaviour))
    return Model(live, classifier)


def _unwrapped(module: nn.Module) -> nn.Module:
    """Without DataParallel and torch.compile, which would hide its layers from hooks."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    return (
        _unwrapped(inner) if (inner := getattr(module, "_orig_mod", None)) is not None else module
    )


def _probe(module: nn.Module, card: Card) -> Tensor:
    """The logits of two fixed images, once it is clear that they are logits of these classes."""
    images = torch.cat([probe_image(card.geometry.input, seed) for seed in range(2)])
    with torch.enable_grad():
        output = module(images.requires_grad_().clone())
    logits = logits_of(output)
    if logits.shape != (len(images), len(card.classes)):
        count = len(card.classes)
        raise InputError(f"The module gives {logits.shape[1]} logits an image for {count} classes.")
    if not logits.requires_grad:
        raise InputError("The module's output has no gradient; remove any no_grad or detach.")
    step = (output if isinstance(output, Tensor) else logits).grad_fn
    while step is not None and step.name().startswith(_RESHAPING):
        step = step.next_functions[0][0]
    if step is not None and step.name().startswith(("Softmax", "Sigmoid")):
        raise InputError("The module ends in a softmax or a sigmoid; wrap it without that step.")
    with torch.no_grad():
        alone = logits_of(module(images[:1].clone()))
    if not torch.allclose(alone, logits[:1], rtol=1e-3, atol=1e-3):
        raise InputError("The module's answer is random, not finite, or depends on its batch.")
    return logits.detach()


def _with_layer(card: Card, module: nn.Module, name: str) -> Card:
    adapter = Classifier(card, module).adapter
    if name not in adapter.modules:
        raise InputError(f"The module has no layer {name!r}.")
    layers = find_layers(adapter.trace(), last=name)
    if layers.last is None or layers.last.module != name:
        raise InputError(f"{name} does not give one grid over the image that reaches the logits.")
    return replace(card, layers=layers)


def _digest(module: nn.Module) -> str:
    tensors = {k: v for k, v in module.state_dict().items() if isinstance(v, Tensor)}
    parts = (key + digest(value.cpu().numpy().tobytes()) for key, value in tensors.items())
    return digest("".join(parts).encode())
