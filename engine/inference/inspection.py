"""Trying a network out, to learn what its card should say and whether it can be stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import nn

from engine.data.preprocessing import Preprocessing
from engine.errors import InputError
from engine.inference.classifier import Classifier
from engine.inference.trace import probe_image
from engine.networks.build import build_network
from engine.networks.spec import NetworkSpec
from engine.store import weights
from engine.store.card import Card, enlarges


@contextmanager
def refusing(cause: str) -> Iterator[None]:
    """Other people's networks fail in every way, and each is the user's to hear in one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        raise InputError(f"{cause} ({detail}).") from error


def inspected(card: Card, network: nn.Module) -> Classifier:
    """A classifier whose card records the network's Grad-CAM layers and its kind of head."""
    card.check()
    side = card.geometry.input
    with refusing(f"{card.network.backbone} does not run on images of {side} pixels"):
        classifier = Classifier(card, network)
        adapter = classifier.adapter
        classifier.card = replace(
            card, layers=adapter.layers, pooled_head=adapter.has_pooled_head()
        )
        classifier.outputs(probe_image(side).repeat(2, 1, 1, 1).to(classifier.device))
    return classifier


def check_exportable(spec: NetworkSpec, preprocessing: Preprocessing) -> None:
    """Refuse, before it is trained, a network that could not be stored and used afterwards.

    An untrained copy takes the steps of an export. The caller's random numbers are unaffected.
    """
    card, side = Card(spec, preprocessing, ("first", "second")), preprocessing.input_size
    card.check()
    if enlarges(preprocessing):
        frame = preprocessing.frame_size
        raise InputError(f"An input of {side} pixels would only enlarge a frame of {frame}.")
    with torch.random.fork_rng([]), refusing(f"{spec.backbone} could not be stored once trained"):
        network = build_network(spec, len(card.classes), input_size=side)
        network.load_state_dict(weights.unpack(weights.pack(network.state_dict(), quantise=True)))
        inspected(card, network)
