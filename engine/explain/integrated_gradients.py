"""Integrated gradients (Sundararajan et al.) through Captum, from the mean colour."""

from functools import partial

from engine.explain.heatmap import Floats, Target
from engine.explain.method import SIGNS, Method
from engine.explain.subject import Subject

STEPS = 32


def integrated_gradients(subject: Subject, target: Target) -> Floats:
    """Summed over the colours, so that the map adds up to about the change in the logit."""
    from captum.attr import IntegratedGradients

    attribution = IntegratedGradients(partial(subject.score, target)).attribute(
        subject.tensor.clone().requires_grad_(),
        n_steps=STEPS,
        internal_batch_size=subject.model.classifier.batch_size,
    )
    return attribution[0].sum(0).detach().float().cpu().numpy()


METHODS = (
    Method(
        name="integrated-gradients",
        title="Integrated gradients",
        signed=True,
        unit="logits a pixel",
        reading=f"{SIGNS}, pixel by pixel, compared with a plain grey image.",
        compute=integrated_gradients,
        limit=5e-4,
        floor=1e-6,
        settings=(STEPS,),
        costly=True,
    ),
)
