"""SmoothGrad (Smilkov et al.) through Captum."""

from functools import partial

from engine.explain.heatmap import Floats, Target
from engine.explain.method import Method
from engine.explain.subject import Subject

COPIES, NOISE = 24, 0.15


def smoothgrad(subject: Subject, target: Target) -> Floats:
    """The gradient's mean size over noisy copies and colours."""
    import torch
    from captum.attr import Saliency

    # Captum's NoiseTunnel draws from the global generator, which other threads share.
    shape = (COPIES, *subject.tensor.shape[1:])
    noise = NOISE * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    copies = subject.tensor + noise.to(subject.tensor)
    saliency = Saliency(partial(subject.score, target))
    batches = copies.split(subject.model.classifier.batch_size)
    sizes = [saliency.attribute(batch.clone().requires_grad_()) for batch in batches]
    return torch.cat(sizes).mean((0, 1)).cpu().numpy()


METHODS = (
    Method(
        name="smoothgrad",
        title="SmoothGrad",
        signed=False,
        unit="gradient size",
        reading="The score is most sensitive to brighter pixels, either way; all classes can look"
        " alike.",
        compute=smoothgrad,
        floor=1e-7,
        settings=(COPIES, NOISE),
        costly=True,
    ),
)
