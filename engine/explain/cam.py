"""CAM (Zhou et al.)."""

from engine.explain.cells import weigh
from engine.explain.heatmap import Floats, Target
from engine.explain.method import SIGNS, Method, Needs
from engine.explain.subject import Subject


def cam(subject: Subject, target: Target) -> Floats:
    """Σ_c w_c·A_c with its sign kept. It comes with the prediction."""
    return weigh(subject.prediction.cells, target, relative=False).sum(0)


METHODS = (
    Method(
        name="cam",
        title="CAM",
        signed=True,
        unit="logits",
        reading=f"{SIGNS}; in a global model each coarse cell has seen far beyond where it is"
        " drawn.",
        compute=cam,
        needs=Needs("a model with a pooled linear head", lambda card: card.pooled_head),
        limit=1.0,
        floor=0.01,
    ),
)
