"""Taking in a timm model that was trained elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.data.labels import parse_label
from engine.errors import InputError
from engine.models import weights
from engine.models.build import build_network, timm_preprocessing
from engine.models.card import Card
from engine.models.classifier import Classifier, has_pooled_head
from engine.models.spec import NetworkSpec
from engine.store.models import StoredModel, save_model
from engine.store.workspace import Workspace


def import_model(
    file: Path | str, timm_name: str, classes: Sequence[str], out: Path | str
) -> StoredModel:
    """Make a model folder from a state dict and its class names, in the order of its outputs.

    The weights are kept unrounded. Images are squashed whole to timm's size for the model and
    normalised as timm records; edit `preprocessing` in the card if training did otherwise.
    """
    codes, out = tuple(parse_label(name) for name in classes), Path(out)
    if len(set(codes) - {""}) != len(codes) or len(codes) < 2:
        raise InputError("Give two or more different class names.")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose another folder.")
    state, spec = weights.read_tensors(Path(file)), NetworkSpec("timm", timm_name)
    network = build_network(spec, len(codes))
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()[:160]
        cause = f"{file} is not a {timm_name} with {len(codes)} classes ({detail})"
        raise InputError(cause) from error
    card = Card(spec, replace(timm_preprocessing(timm_name), jpeg_quality=None), codes)
    packed = weights.pack(network.state_dict(), quantise=False)
    card = replace(card, pooled_head=has_pooled_head(Classifier(card, network)))
    save_model(out, card, packed, reference=None)
    return StoredModel(out, Workspace().register(out))
