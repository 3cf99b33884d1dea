"""ECT-BoFM's own maps, at stride 1 (`fine`) or on its grid of windows."""

from functools import partial

import numpy as np

from engine.explain.cells import weigh
from engine.explain.heatmap import Floats, Target
from engine.explain.method import OWN_RANGE, SIGNS, Method, Needs
from engine.explain.subject import Subject
from engine.networks.spec import Stream

LOCAL = Needs("a local model, such as ect-bofm", lambda card: card.network.is_local)
BOTH_STREAMS = Needs(
    "a local model with both streams, such as ect-bofm",
    lambda card: card.network.is_local and len(card.network.streams) == 2,
)


def _cells(subject: Subject, fine: bool) -> tuple[Floats, Floats]:
    return subject.dense if fine else (subject.prediction.cells, subject.prediction.gates)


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


def _evidence(name: str, title: str, stream: Stream | None, reading: str) -> Method:
    return Method(
        name=name,
        title=title,
        signed=True,
        unit="logits",
        reading=reading,
        compute=partial(evidence, fine=True, stream=stream),
        on_grid=partial(evidence, fine=False, stream=stream),
        needs=BOTH_STREAMS if stream else LOCAL,
        limit=1.0,
        floor=0.01,
        settings=(),
    )


def _paper(name: str, title: str, stream: Stream | None, reading: str) -> Method:
    return Method(
        name=name,
        title=title,
        signed=False,
        unit="gated logits",
        reading=reading,
        compute=partial(paper_map, fine=True, stream=stream),
        on_grid=partial(paper_map, fine=False, stream=stream),
        needs=BOTH_STREAMS,
        floor=0.01,
        settings=(),
    )


_GATED = (
    "Each patch's score times its {} gate. The streams share that score, so their maps look alike."
)
METHODS = (
    _evidence("evidence", "Evidence", None, f"{SIGNS}; averaged, the patches give its score."),
    _evidence("evidence-cti", "Colour-texture evidence", "cti", f"{SIGNS}, in this stream."),
    _evidence("evidence-ei", "Edge evidence", "ei", f"{SIGNS}, in this stream."),
    _paper("overall", "Overall", None, f"Brighter patches count more for the class; {OWN_RANGE}."),
    _paper("cti", "Colour-texture", "cti", _GATED.format("colour-texture")),
    _paper("ei", "Edge", "ei", _GATED.format("edge")),
)
