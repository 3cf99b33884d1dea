"""What is said about a case, a model or a note, for pages and reports alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.data import phantoms
from engine.data.labels import class_for, clinical_name
from engine.drawing import markup, viewer, words
from engine.errors import InputError
from engine.explain.methods import METHODS
from engine.model import Model
from engine.review.collection import Collection, OpenCase
from engine.store import exposure
from engine.store.models import TITLES
from engine.store.notes import Note, Topic

_EXPOSURES = {
    exposure.TRAINED: "Trained on",
    exposure.SAME_LESION: "Trained on this lesion",
    exposure.VALIDATED: "Validation lesion",
    exposure.VALIDATED_LESION: "Validation lesion",
}
_SOURCES = {
    "isic2018": "ISIC 2018",
    "isic2018-task2": "ISIC 2018 Task 2",
    "isic2019": "ISIC 2019",
    "ham10000": "HAM10000",
    "milk10k": "MILK10k",
    "acral": "acral lesions",
}


def title(case: OpenCase, name: str, revealed: bool = True) -> str:
    row = case.row
    facts = [row.sex, row.age and f"age {row.age}", row.site, row.split and f"{row.split} split"]
    if revealed and row.label:
        confirmed = f" ({row.confirmed_by.replace('_', ' ')})" if row.confirmed_by else ""
        facts.insert(0, f"Recorded diagnosis: {clinical_name(row.label)}{confirmed}")
    flags = [case.watermark] if case.watermark else []
    return markup.title(name, [fact for fact in facts if fact], flags)


def tile(collection: Collection, row: Any, blind: bool) -> dict[str, Any]:
    """A gallery's `picture`, `lines` and `flags`. `row` is one of the scored cases."""
    try:
        picture = viewer.as_uri(collection.thumbnail(row))
    except InputError as error:
        return {"flags": ["Unreadable"], "lines": [] if blind else [str(error)]}
    flags = ["Synthetic"] if row.origin == phantoms.SYNTHETIC else []
    if blind:
        return {"picture": picture, "flags": flags}
    lines = [clinical_name(row.label)] if row.label else []
    if row.out_of_scope:
        flags.append("Out of scope")
    elif row.known:
        mark = "" if not row.truth else "✓ " if row.truth == row.predicted else "✗ "
        lines.append(f"{mark}Model: {clinical_name(row.predicted)} {words.percent(row.confidence)}")
    if row.label and not row.truth:
        flags.append("The model has no such class")
    if row.exposure in _EXPOSURES:
        flags.append(_EXPOSURES[row.exposure])
    return {"picture": picture, "flags": flags, "lines": lines}


def answers(
    case: OpenCase, models: Sequence[Model], masked: Mapping[str, np.ndarray] | None = None
) -> str:
    """With `masked` probabilities by model, the bars show those and a tick the unedited ones."""
    return markup.answers([_readout(case, m, (masked or {}).get(m.name)) for m in models])


def _readout(case: OpenCase, model: Model, masked: np.ndarray | None) -> markup.Readout:
    if refusal := case.refusal(model):
        return markup.Readout(model.name, model.title, flags=[refusal])
    answer, label = model.answer(case.subject(model).prediction), case.row.label
    flags = [flag] if (flag := case.flag(model)) else []
    if met := exposure.DESCRIPTIONS.get(case.exposure(model)):
        flags.append(f"{model.title} {met}.")
    if label and not class_for(label, model.card.classes):
        flags.append(f"It has no class for {clinical_name(label)}, so it cannot be right.")
    remarks = answer.remarks if masked is None and not case.synthetic else []
    if not answer.calibrated:
        remarks.append(words.UNCALIBRATED)
    if model.stored.familiarity is None:
        remarks.append("Its training images are unknown, so it cannot say if one is unlike them.")
    readout = markup.Readout(
        model.name, model.title, answer.probabilities, flags=flags, remarks=remarks
    )
    if masked is None:
        return readout
    shown = dict(zip(model.card.classes, masked.tolist(), strict=True))
    return replace(readout, probabilities=shown, unedited=answer.probabilities)


def map_title(model: str, method: str, key: str, known: Mapping[str, Model]) -> str:
    """Of the map that a note is about, which may not be the one that is drawn today."""
    title = f"{TITLES.get(model, model)} · {METHODS[method].title if method in METHODS else method}"
    return title + " (earlier weights)" * (model in known and known[model].key != key)


def topic_title(topic: Topic, known: Mapping[str, Model]) -> str:
    name = map_title(topic.model, topic.method, topic.model_key, known)
    return f"{name}, {words.class_title(topic.target, topic.versus)}"


def notes(entries: Sequence[Note], known: Mapping[str, Model]) -> str:
    return markup.notes(entries, [topic_title(note.topic, known) for note in entries])


def trained_on(model: Model) -> str:
    """Each source with its number of training images, or "" if the card does not say."""
    data = model.card.training.get("data")
    if not data:
        return ""
    counts = data["train"].get("sources") or {data["name"]: data["train"]["images"]}
    return ", ".join(f"{_SOURCES.get(name, name)} ({n:,} images)" for name, n in counts.items())


def _recipe(made: dict[str, Any]) -> str:
    said = f"{made['recipe']['name']}, {made['recipe']['epochs']:g} epochs, seed {made['seed']}"
    for source in ("taught_by", "started_from"):
        if made.get(source):
            said += f"; {source.replace('_', ' ')} ({_recipe(made[source])})"
    return said


def model_card(model: Model) -> str:
    card, made, fit = model.card, model.card.training, model.card.preprocessing
    view = "the whole frame" if fit.fit == "resize" else "the centre of the frame"
    facts = {
        "Network": f"{card.network.architecture} on {card.network.backbone}",
        "Input": f"{view} at {fit.input_size}×{fit.input_size}",
        "Classes": ", ".join(map(clinical_name, card.classes)),
    }
    if made:
        data = made["data"]
        facts |= {
            "Trained on": trained_on(model),
            "Validated on": f"{data['validation']['images']:,} images, split by {data['split_by']}",
            "Recipe": _recipe(made),
            "Run": f"{made['minutes']:g} minutes on {made['hardware']}",
            "Commit": made["commit"] or "not recorded",
        }
    return markup.facts(facts | {"Licence": card.licence, "Weights": model.key[:12]})
