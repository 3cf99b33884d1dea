"""The viewer's code, and what it is given: a scene of one photo, with a panel for each map."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data import images
from engine.data.preprocessing import Pixels
from engine.drawing import words
from engine.explain import colours, methods
from engine.explain.cells import weigh
from engine.explain.heatmap import Floats, Heatmap, Target, quantise
from engine.explain.method import Method
from engine.explain.subject import Explainable, Subject
from engine.networks.spec import GRID, LOCAL_INPUT, STRIDE, WINDOW
from engine.store.card import Card

Panel = dict[str, Any]
Scene = dict[str, Any]
HERE = Path(__file__).parent
CSS = (HERE / "viewer.css").read_text("utf-8")
# The parts share one scope, since a component is a single inline module.
JS = "\n".join((HERE / f"{name}.js").read_text("utf-8") for name in ("paint", "tools", "viewer"))
LONGEST_SIDE = 4096
PHOTO = {"title": "Photo"}
_STREAMS = {"cti": "Colour-texture", "ei": "Edge"}


def as_uri(jpeg: bytes) -> str:
    """Pictures travel inside the session's own messages, so no address ever serves one."""
    return "data:image/jpeg;base64," + _base64(jpeg)


def picture(pixels: Pixels, longest: int = LONGEST_SIDE) -> str:
    shown = colours.fit_within(pixels, longest)
    return as_uri(images.encode(shown, "JPEG", quality=95, subsampling=0))


def outlines(mask: NDArray[np.bool_]) -> list[list[list[float]]]:
    """Closed paths of (x, y), as shares of the width and height."""
    found = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_KCOS)[0]
    return [((path[:, 0] + 0.5) / mask.shape[::-1]).round(4).tolist() for path in found]


def caption(subject: Subject, method: Method, target: Target, flag: str) -> Panel:
    """A panel without its map: whose map it is, for which class, and how to read it."""
    card = subject.model.card
    versus = "" if target.versus is None else card.classes[target.versus]
    about = words.class_title(card.classes[target.index], versus)
    if subject.prediction.predicted != target.index:
        about += " (not its first choice)"
    return {
        "title": words.map_title(subject.model.title, method),
        "about": "" if method.name in methods.BASELINES else about,
        "reading": methods.reading(method, card),
        "flag": flag,
    }


def packed(heatmap: Heatmap, method: Method, card: Card) -> dict[str, Any]:
    """A panel's `map`: its values, its place and its scales."""
    levels, step, base = quantise(heatmap.values)
    fixed = colours.scale_for(heatmap, method, card)
    own = colours.scale_for(heatmap, method, card, fixed=False)
    return {
        "levels": _base64(levels.tobytes()),
        "shape": levels.shape,
        "step": step,
        "base": base,
        "extent": heatmap.extent,
        "seen": heatmap.seen,
        "crop": heatmap.crop or (heatmap.seen, heatmap.seen),
        "signed": method.signed,
        "unit": method.unit,
        "fixed": (fixed.low, fixed.high),
        "own": (own.low, own.high),
        "blank": fixed.blank,
    }


def windows(model: Explainable, cells: Floats, target: Target) -> dict[str, Any]:
    """What hovering shows: each window's evidence in each stream."""
    card = model.card
    names = [_STREAMS[stream] for stream in card.network.streams] or ["Evidence"]
    values = weigh(cells, target).astype(float).round(2).reshape(len(names), -1).tolist()
    return {
        "model": model.title,
        "seen": card.preprocessing.seen,
        "grid": _grid(cells.shape[-1], card.geometry.input),
        "streams": list(zip(names, values, strict=True)),
    }


def scene(photo: str, aspect: float, panels: Sequence[Panel], **extras: Any) -> Scene:
    """`extras` may be `id`, `watermark`, `windows`, `tool`, and paths: `outline`, `region`."""
    return {
        "photo": photo,
        "aspect": aspect,
        "outline": [],
        "panels": list(panels),
        "palettes": [_base64(colours.palette(signed).tobytes()) for signed in (False, True)],
        "opacity": colours.OPACITY,
        "grid": _grid(GRID, LOCAL_INPUT),
    } | extras


def _grid(cells: int, side: int) -> dict[str, float]:
    return {"cells": cells, "stride": STRIDE / side, "window": WINDOW / side}


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
