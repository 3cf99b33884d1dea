"""From a stored model to its network."""

import copy

import safetensors
from torch import Tensor, nn

from engine.errors import InputError
from engine.networks import libraries
from engine.networks.build import build_network
from engine.store import weights
from engine.store.card import Card
from engine.store.models import LiveModel, StoredModel


def load_network(model: StoredModel) -> nn.Module:
    """As it was trained, with nothing folded or fused."""
    if isinstance(model, LiveModel):
        return copy.deepcopy(model.network)
    try:
        return restore_network(model.card, weights.unpack(model.weights()))
    except (RuntimeError, safetensors.SafetensorError) as error:
        cause = f"The weights in {model.folder} do not fit their card"
        raise InputError(f"{cause}, which takes {model.card.geometry.input} pixels.") from error


def restore_network(card: Card, state: dict[str, Tensor]) -> nn.Module:
    """The network that a card describes, with these weights. A RuntimeError if they do not fit."""
    if card.network.architecture == "transformers":
        return libraries.from_transformers(card.options, state)
    network = build_network(
        card.network, len(card.classes), input_size=card.geometry.input, options=card.options
    )
    weights.load_into(network, state)
    return network


def can_train(card: Card) -> bool:
    """Whether the card's network is the very one that a recipe builds from its specification."""
    spec = card.network
    if not spec.has_timm_interface or card.options:
        return False
    return spec.has_grid or not libraries.needs_size(spec.backbone, card.geometry.input)
