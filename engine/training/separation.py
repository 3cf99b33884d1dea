"""Losses that make ECT-BoFM's two streams answer to what they are named after.

Both streams are linear in the same features, so nothing in the paper's loss keeps their evidence
apart. Here edge evidence must ignore a change of hue, colour-texture evidence must ignore blur,
and each stream must be able to classify alone, so that neither can comply by falling silent.
A long run also draws the two maps together, which `overlap_loss` counters.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from engine.networks.ect_bofm import EctBofm, Pass
from engine.networks.spec import STRIDE, WINDOW
from engine.training.augment import blur, recolour

PROBE_SIDE = WINDOW + 3 * STRIDE
PROBED_SHARE = 3 / 8


def probes(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Small crops as they are, then recoloured, then blurred."""
    count = max(round(len(images) * PROBED_SHARE), 1)
    corners = rng.integers(0, images.shape[-1] - PROBE_SIDE + 1, (count, 2))
    crops = torch.stack(
        [
            images[i, :, top : top + PROBE_SIDE, left : left + PROBE_SIDE]
            for i, (top, left) in enumerate(corners)
        ]
    )
    return torch.cat([crops, recolour(crops, rng), blur(crops, rng.uniform(0.8, 2.0, count))])


def invariance_loss(network: EctBofm, probe_images: Tensor) -> Tensor:
    """The change in each stream's evidence, as a share of its variance over the crops."""
    # With statistics of their own, a network tells probes from real images and complies only there.
    training = network.backbone.training
    network.backbone.eval()
    evidence = network.evidence(network.run(probe_images)).float()
    network.backbone.train(training)
    plain, recoloured, blurred = (evidence - evidence.mean(2, keepdim=True)).chunk(3)

    def change(edited: Tensor, stream: int) -> Tensor:
        spread = plain[:, stream].var((0, 2, 3)).mean()
        return F.mse_loss(edited[:, stream], plain[:, stream]) / (spread + 1e-6)

    return change(blurred, 0).log1p() + change(recoloured, 1).log1p()


def solo_loss(network: EctBofm, result: Pass, labels: Tensor, offsets: Tensor | float) -> Tensor:
    # A stream carries about half of each logit.
    alone = 2 * network.evidence(result).float().mean((3, 4)) + network.classifier.bias
    losses = [F.cross_entropy(logits + offsets, labels) for logits in alone.unbind(1)]
    return torch.stack(losses).mean()


def overlap_loss(network: EctBofm, result: Pass, labels: Tensor) -> Tensor:
    """The squared correlation of the two streams' maps for the labelled class."""
    weights = labels - labels.mean(1, keepdim=True)
    maps = torch.einsum("bk,bskhw->sbhw", weights, network.evidence(result)).float().flatten(2)
    first, second = maps - maps.mean(2, keepdim=True)
    return F.cosine_similarity(first, second).square().mean()
