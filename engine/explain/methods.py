"""The one list of explanation methods, and how their maps are placed and stored."""

import re
from dataclasses import replace

import numpy as np

from engine.errors import InputError
from engine.explain import (
    baselines,
    cam,
    gradcam,
    integrated_gradients,
    local_maps,
    occlusion,
    smoothgrad,
)
from engine.explain.cells import lies_off_centre, place
from engine.explain.heatmap import Floats, Heatmap, Target, compress, expand
from engine.explain.method import Method
from engine.explain.subject import Subject
from engine.networks.spec import WINDOW
from engine.store.card import Card

# The first that fits a model is its best-founded one.
_MODULES = (local_maps, cam, gradcam, integrated_gradients, smoothgrad, occlusion, baselines)
METHODS: dict[str, Method] = {m.name: m for module in _MODULES for m in module.METHODS}
BUILT_IN = tuple(METHODS)
BASELINES = tuple(method.name for method in baselines.METHODS)


def register_method(method: Method) -> None:
    """Add a method to the commands, pages and studies of this process, or replace an added one."""
    if not re.fullmatch(r"[a-z][a-z0-9-]*", method.name):
        raise InputError(f"{method.name!r} is not a name of small letters, digits and hyphens.")
    if method.name in BUILT_IN or method.name.startswith("rival-"):
        raise InputError(f"The name {method.name!r} is LesionLens's own; choose another.")
    METHODS[method.name] = method


def added() -> list[str]:
    return [name for name in METHODS if name not in BUILT_IN]


def methods_for(card: Card) -> list[Method]:
    """The baselines come last."""
    fitting = [method for method in METHODS.values() if method.fits(card)]
    return sorted(fitting, key=lambda method: method.name in BASELINES)


def get_method(name: str, card: Card) -> Method:
    method = METHODS.get(name)
    if method is None or not method.fits(card):
        cause = (
            f"{name} needs {method.needs.description}" if method else f"There is no method {name!r}"
        )
        fitting = ", ".join(other.name for other in methods_for(card))
        raise InputError(f"{cause}. This model takes {fitting}.")
    return method


def reading(method: Method, card: Card) -> str:
    """How to read this model's map."""
    said = [method.reading]
    if method.name == "gradcam" and card.pooled_head:
        said.append(
            "Here Grad-CAM is CAM's positive part rescaled, so the two do not confirm each other."
        )
    if method in (*cam.METHODS, *gradcam.METHODS) and lies_off_centre(card):
        said.append("Enlarged as published, it lies up to half a cell too low and too far right.")
    return " ".join(said)


def heatmap(subject: Subject, method: Method, target: Target, coarse: bool = False) -> Heatmap:
    """The raw map. `coarse` asks for the grid of windows, where the method has one."""
    compute = method.on_grid if coarse and method.on_grid else method.compute
    values = _checked(method, compute(subject, target))
    return _placed(subject, values, on_grid=compute is method.on_grid)


def without_padding(raw: Heatmap, method: Method) -> Heatmap:
    """For drawing: near the border, a stride-1 map takes the nearest window inside the image.

    Windows there reach into padding that the prediction never saw, and light up at its edge.
    """
    if raw.on_grid or not method.on_grid:
        return raw
    return raw if raw.crop else replace(raw, values=_from_inside(raw.values))


def _from_inside(values: Floats) -> Floats:
    margin = WINDOW // 2
    return np.pad(values[margin:-margin, margin:-margin], margin, "edge")


def is_ready(subject: Subject, method: Method, target: Target) -> bool:
    """Whether `display_map` would answer at once."""
    return method.settings is None or _stored(subject, method, target) is not None


def display_map(subject: Subject, method: Method, target: Target) -> Heatmap:
    """The map as it is stored: a slow one is computed once, and rounded the first time too."""
    if method.settings is None or subject.results is None:
        return without_padding(heatmap(subject, method, target), method)
    content = _stored(subject, method, target)
    if content is None:
        values = _checked(method, method.compute(subject, target))
        content = compress(_from_inside(values) if method.on_grid else values)
        subject.results.put_item(
            subject.model.key, storage_key(method, target), subject.digest, content
        )
    return _placed(subject, expand(content))


def storage_key(method: Method, target: Target) -> str:
    return f"{method.name}{method.settings}:{target.index}-{target.versus}"


def _stored(subject: Subject, method: Method, target: Target) -> bytes | None:
    results = subject.results
    return (
        results.item(subject.model.key, storage_key(method, target), subject.digest)
        if results
        else None
    )


def _checked(method: Method, values: Floats) -> Floats:
    if not isinstance(values, np.ndarray) or values.ndim != 2 or values.size < 2:
        raise InputError(f"{method.title} did not give a NumPy grid of more than one cell.")
    if not np.isfinite(values).all():
        raise InputError(f"{method.title} is not finite for this image and model.")
    return values.astype(np.float32)


def _placed(subject: Subject, values: Floats, on_grid: bool = False) -> Heatmap:
    return place(subject.model.card, values, subject.frame.shape, on_grid)
