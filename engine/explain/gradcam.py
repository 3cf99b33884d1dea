"""Grad-CAM (Selvaraju et al.): ReLU(Σ_c mean(∂y/∂A_c)·A_c)."""

from engine.errors import InputError
from engine.explain.cam import cam
from engine.explain.heatmap import Floats, Target
from engine.explain.method import OWN_RANGE, Method, Needs
from engine.explain.subject import Subject
from engine.store.card import Card, Layer

_LAST = "a layer that is a grid over the image, with no branch beside it"
_EARLIER = "an earlier stage that is a grid over the image, as in a CNN, ViT or Swin"


def grad_cam(subject: Subject, target: Target) -> Floats:
    """At the last layer that the head reads."""
    if subject.model.card.pooled_head:
        # The gradient is w_c / cells everywhere, so no backward pass is needed.
        values = cam(subject, target)
        return values.clip(0) / values.size
    return grad_cam_at(subject, target, subject.model.classifier.layers.last)


def grad_cam_earlier(subject: Subject, target: Target) -> Floats:
    """At the end of the last stage but one."""
    return grad_cam_at(subject, target, subject.model.classifier.layers.earlier)


def grad_cam_at(subject: Subject, target: Target, layer: Layer | None) -> Floats:
    if layer is None:  # a card that does not record its layers could not say so beforehand
        raise InputError(f"Grad-CAM needs {_LAST}, and {subject.model.name} has none there.")
    weights = target.weights(len(subject.model.card.classes))
    grid, gradient = subject.model.classifier.gradients(layer, subject.tensor, weights)
    return (gradient.mean((2, 3), keepdim=True) * grid).sum(1)[0].relu().cpu().numpy()


def _has_last(card: Card) -> bool:
    return card.layers is None or card.layers.last is not None


def _has_earlier(card: Card) -> bool:
    return card.layers.earlier is not None if card.layers else card.geometry.windows is None


METHODS = (
    Method(
        name="gradcam",
        title="Grad-CAM",
        signed=False,
        unit="logits a cell",
        reading=f"Brighter areas raise the class's score; {OWN_RANGE}.",
        compute=grad_cam,
        needs=Needs(_LAST, _has_last),
        floor=1e-5,
    ),
    Method(
        name="gradcam-earlier",
        title="Grad-CAM, earlier stage",
        signed=False,
        unit="logits a cell",
        reading="Grad-CAM one stage earlier: finer, but further from the decision.",
        compute=grad_cam_earlier,
        needs=Needs(_EARLIER, _has_earlier),
        floor=1e-6,
        settings=(),
    ),
)
