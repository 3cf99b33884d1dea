"""All that one forward pass says about one image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Prediction:
    logits: Floats  # (class,), uncalibrated
    embedding: Floats
    out_of_scope: str  # why it is not dermoscopy, or ""
    unfamiliar: bool  # unlike the model's training images
    fingerprint: str
    # (stream, class, rows, columns). Their mean, summed over streams, plus the bias is the logits.
    # A global model has one stream; one without a pooled linear head has no cells at all.
    cells: Floats
    gates: Floats  # (stream, rows, columns); empty for a global model

    @property
    def predicted(self) -> int:
        return int(self.logits.argmax())
