"""Partial sharpness-aware minimisation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

RHO = 0.05


@contextmanager
def frozen_statistics(model: nn.Module) -> Iterator[None]:
    """Undo what passes inside the block do to batch norm's running statistics."""
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    saved = [(buffer, buffer.clone()) for norm in norms for buffer in norm.buffers()]
    yield
    for buffer, value in saved:
        buffer.copy_(value)


def psam_gradients(model: nn.Module, backward: Callable[[], Tensor], share: float) -> Tensor:
    """Leave SAM's gradient on a fresh random `share` of the weights, the plain one on the rest.

    `backward` computes the loss, backpropagates and returns it. A share of 1 is SAM itself.
    """
    loss = backward()
    plain = {weight: weight.grad for weight in model.parameters() if weight.grad is not None}
    originals = {weight: weight.detach().clone() for weight in plain}
    step = RHO / (nn.utils.get_total_norm(list(plain.values())) + 1e-12)
    for weight, gradient in plain.items():
        weight.detach().add_(gradient * step)
        weight.grad = None
    with frozen_statistics(model):
        backward()
    for weight, gradient in plain.items():
        weight.detach().copy_(originals[weight])
        assert weight.grad is not None
        weight.grad.copy_(torch.where(torch.rand_like(gradient) < share, weight.grad, gradient))
    return loss
