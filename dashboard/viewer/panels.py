"""What the viewer is given: a photograph, and maps with their scales."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from dashboard.readouts import SYNTHETIC, class_title
from engine.data import images
from engine.data.labels import clinical_name
from engine.data.preprocessing import Pixels
from engine.explain import colours, methods
from engine.explain.heatmap import Floats, Heatmap, Target, quantise
from engine.explain.local_maps import weigh
from engine.explain.methods import Method
from engine.masking.curves import Curve, Protocol, masking_curve
from engine.model import Model
from engine.networks.spec import GRID, LOCAL_INPUT, STRIDE, WINDOW
from engine.review.collection import OpenCase
from engine.review.regions import outlines
from engine.store.notes import Topic

HERE = Path(__file__).parent
CSS = (HERE / "viewer.css").read_text("utf-8")
# The parts share one scope, since a component is a single inline module.
JS = "\n".join((HERE / f"{name}.js").read_text("utf-8") for name in ("paint", "tools", "viewer"))
LONGEST_SIDE = 4096
PHOTO = {"title": "Photograph"}
_STREAMS = {"cti": "Colour-texture", "ei": "Edge"}
_SAME_AS_CAM = (
    "Here Grad-CAM is CAM's positive part rescaled, so the two do not confirm each other."
)
_RESNET_DRIFT = "Enlarged as published, it lies up to half a cell too low and too far right."
_PHOTOS: WeakKeyDictionary[OpenCase, str] = WeakKeyDictionary()


def as_uri(jpeg: bytes) -> str:
    """Pictures travel inside the session's own messages, so no address ever serves one."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def picture(pixels: Pixels, longest: int = LONGEST_SIDE) -> str:
    shown = colours.fit_within(pixels, longest)
    return as_uri(images.encode(shown, "JPEG", quality=95, subsampling=0))


def _title(model: Model, method: Method) -> str:
    return method.title if method.name in methods.BASELINES else f"{model.title} · {method.title}"


def map_options(models: Mapping[str, Model]) -> dict[str, str]:
    """By `model:method`. The baselines are the same for every model, and are listed once."""
    first = next(iter(models.values()))
    return {
        f"{model.name}:{method.name}": _title(model, method)
        for model in models.values()
        for method in methods.methods_for(model.card)
        if method.name not in methods.BASELINES or model is first
    }


def default_guides(models: Mapping[str, Model]) -> list[str]:
    """The paper's masking experiment, and the evidence map."""
    wanted = [
        "ect-bofm:evidence",
        "ect-bofm:overall",
        "resnet50:cam",
        f"{next(iter(models))}:random",
    ]
    return [name for name in wanted if name in map_options(models)]


def default_maps(models: Mapping[str, Model], leading: Model, brief: bool = False) -> list[str]:
    own = ("evidence",) if brief else ("evidence", "overall", "cti", "ei")
    wanted = [f"{leading.name}:{name}" for name in own]
    if not leading.card.network.is_local:
        wanted = [f"{leading.name}:{'cam' if leading.card.pooled_head else 'gradcam'}"]
    wanted += ["resnet50:cam"]
    wanted += [] if brief else ["resnet50:gradcam", "malafformer:gradcam"]
    wanted += ["ect-bofm:evidence"]
    options = map_options(models)
    return [name for name in dict.fromkeys(wanted) if name in options]


@dataclass(frozen=True)
class MapView:
    """One model's map of one case, for a class or a pair given by their codes."""

    case: OpenCase
    model: Model
    method: Method
    code: str
    versus: str = ""

    @classmethod
    def named(
        cls, name: str, case: OpenCase, models: Mapping[str, Model], code: str, versus: str = ""
    ) -> "MapView":
        model, _, method = name.rpartition(":")
        return cls(case, models[model], methods.METHODS[method], code, versus)

    @property
    def title(self) -> str:
        return _title(self.model, self.method)

    @property
    def topic(self) -> Topic:
        names = self.model.name, self.method.name, self.model.key
        return Topic(self.case.row.digest, *names, self.code, self.versus)

    @property
    def withheld(self) -> str:
        for code in filter(None, (self.code, self.versus)):
            if code not in self.model.card.classes:
                return f"This model has no class for {clinical_name(code)}."
        return "Out of scope for this model." if self.case.out_of_scope(self.model) else ""

    @property
    def target(self) -> Target:
        return self.model.target(self.case.subject(self.model), self.code, self.versus)

    @property
    def pending(self) -> bool:
        subject = self.case.subject(self.model)
        return not self.withheld and not methods.is_ready(subject, self.method, self.target)

    def curve(self, judge: Model, protocol: Protocol) -> Curve:
        subjects = self.case.subject(judge), self.case.subject(self.model)
        return masking_curve(*subjects, self.method.name, protocol)

    def heatmap(self) -> Heatmap:
        return methods.display_map(self.case.subject(self.model), self.method, self.target)

    def panel(self, heatmap: Heatmap | None = None) -> dict[str, Any]:
        """Never waits: a map that is not ready shows its 25×25 grid, or only a notice."""
        method, subject = self.method, self.case.subject(self.model)
        baseline = method.name in methods.BASELINES
        if self.withheld:
            return {"title": self.title, "notice": self.withheld}
        about = class_title(self.code, self.versus)
        if subject.prediction.predicted != self.target.index:
            about += " (not its first choice)"
        card = self.model.card
        reading = [method.reading]
        if method.name == "gradcam" and card.pooled_head:
            reading.append(_SAME_AS_CAM)
        if "cam" in method.name and card.network.backbone.startswith("resnet"):
            reading.append(_RESNET_DRIFT)
        panel: dict[str, Any] = {
            "title": self.title,
            "about": "" if baseline else about,
            "reading": " ".join(reading),
        }
        if heatmap is None and self.pending:
            if not method.on_grid:
                return panel | {"notice": "Computing…", "pending": True}
            heatmap = methods.heatmap(subject, method, self.target, coarse=True)
            panel = panel | {"pending": True}
        return panel | {"map": self._map(heatmap or self.heatmap())}

    def _map(self, heatmap: Heatmap) -> dict[str, Any]:
        levels, step, base = quantise(heatmap.values)
        fixed, own = (
            colours.scale_for(heatmap, self.method, self.model.card, f) for f in (True, False)
        )
        return {
            "levels": base64.b64encode(levels.tobytes()).decode(),
            "shape": levels.shape,
            "step": step,
            "base": base,
            "extent": heatmap.extent,
            "seen": heatmap.seen,
            "crop": heatmap.crop or (heatmap.seen, heatmap.seen),
            "signed": self.method.signed,
            "unit": self.method.unit,
            "fixed": (fixed.low, fixed.high),
            "own": (own.low, own.high),
            "blank": fixed.blank,
        }


def brief_views(case: OpenCase, models: Mapping[str, Model], leading: Model) -> list[MapView]:
    """What is presented of a case: the main maps, and any that a note is about."""
    code, options = case.predicted(leading), map_options(models)
    wanted = [(name, code, "") for name in default_maps(models, leading, brief=True)]
    for note in case.collection.notes.latest(case.row.digest):
        name = f"{note.model}:{note.method}"
        # Today's map is not the one that a note on earlier weights speaks of.
        if name in options and note.model_key == models[note.model].key:
            wanted.append((name, note.target or code, note.versus))
    return [MapView.named(name, case, models, *pair) for name, *pair in dict.fromkeys(wanted)]


def windows(view: MapView, cells: Floats | None = None) -> dict[str, Any] | None:
    """What hovering shows: each window's evidence in each stream of a local model."""
    card = view.model.card
    if not card.network.is_local or view.withheld:
        return None
    cells = view.case.subject(view.model).prediction.cells if cells is None else cells
    names = [_STREAMS[stream] for stream in card.network.streams] or ["Evidence"]
    values = weigh(cells, view.target).astype(float).round(2).reshape(len(names), -1).tolist()
    streams = list(zip(names, values, strict=True))
    seen, grid = card.preprocessing.seen, _grid(cells.shape[-1], card.geometry.input)
    return {"model": view.model.title, "seen": seen, "grid": grid, "streams": streams}


def _grid(cells: int, side: int) -> dict[str, float]:
    return {"cells": cells, "stride": STRIDE / side, "window": WINDOW / side}


def scene(case: OpenCase, panels: Sequence[dict[str, Any]], **extras: Any) -> dict[str, Any]:
    """`extras` may be `windows`, `tool`, `region` (outlines) and another `photo`."""
    if case not in _PHOTOS:
        _PHOTOS[case] = picture(case.photo)
    lesion = case.lesion_mask
    return {
        "id": case.row.digest,
        "photo": _PHOTOS[case],
        "aspect": case.aspect,
        "watermark": SYNTHETIC if case.synthetic else "",
        "outline": [] if lesion is None else outlines(lesion),
        "panels": list(panels),
        "palettes": [
            base64.b64encode(colours.palette(s).tobytes()).decode() for s in (False, True)
        ],
        "opacity": colours.OPACITY,
        "grid": _grid(GRID, LOCAL_INPUT),
    } | extras
