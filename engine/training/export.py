"""From trained weights to a model folder. All is fitted on the weights as they are stored."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.data.preprocessing import Pixels
from engine.data.splits import related_groups
from engine.evaluation.calibration import fit_calibration
from engine.evaluation.familiarity import fit_familiarity
from engine.inference.adapter import Outputs
from engine.inference.classifier import Classifier
from engine.inference.inspection import inspected
from engine.networks.build import build_network
from engine.progress import Track
from engine.store import exposure, weights
from engine.store.calibration import Calibration
from engine.store.card import Card
from engine.store.models import CARD, WEIGHTS, StoredModel, save_model
from engine.store.workspace import Workspace
from engine.training import sampling
from engine.training.data import Part, TrainingData
from engine.training.recipe import Recipe

FAMILIARITY_IMAGES = 1200
ISIC_LICENCE = (
    "CC BY-NC 4.0, non-commercial use only, as are the ISIC images that it was trained on."
)


def export(
    state: dict[str, Tensor],
    recipe: Recipe,
    data: TrainingData,
    about: dict[str, Any],
    out: Path,
    track: Track,
) -> StoredModel:
    side = recipe.preprocessing.input_size
    network: Any = build_network(recipe.network, len(data.classes), input_size=side)
    network.load_state_dict(state)
    if recipe.logit_adjustment:
        first_source = next(iter(data.train.by_source().values()))
        counts = np.bincount(data.train.labels[first_source], minlength=len(data.classes))
        shift = torch.tensor(counts.clip(1)).log()
        shift -= shift.mean()
        network.get_classifier().bias.data -= recipe.logit_adjustment * shift
    packed = weights.pack(network.state_dict(), quantise=True)
    network.load_state_dict(weights.unpack(packed))
    classifier = inspected(Card(recipe.network, recipe.preprocessing, data.classes), network)

    validation = _outputs(classifier, data.validation.frames, track, "Calibrating")
    calibration = _calibrate(validation.logits.numpy(), data)
    # Drawn as in training, so that rare classes are familiar too.
    chances = sampling.chances(data.train, recipe.balance)
    count = min(FAMILIARITY_IMAGES, len(chances))
    drawn = np.random.default_rng(0).choice(len(chances), count, False, chances)
    training = _outputs(classifier, [data.train.frames[i] for i in drawn], track, "Learning scope")
    familiarity = fit_familiarity(training.pooled.numpy(), validation.pooled.numpy())

    parts = {"train": data.train, "validation": data.validation}
    from_isic = data.train.cases["id"].str.contains("ISIC_").any()
    parents = _parents(recipe)
    from_isic |= any(parent.card.licence == ISIC_LICENCE for parent in parents.values())
    lineage = {role: parent.card.training for role, parent in parents.items()}
    card = replace(
        classifier.card,
        calibration=calibration,
        licence=ISIC_LICENCE if from_isic else "That of the images that it was trained on.",
        training=about | {"data": _describe(data, parts)} | lineage,
    )
    if card.pooled_head:
        card = replace(card, evidence_scale=_evidence_scale(validation))
    met = {role: exposure.remember(part.fingerprinted()) for role, part in parts.items()}
    for parent in parents.values():  # what they have met, this model has met at second hand
        met = {role: np.union1d(keys, parent.exposure.keys[role]) for role, keys in met.items()}
    return save_model(out, card, packed, (familiarity, exposure.Exposure(met)))


def _calibrate(logits: NDArray[np.float32], data: TrainingData) -> Calibration:
    cases = data.validation.cases
    lesions = related_groups(cases, ("lesion",))
    kept = ~cases.assign(lesion=lesions).duplicated(["source", "lesion"]).to_numpy()
    by_source = list(cases[kept].groupby("source").indices.values())
    return fit_calibration(logits[kept], data.validation.labels[kept], data.classes, by_source)


def _parents(recipe: Recipe) -> dict[str, StoredModel]:
    """The models that a run learnt from."""
    parents = {"taught_by": Workspace().model(recipe.teacher)} if recipe.teacher else {}
    start = Path(recipe.initial_weights or "")
    if start.name == WEIGHTS and start.with_name(CARD).exists():
        parents["started_from"] = StoredModel(start.parent)
    return parents


def _outputs(classifier: Classifier, frames: list[Pixels], track: Track, label: str) -> Outputs:
    size = classifier.batch_size
    starts = range(0, len(frames), size)
    batches = [
        classifier.outputs(classifier.tensor(frames[start : start + size]))
        for start in track(starts, len(starts), label)
    ]
    return Outputs(*(torch.cat(field).cpu() for field in zip(*batches, strict=True)))


def _evidence_scale(outputs: Outputs) -> float:
    """What 99% of the predicted classes' cells stay under, to two digits."""
    cells = outputs.cells.sum(1)
    chosen = cells[torch.arange(len(cells)), outputs.logits.argmax(1)]
    others = (cells.sum(1) - chosen) / (cells.shape[1] - 1)
    return float(f"{max(np.quantile((chosen - others).abs(), 0.99), 0.1):.2g}")


def _describe(data: TrainingData, parts: dict[str, Part]) -> dict[str, Any]:
    return {"name": data.name, "split_by": data.grouped_by} | {
        role: {
            "images": len(part.cases),
            "lesions": int(related_groups(part.cases, ("lesion",)).nunique()),
            "classes": {code: int((part.cases["label"] == code).sum()) for code in data.classes},
            "sources": {name: len(rows) for name, rows in part.by_source().items()},
        }
        for role, part in parts.items()
    }
