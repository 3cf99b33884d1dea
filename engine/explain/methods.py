"""The one table of explanation methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from engine.errors import InputError
from engine.explain import attributions, baselines, cam, local_maps
from engine.explain.heatmap import Floats, Heatmap, Target, compress, expand
from engine.explain.subject import Subject
from engine.models.card import Card
from engine.models.spec import GRID, WINDOW, Stream

Compute = Callable[[Subject, Target], Floats]
Needs = Literal["anything", "local", "both streams", "pooled head", "stages"]
_NEEDS: dict[Needs, tuple[str, Callable[[Card], bool]]] = {
    "anything": ("any model", lambda card: True),
    "local": ("a local model, such as ect-bofm", lambda card: card.network.is_local),
    "both streams": (
        "a local model with both streams, such as ect-bofm",
        lambda card: card.network.is_local and len(card.network.streams) == 2,
    ),
    "pooled head": ("a model with a pooled linear head", lambda card: card.pooled_head),
    "stages": ("a CNN, ViT or Swin", lambda card: not card.network.has_grid),
}


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    needs: Needs
    signed: bool
    unit: str
    reading: str  # one plain sentence on how to read the picture
    compute: Compute
    on_grid: Compute | None = None  # the same map, with each of the 625 windows' own value
    # The share of the model's evidence scale at which colour saturates. None: the map's range.
    limit: float | None = None
    floor: float = 0.01  # a map with no more contrast than this is noise
    settings: tuple[float, ...] | None = None  # set for the slow ones, which are stored

    def fits(self, card: Card) -> bool:
        return _NEEDS[self.needs][1](card)

    @property
    def requirement(self) -> str:
        return _NEEDS[self.needs][0]


def _evidence(name: str, title: str, stream: Stream | None, reading: str) -> Method:
    fine, grid = (partial(local_maps.evidence, fine=f, stream=stream) for f in (True, False))
    needs: Needs = "both streams" if stream else "local"
    return Method(name, title, needs, True, "logits", reading, fine, grid, 1.0, settings=())


def _paper(name: str, title: str, stream: Stream | None, reading: str) -> Method:
    fine, grid = (partial(local_maps.paper_map, fine=f, stream=stream) for f in (True, False))
    return Method(
        name, title, "both streams", False, "gated logits", reading, fine, grid, settings=()
    )


_SIGNS = "Yellow speaks for the class and blue against it"
_OWN = "scaled to this image's own range"
_GATED = (
    "Each patch's score times its {} gate. The streams share that score, so their maps look alike."
)
_TABLE = (
    _evidence("evidence", "Evidence", None, f"{_SIGNS}; averaged, the patches give its score."),
    _evidence("evidence-cti", "Colour-texture evidence", "cti", f"{_SIGNS}, in this stream."),
    _evidence("evidence-ei", "Edge evidence", "ei", f"{_SIGNS}, in this stream."),
    _paper("overall", "Overall", None, f"Brighter patches count more for the class; {_OWN}."),
    _paper("cti", "Colour-texture", "cti", _GATED.format("colour-texture")),
    _paper("ei", "Edge", "ei", _GATED.format("edge")),
    Method(
        "cam", "CAM", "pooled head", True, "logits",
        f"{_SIGNS}; in a global model each coarse cell has seen far beyond where it is drawn.",
        cam.cam, limit=1.0,
    ),
    Method(
        "gradcam", "Grad-CAM", "anything", False, "logits a cell",
        f"Brighter areas raise the class's score; {_OWN}.",
        cam.grad_cam, floor=1e-5,
    ),
    Method(
        "gradcam-earlier", "Grad-CAM, earlier stage", "stages", False, "logits a cell",
        "Grad-CAM one stage earlier: finer, but further from the decision.",
        cam.grad_cam_earlier, floor=1e-6, settings=(),
    ),
    Method(
        "integrated-gradients", "Integrated gradients", "anything", True, "logits a pixel",
        f"{_SIGNS}, pixel by pixel, compared with a plain grey image.",
        attributions.integrated_gradients, limit=5e-4, floor=1e-6,
        settings=(attributions.INTEGRATION_STEPS,),
    ),
    Method(
        "smoothgrad", "SmoothGrad", "anything", False, "gradient size",
        "The score is most sensitive to brighter pixels, either way; all classes can look alike.",
        attributions.smoothgrad, floor=1e-7,
        settings=(attributions.NOISY_COPIES, attributions.NOISE),
    ),
    Method(
        "occlusion", "Occlusion", "anything", True, "logits",
        "Hiding a yellow area lowers the class's score; hiding a blue one raises it.",
        attributions.occlusion, limit=0.015, floor=1e-3,
        settings=(attributions.OCCLUSION_WINDOW, attributions.OCCLUSION_STRIDE),
    ),
    Method(
        "sobel", "Edges (baseline)", "anything", False, "edge strength",
        "The photograph's own edges; no model is involved.", baselines.sobel, floor=1.0,
    ),
    Method(
        "centre", "Centre (baseline)", "anything", False, "closeness",
        "Nearness to the middle; no model is involved.", baselines.centre,
    ),
    Method(
        "random", "Random (baseline)", "anything", False, "chance",
        "Random numbers; no model is involved.", baselines.random, baselines.random,
    ),
)  # fmt: skip
METHODS = {method.name: method for method in _TABLE}
BASELINES = ("sobel", "centre", "random")


def methods_for(card: Card) -> list[Method]:
    return [method for method in _TABLE if method.fits(card)]


def get_method(name: str, card: Card) -> Method:
    method = METHODS.get(name)
    if method is None or not method.fits(card):
        cause = f"{name} needs {method.requirement}" if method else f"There is no method {name!r}"
        fitting = ", ".join(other.name for other in methods_for(card))
        raise InputError(f"{cause}. This model takes {fitting}.")
    return method


def heatmap(subject: Subject, method: Method, target: Target, coarse: bool = False) -> Heatmap:
    """The raw map. `coarse` asks for the 25×25 grid, where the method has one."""
    compute = method.on_grid if coarse and method.on_grid else method.compute
    return _placed(subject, method, compute(subject, target))


def without_padding(raw: Heatmap, method: Method) -> Heatmap:
    """For drawing: near the border, a stride-1 map takes the nearest window inside the image.

    Windows there reach into padding that the prediction never saw, and light up at its edge.
    """
    if raw.on_grid or not method.on_grid:
        return raw
    margin = WINDOW // 2
    return replace(raw, values=np.pad(raw.values[margin:-margin, margin:-margin], margin, "edge"))


def is_ready(subject: Subject, method: Method, target: Target) -> bool:
    """Whether `display_map` would answer at once."""
    return method.settings is None or _stored(subject, method, target) is not None


def display_map(subject: Subject, method: Method, target: Target) -> Heatmap:
    """The map as it is stored: a slow one is computed once, and rounded the first time too."""
    if method.settings is None or subject.results is None:
        return without_padding(heatmap(subject, method, target), method)
    content = _stored(subject, method, target)
    if content is None:
        content = compress(without_padding(heatmap(subject, method, target), method).values)
        subject.results.put_item(
            subject.model.key, storage_key(method, target), subject.digest, content
        )
    return _placed(subject, method, expand(content))


def storage_key(method: Method, target: Target) -> str:
    return f"{method.name}{method.settings}:{target.index}-{target.versus}"


def _stored(subject: Subject, method: Method, target: Target) -> bytes | None:
    results = subject.results
    return (
        results.item(subject.model.key, storage_key(method, target), subject.digest)
        if results
        else None
    )


def _placed(subject: Subject, method: Method, values: Floats) -> Heatmap:
    if not np.isfinite(values).all():
        raise InputError(f"{method.title} is not finite for this image and model.")
    card = subject.model.card
    windowed = card.network.has_grid or method.on_grid is not None
    on_grid = windowed and values.shape == (GRID, GRID)
    return Heatmap(values.astype(np.float32), card.preprocessing.seen, on_grid)
