"""ECT-BoFM's own maps, at stride 1 (`fine`) or on the 25×25 grid."""

import numpy as np

from engine.explain.heatmap import Floats, Target
from engine.explain.subject import Subject
from engine.models.spec import Stream


def _cells(subject: Subject, fine: bool) -> tuple[Floats, Floats]:
    return subject.dense if fine else (subject.prediction.cells, subject.prediction.gates)


def weigh(cells: Floats, target: Target, relative: bool = True) -> Floats:
    """(stream, class, rows, columns) to each stream's evidence for a target."""
    return np.einsum("k,skhw->shw", target.weights(cells.shape[1], relative), cells)


def evidence(subject: Subject, target: Target, fine: bool, stream: Stream | None = None) -> Floats:
    """Gate × classifier weights · features, in logits, for one stream or summed over both."""
    maps = weigh(_cells(subject, fine)[0], target)
    return maps[subject.model.card.network.streams.index(stream)] if stream else maps.sum(0)


def paper_map(subject: Subject, target: Target, fine: bool, stream: Stream | None = None) -> Floats:
    """Section 3, before min-max scaling: a gate times the window's logit l.

    The overall map is (α_CTI·A_CTI + α_EI·A_EI)·l.
    """
    cells, gates = _cells(subject, fine)
    local = subject.model.classifier.local
    assert local is not None
    weights = target.weights(cells.shape[1])
    logit = np.einsum("k,skhw->hw", weights, cells) + weights @ local.bias.cpu().numpy()
    if stream:
        return gates[subject.model.card.network.streams.index(stream)] * logit
    return np.einsum("s,shw->hw", local.stream_shares[:, target.index].cpu().numpy(), gates) * logit
