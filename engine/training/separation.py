"""A loss that makes ECT-BoFM's two streams answer to what they are named after.

Both streams are linear in the same features, so nothing in the paper's loss keeps their evidence
apart. Here edge evidence must ignore a change of hue, colour-texture evidence must ignore blur,
and each stream must be able to classify alone, so that neither can comply by falling silent.
"""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from engine.data.preprocessing import Pixels
from engine.models.ect_bofm import EctBofm, Pass
from engine.models.spec import STRIDE, WINDOW
from engine.training.augment import blur, random_crop, recolour

PROBE_SIDE = WINDOW + 3 * STRIDE
PROBES = 12


def probes(images: list[Pixels], rng: np.random.Generator) -> list[Pixels]:
    """Small crops as they are, then recoloured, then blurred."""
    crops = [random_crop(image, PROBE_SIDE, rng) for image in images[:PROBES]]
    recoloured = [recolour(crop, rng) for crop in crops]
    return crops + recoloured + [blur(crop, rng.uniform(0.8, 2.0)) for crop in crops]


def invariance_loss(network: EctBofm, probe_images: Tensor) -> Tensor:
    """The change in each stream's evidence, as a share of its variance over the crops."""
    evidence = network.evidence(network.run(probe_images)).float()
    plain, recoloured, blurred = (evidence - evidence.mean(2, keepdim=True)).chunk(3)

    def change(edited: Tensor, stream: int) -> Tensor:
        spread = plain[:, stream].var((0, 2, 3)).mean()
        return F.mse_loss(edited[:, stream], plain[:, stream]) / (spread + 1e-6)

    return change(blurred, 0).log1p() + change(recoloured, 1).log1p()


def solo_loss(network: EctBofm, result: Pass, labels: Tensor) -> Tensor:
    # A stream carries about half of each logit.
    alone = 2 * network.evidence(result).float().mean((3, 4)) + network.classifier.bias
    return F.cross_entropy(alone.mT, labels[:, None].expand(-1, alone.shape[1]))
