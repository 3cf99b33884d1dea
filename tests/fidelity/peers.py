"""Our metrics and the libraries' on the same input, for tests and benchmarks."""

import numpy as np
import torch

from engine.masking.session import MaskingSession
from engine.masking.windows import masks_by_area, pixel_order


def our_deletion(subject, scores, steps):
    """The predicted class's logit after each equal share of the image is hidden."""
    masks = masks_by_area(scores, np.arange(1, steps + 1) / steps)
    return MaskingSession(subject, "mean").along(masks)[:, subject.prediction.predicted]


def quantus_deletion(network, subjects, all_scores, steps):
    import quantus

    images = torch.cat([subject.tensor for subject in subjects]).cpu().numpy()
    metric = quantus.PixelFlipping(
        images[0].size // steps, normalise=False, perturb_baseline=0.0, disable_warnings=True
    )
    orders = np.stack([pixel_order(scores) for scores in all_scores])
    curves = metric(
        model=network,
        x_batch=images,
        y_batch=np.array([subject.prediction.predicted for subject in subjects]),
        a_batch=(orders.max() - orders)[:, None].astype(np.float32),
        softmax=False,
        device=str(next(network.parameters()).device),
    )
    return np.array(curves)
