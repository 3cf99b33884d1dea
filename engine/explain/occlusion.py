"""Occlusion (Zeiler and Fergus) through Captum, with the mean colour."""

from typing import TYPE_CHECKING

from engine.explain.heatmap import Floats, Target
from engine.explain.method import Method
from engine.explain.subject import Subject

if TYPE_CHECKING:
    from torch import Tensor

WINDOW, STRIDE = 33, 16


def occlusion(subject: Subject, target: Target) -> Floats:
    """The mean drop in the logit over the masked windows that cover a pixel."""
    import torch
    from captum.attr import Occlusion

    from engine.networks.series import Series

    image, classifier = subject.tensor, subject.model.classifier
    weights = target.weights(len(subject.model.card.classes))

    def score(copies: "Tensor") -> "Tensor":  # as masks, which a local model answers much sooner
        hidden = (torch.cat([image, copies]) != image).any(1).cpu().numpy()
        series = Series(image, torch.zeros_like(image), hidden, chained=False)
        logits = classifier.under_masks(series, subject.prediction.cells)[0]
        return image.new_tensor(logits @ weights)

    attribution = Occlusion(score).attribute(
        image,
        sliding_window_shapes=(3, WINDOW, WINDOW),
        strides=(3, STRIDE, STRIDE),
        perturbations_per_eval=max(classifier.batch_size, 24),
    )
    return attribution[0, 0].cpu().numpy()


METHODS = (
    Method(
        name="occlusion",
        title="Occlusion",
        signed=True,
        unit="logits",
        reading="Hiding a yellow area lowers the class's score; hiding a blue one raises it.",
        compute=occlusion,
        limit=0.015,
        floor=1e-3,
        settings=(WINDOW, STRIDE),
        costly=True,
    ),
)
