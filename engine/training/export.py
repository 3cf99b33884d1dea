"""From trained weights to a model folder. All is fitted on the weights as they are stored."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine.data.preprocessing import Pixels
from engine.data.splits import related_groups
from engine.evaluation import exposure
from engine.evaluation.calibration import fit_calibration
from engine.evaluation.scope import fit_familiarity
from engine.models import weights
from engine.models.build import build_network
from engine.models.card import Card
from engine.models.classifier import Classifier, Outputs, has_pooled_head
from engine.progress import Track
from engine.store.models import CARD, WEIGHTS, StoredModel, save_model
from engine.store.workspace import Workspace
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
    network: Any = build_network(recipe.network, len(data.classes))
    network.load_state_dict(state)
    if recipe.lean:
        frequencies = torch.tensor(np.bincount(data.train.labels) / len(data.train.labels))
        shift = frequencies.log() - frequencies.log().mean()
        network.get_classifier().bias.data -= recipe.lean * shift
    packed = weights.pack(network.state_dict(), quantise=True)
    network.load_state_dict(weights.unpack(packed))
    classifier = Classifier(Card(recipe.network, recipe.preprocessing, data.classes), network)
    classifier.card = replace(classifier.card, pooled_head=has_pooled_head(classifier))

    validation = _outputs(classifier, data.validation.frames, track, "Calibrating")
    one_per_lesion = ~related_groups(data.validation.cases, ("lesion",)).duplicated().to_numpy()
    calibration = fit_calibration(
        validation.logits.numpy()[one_per_lesion],
        data.validation.labels[one_per_lesion],
        data.classes,
    )
    # Drawn as in training, so that rare classes are familiar too.
    chances = np.bincount(data.train.labels)[data.train.labels] ** -float(recipe.balance)
    count = min(FAMILIARITY_IMAGES, len(chances))
    drawn = np.random.default_rng(0).choice(len(chances), count, False, chances / chances.sum())
    training = _outputs(classifier, [data.train.frames[i] for i in drawn], track, "Learning scope")
    familiarity = fit_familiarity(training.pooled.numpy(), validation.pooled.numpy())

    parts = {"train": data.train, "validation": data.validation}
    from_isic = data.train.cases["id"].str.contains("ISIC_").any()
    sources = _sources(recipe)
    from_isic |= any(source.card.licence == ISIC_LICENCE for source in sources.values())
    lineage = {role: source.card.training for role, source in sources.items()}
    card = replace(
        classifier.card,
        calibration=calibration,
        licence=ISIC_LICENCE if from_isic else "That of the images that it was trained on.",
        training=about | {"data": _describe(data, parts)} | lineage,
    )
    if card.pooled_head:
        card = replace(card, evidence_scale=_evidence_scale(validation))
    met = {role: exposure.remember(part.fingerprinted()) for role, part in parts.items()}
    for source in sources.values():  # what they have met, this model has met at second hand
        met = {role: np.union1d(keys, source.exposure.keys[role]) for role, keys in met.items()}
    return save_model(out, card, packed, (familiarity, exposure.Exposure(met)))


def _sources(recipe: Recipe) -> dict[str, StoredModel]:
    """The models that a run learnt from."""
    sources = {"taught_by": Workspace().model(recipe.teacher)} if recipe.teacher else {}
    start = Path(recipe.initial_weights or "")
    if start.name == WEIGHTS and start.with_name(CARD).exists():
        sources["started_from"] = StoredModel(start.parent)
    return sources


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
        }
        for role, part in parts.items()
    }
