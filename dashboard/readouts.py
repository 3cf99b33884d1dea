"""A case's title, the models' answers and the notes as HTML, for pages and reports alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from dashboard.text import percent
from engine.data.labels import class_for, clinical_name
from engine.explain.methods import METHODS
from engine.model import Model
from engine.review.collection import OpenCase
from engine.store.exposure import DESCRIPTIONS
from engine.store.models import TITLES
from engine.store.notes import Note, Topic

HERE = Path(__file__).parent
TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE), autoescape=True)
SYNTHETIC = "Synthetic phantom: not a real lesion"
_MACROS: Any = TEMPLATES.get_template("readouts.html").module


def title(case: OpenCase, name: str, revealed: bool = True) -> str:
    row = case.row
    facts = [row.sex, row.age and f"age {row.age}", row.site, row.split and f"{row.split} split"]
    if revealed and row.label:
        confirmed = f" ({row.confirmed_by.replace('_', ' ')})" if row.confirmed_by else ""
        facts.insert(0, f"Recorded diagnosis: {clinical_name(row.label)}{confirmed}")
    return _MACROS.title(name, filter(None, facts), [SYNTHETIC] * case.synthetic)


def bare_title(name: str) -> str:
    return _MACROS.title(name, [], [])


def answers(
    case: OpenCase, models: Sequence[Model], masked: Mapping[str, np.ndarray] | None = None
) -> str:
    """With `masked` probabilities by model, the bars show those and a tick the unedited ones."""
    return _MACROS.answers([_card(case, m, masked.get(m.name) if masked else None) for m in models])


def _card(case: OpenCase, model: Model, masked: np.ndarray | None) -> dict[str, Any]:
    card: dict[str, Any] = {"name": model.name, "title": model.title, "rows": [], "remarks": []}
    if reason := case.out_of_scope(model):
        return card | {"flags": [f"Out of scope: {reason}. No answer is shown."]}
    subject, classes, label = case.subject(model), model.card.classes, case.row.label
    shown = subject.probabilities if masked is None else masked
    card["rows"] = [
        {
            "name": clinical_name(code),
            "text": percent(shown[i]),
            "width": round(100 * shown[i], 1),
            "top": i == shown.argmax(),
            "before": None if masked is None else round(100 * subject.probabilities[i], 1),
        }
        for i, code in enumerate(classes)
    ]
    met = DESCRIPTIONS.get(case.exposure(model))
    card["flags"] = [f"{model.title} {met}."] if met else []
    if label and not class_for(label, classes):
        card["flags"].append(f"It has no class for {clinical_name(label)}, so it cannot be right.")
    if model.card.calibration.set_thresholds is None:
        card["remarks"].append("Not calibrated, and not checked for unfamiliar images.")
    elif masked is None and not case.synthetic:
        answer = model.answer(subject.prediction)
        possible = ", ".join(clinical_name(code) for code in answer.prediction_set)
        card["remarks"].append(f"Its shortlist, which misses about 1 time in 10: {possible}.")
        if answer.possibly_malignant is not None:
            side = "Above" if answer.possibly_malignant else "Below"
            card["remarks"].append(f"{side} its threshold for malignancy, set for 95% sensitivity.")
    return card


def map_title(model: str, method: str, key: str, known: Mapping[str, Model]) -> str:
    """Of the map that a note is about, which may not be the one that is drawn today."""
    title = f"{TITLES.get(model, model)} · {METHODS[method].title if method in METHODS else method}"
    return title + " (earlier weights)" * (model in known and known[model].key != key)


def class_title(target: str, versus: str) -> str:
    if not target:
        return "class not recorded"
    contrast = f" rather than {clinical_name(versus)}" if versus else ""
    return f"for {clinical_name(target)}{contrast}"


def topic_title(topic: Topic, known: Mapping[str, Model]) -> str:
    name = map_title(topic.model, topic.method, topic.model_key, known)
    return f"{name}, {class_title(topic.target, topic.versus)}"


def notes(entries: Sequence[Note], known: Mapping[str, Model]) -> str:
    titles = [topic_title(note.topic, known) for note in entries]
    return _MACROS.notes(entries, titles)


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
            "Data": f"{data['name']}: {data['train']['images']:,} training and"
            f" {data['validation']['images']:,} validation images, split by {data['split_by']}",
            "Recipe": _recipe(made),
            "Run": f"{made['minutes']:g} minutes on {made['hardware']}",
            "Commit": made["commit"] or "not recorded",
        }
    return _MACROS.facts(facts | {"Licence": card.licence, "Weights": model.key[:12]})
