"""The fidelity study's deletion curve against Quantus's, on the shipped ECT-BoFM."""

from collections.abc import Iterator

import numpy as np
import torch

from engine import load_model
from engine.masking.windows import window_scores
from scripts.benchmarks.timing import Row, agree, best_batch, originals, peak_memory, timed
from tests.fidelity.peers import our_deletion, quantus_deletion
from tests.support import plain_network

IMAGES, STEPS = 6, 45  # a step hides about one window's area


def fidelity(scratch: str) -> Iterator[Row]:
    model, photos = load_model("ect-bofm"), originals()[:IMAGES]
    subjects = [model.subject(photo) for photo in photos]
    scores = [window_scores(model.explain(photo, "evidence", coarse=True)) for photo in photos]
    seconds, ours = timed(
        lambda: [our_deletion(*pair, STEPS) for pair in zip(subjects, scores, strict=True)], 3
    )
    memory = peak_memory()
    network = plain_network(model).to(model.classifier.device, memory_format=torch.channels_last)

    def theirs(size: int, steps: int = STEPS) -> np.ndarray:
        parts = [slice(start, start + size) for start in range(0, IMAGES, size)]
        return np.concatenate(
            [quantus_deletion(network, subjects[part], scores[part], steps) for part in parts]
        )

    size = best_batch(lambda size: theirs(size, 9), (1, 3, 6))
    peer, expected = timed(lambda: theirs(size), 2, warm_up=False)
    yield Row(
        "fidelity", seconds, peer, memory, f"peer's batch {size}; {agree(ours, expected, 1e-3)}"
    )
