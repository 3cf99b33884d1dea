"""How often each image is drawn, and what keeps its source from giving its class away."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels
from engine.data.splits import related_groups
from engine.training.data import Part

SOURCE_POWER = 0.25  # a source sixteen times as large is drawn twice as often
BLACK_LEVEL, RING_SHARE = 30, 0.08
# A stratum's mix of classes is shrunk towards the usual one: a little always, more if it is small.
LEAST_SHRINKAGE, IMAGINED_IMAGES = 0.05, 20


def chances(part: Part, balance: float) -> NDArray[np.float64]:
    """Each image's chance of being drawn. Classes are balanced within each source."""
    lesions = related_groups(part.cases, ("lesion",)).to_numpy()
    weights = np.empty(len(lesions))
    for inside in part.by_source().values():
        groups, labels = lesions[inside], part.labels[inside]
        # A lesion photographed four times is drawn twice as often as one photographed once.
        own = np.bincount(groups)[groups] ** -float(balance)
        own *= np.bincount(labels, own)[labels] ** -balance
        weights[inside] = own / own.sum() * len(own) ** SOURCE_POWER
    return weights / weights.sum()


def has_ring(frame: Pixels) -> bool:
    """Whether much of the frame outside its middle is black."""
    black = frame[::8, ::8].max(2) < BLACK_LEVEL
    quarter = len(black) // 4
    black[quarter:-quarter, quarter:-quarter] = False
    return bool(black.mean() > RING_SHARE)


def prior_offsets(part: Part, drawn: NDArray[np.float64]) -> NDArray[np.float32]:
    """(image, class): what an image's source, clinic and ring say of its class, in logits.

    The loss adds these to the network's logits (logit adjustment, Menon et al.). The network then
    gains nothing by recognising a source, and answers as if every image came from the first one.
    """
    weighted = np.eye(part.labels.max() + 1)[part.labels] * drawn[:, None]

    def mix(rows: NDArray[np.intp] | slice) -> NDArray[np.float64]:
        return weighted[rows].sum(0) / drawn[rows].sum()

    first = next(iter(part.by_source().values()))
    usual = (1 - LEAST_SHRINKAGE) * mix(first) + LEAST_SHRINKAGE * mix(slice(None))
    rings = pd.Series(map(has_ring, part.frames), part.cases.index)
    offsets = np.empty(weighted.shape, np.float32)
    for rows in part.cases.groupby(["source", "credit", rings]).indices.values():
        trust = (1 - LEAST_SHRINKAGE) * len(rows) / (len(rows) + IMAGINED_IMAGES)
        offsets[rows] = np.log(trust * mix(rows) / usual + 1 - trust)
    return offsets
