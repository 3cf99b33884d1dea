"""Drawn regions and lesion masks, and how well a map agrees with one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from engine.data import images
from engine.errors import InputError
from engine.evaluation.metrics import area_under_roc
from engine.explain.cells import cell_map
from engine.explain.heatmap import Heatmap, Target, pixel_centres
from engine.masking.windows import Mask, mask_of, sample_mask
from engine.model import Model
from engine.networks.spec import GRID, LOCAL_INPUT
from engine.progress import Track
from engine.review.collection import Collection

MAX_DRAWING = 30_000  # characters, so that a drawing fits in a link
_SHAPE = re.compile(r"w\d{1,2}\.\d{1,2}|(?:b\d{1,3}|p)(?:\.\d{1,3}\.\d{1,3})+")
_OUTSIDE = "outside-share"
_CENTRES = pixel_centres(LOCAL_INPUT)


def rasterise(shapes: Sequence[str], aspect: float) -> Mask:
    """A 225×225 mask from a drawing on a photograph whose width is `aspect` times its height.

    A shape is a window `wROW.COLUMN`, a brush stroke `bWIDTH.X.Y.X.Y...` or a filled polygon
    `p.X.Y.X.Y...`. X and WIDTH are in thousandths of the photograph's width, Y of its height.
    """
    if sum(map(len, shapes)) > MAX_DRAWING or not all(map(_SHAPE.fullmatch, shapes)):
        raise InputError("The drawing in this link is damaged or too long.")
    size = np.array([min(aspect, 1), min(1 / aspect, 1)]) * 900
    canvas, windows = np.zeros(size[::-1].round().astype(int).clip(1), np.uint8), []
    for shape in shapes:
        first, *numbers = shape[1:].split(".")
        if shape[0] == "w":
            windows.append((min(int(first), GRID - 1), min(int(numbers[0]), GRID - 1)))
            continue
        points = (np.array(numbers, float).reshape(-1, 2) / 1000 * size).astype(np.int32)
        if shape[0] == "p":
            cv2.fillPoly(canvas, [points], (1,))
        else:
            width = max(round(int(first) / 1000 * size[0]), 1)
            cv2.polylines(canvas, [np.vstack([points[:1], points])], False, (1,), width)
    return on_frame(canvas > 0) | mask_of(windows)


def on_frame(mask: Mask) -> Mask:
    return sample_mask(mask, _CENTRES, _CENTRES)


def read_region(content: bytes, name: str, aspect: float) -> Mask:
    """A white-on-black mask of the whole photograph, at any size of the same shape."""
    mask = images.decode_mask(content, name)
    # A square photograph may be a squashed copy, whose mask keeps the original's shape.
    if aspect != 1 and abs(mask.shape[1] / mask.shape[0] / aspect - 1) > 0.02:
        raise InputError(f"{name} is {mask.shape[1]}×{mask.shape[0]}: not the photograph's shape.")
    return on_frame(mask)


def encode_region(mask: Mask) -> bytes:
    return images.encode(mask.astype(np.uint8) * np.uint8(255)) if mask.any() else b""


def decode_region(content: bytes) -> Mask:
    return images.decode_mask(content, "The region") if content else mask_of([])


@dataclass(frozen=True)
class Agreement:
    inside: float  # the share of the map's positive values that lies in the region
    area: float  # the region's share of the frame, which is what chance would give
    auc: float  # the chance that a pixel inside outranks one outside
    peak_inside: bool


def agreement(heatmap: Heatmap, region: Mask) -> Agreement:
    inside = heatmap.share_inside(on_frame(region))
    values, region = heatmap.resized(LOCAL_INPUT, LOCAL_INPUT).ravel(), on_frame(region).ravel()
    auc = area_under_roc(values, region, np.ones((1, len(values))))[0]
    return Agreement(float(inside), float(region.mean()), float(auc), bool(region[values.argmax()]))


def outside_shares(
    collection: Collection, model: Model, cases: pd.DataFrame, track: Track
) -> pd.Series:
    """How much of the evidence for the predicted class lies outside the lesion's mask.

    It is NaN where the mask cannot be read.
    """
    results, card = collection.results, model.card
    if not card.pooled_head:
        raise InputError(f"{model.title} has no evidence map; choose another model.")
    keys = cases["digest"] + cases["mask_digest"]
    missing = cases[~keys.isin(list(results.items(model.key, _OUTSIDE)))]
    work = zip(missing.itertuples(), results.cells(model.key, missing["digest"]), strict=True)
    for case, cells in track(work, len(missing), "Comparing evidence with the lesion masks"):
        try:
            mask = collection.dataset.lesion_mask(case)
        except InputError as error:
            collection.note_unreadable(f"{case.id}'s mask", error)
            continue
        assert mask is not None
        frame: tuple[int, ...] = (card.geometry.frame,) * 2
        if not card.preprocessing.square_frames:
            frame = model.subject(collection.dataset.photo(case)).frame.shape
        placed = cell_map(card, cells, Target(model.class_index(case.predicted)), frame)
        share = np.nan_to_num(placed.share_inside(~on_frame(mask)))
        results.put_item(model.key, _OUTSIDE, case.digest + case.mask_digest, b"%.4f" % share)
    stored = results.items(model.key, _OUTSIDE)
    return pd.Series([float(stored.get(key, np.nan)) for key in keys], cases.index, float)
