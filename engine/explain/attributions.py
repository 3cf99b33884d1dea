"""Attributions through Captum. The baseline is zero after normalisation: the mean colour."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.explain.heatmap import Floats, Target
from engine.explain.subject import Subject

if TYPE_CHECKING:
    from torch import Tensor

INTEGRATION_STEPS = 32
NOISY_COPIES, NOISE = 24, 0.15
OCCLUSION_WINDOW, OCCLUSION_STRIDE = 33, 16


def _score(subject: Subject, target: Target) -> Callable[["Tensor"], "Tensor"]:
    weights = subject.tensor.new_tensor(target.weights(len(subject.model.card.classes)))
    return lambda images: subject.model.classifier.logits(images) @ weights


def integrated_gradients(subject: Subject, target: Target) -> Floats:
    """Summed over the colours, so that the map adds up to about the change in the logit."""
    from captum.attr import IntegratedGradients

    attribution = IntegratedGradients(_score(subject, target)).attribute(
        subject.tensor.clone().requires_grad_(),
        n_steps=INTEGRATION_STEPS,
        internal_batch_size=subject.model.classifier.batch_size,
    )
    return attribution[0].sum(0).detach().float().cpu().numpy()


def smoothgrad(subject: Subject, target: Target) -> Floats:
    """The gradient's mean size over noisy copies and colours."""
    import torch
    from captum.attr import Saliency

    # Captum's NoiseTunnel draws from the global generator, which other threads share.
    shape = (NOISY_COPIES, *subject.tensor.shape[1:])
    noise = NOISE * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    copies = subject.tensor + noise.to(subject.tensor)
    saliency = Saliency(_score(subject, target))
    batches = copies.split(subject.model.classifier.batch_size)
    sizes = [saliency.attribute(batch.clone().requires_grad_()) for batch in batches]
    return torch.cat(sizes).mean((0, 1)).cpu().numpy()


def occlusion(subject: Subject, target: Target) -> Floats:
    """The mean drop in the logit over the masked windows that cover a pixel."""
    import torch
    from captum.attr import Occlusion

    from engine.models.series import Series

    image, classifier = subject.tensor, subject.model.classifier
    weights = target.weights(len(subject.model.card.classes))

    def score(copies: "Tensor") -> "Tensor":  # as masks, which a local model answers much sooner
        hidden = (torch.cat([image, copies]) != image).any(1).cpu().numpy()
        series = Series(image, torch.zeros_like(image), hidden, chained=False)
        logits = classifier.under_masks(series, subject.prediction.cells)[0]
        return image.new_tensor(logits @ weights)

    attribution = Occlusion(score).attribute(
        image,
        sliding_window_shapes=(3, OCCLUSION_WINDOW, OCCLUSION_WINDOW),
        strides=(3, OCCLUSION_STRIDE, OCCLUSION_STRIDE),
        perturbations_per_eval=max(classifier.batch_size, 24),
    )
    return attribution[0, 0].cpu().numpy()
