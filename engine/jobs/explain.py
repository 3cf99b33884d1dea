"""Files in, an overlay and a raw map for each out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from engine.data import overlays
from engine.drawing.words import scope_flag
from engine.errors import InputError
from engine.explain import colours, methods
from engine.files import replacing, write_bytes
from engine.jobs.inputs import Paths, decoded, find_images
from engine.model import Model, load_model
from engine.progress import Track, silent
from engine.store import outputs

LONGEST_OVERLAY = 2048


@dataclass(frozen=True)
class Explanations:
    written: dict[str, Path] = field(default_factory=dict)  # image id: its .npz
    remarks: dict[str, str] = field(default_factory=dict)  # out of scope, unfamiliar, nothing drawn
    failed: dict[str, str] = field(default_factory=dict)  # image id: the cause


def explain_files(
    paths: Paths,
    model: Model | str,
    method: str,
    out: Path | str,
    *,
    target: str | None = None,
    versus: str | None = None,
    track: Track = silent,
) -> Explanations:
    """Write `<image>.<method>.png` and `.npz` into `out`. docs/methods.md lists the arrays."""
    result = Explanations()
    found = find_images(paths, result.failed)
    files = {name: overlays.files(Path(out), name, method) for name in found}
    for pair in files.values():
        outputs.check(pair)
    model = model if isinstance(model, Model) else load_model(model)
    card, chosen = model.card, methods.get_method(method, model.card)
    for name in filter(None, (target, versus)):
        model.class_index(name)
    for name, photo in track(decoded(found, result.failed), len(found), "Explaining"):
        subject = model.subject(photo)
        try:
            wanted = model.target(subject, target, versus)
            heatmap = methods.heatmap(subject, chosen, wanted)
        except InputError as error:
            result.failed[name] = f"{name}: {error}"
            continue
        drawn = methods.without_padding(heatmap, chosen)
        scale, prediction = colours.scale_for(drawn, chosen, card), subject.prediction
        arrays: dict[str, Any] = {
            "map": heatmap.values,
            "extent": heatmap.extent,
            "colour_range": (scale.low, scale.high),
            "unit": chosen.unit,
            "model": model.name,
            "classes": card.classes,
            "target": card.classes[wanted.index],
            "versus": "" if wanted.versus is None else card.classes[wanted.versus],
            "logits": prediction.logits,
            "probabilities": subject.probabilities,
            "out_of_scope": prediction.out_of_scope,
        }
        if local := model.classifier.local:
            arrays |= {"cells": prediction.cells, "bias": local.bias.cpu().numpy()}
        shown = colours.fit_within(photo, LONGEST_OVERLAY)
        picture = colours.overlay(shown, drawn, scale, chosen.signed)
        map_path, picture_path = files[name]
        # Image by image, so that several runs can share a folder.
        with outputs.claim(files[name]):
            with replacing(map_path) as scratch, scratch.open("wb") as stream:
                np.savez(stream, **arrays)
            write_bytes(picture_path, overlays.encode(picture))
        result.written[name] = map_path
        flag = scope_flag(prediction.out_of_scope, prediction.unfamiliar)
        if remark := f"{flag} {scale.blank}".strip():
            result.remarks[name] = remark
    if not result.written:
        raise InputError(next(iter(result.failed.values())))
    return result
