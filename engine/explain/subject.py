"""One image before one model, remembering what has been worked out about it."""

from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels
from engine.explain.heatmap import Floats, Target
from engine.store.card import Card
from engine.store.prediction import Prediction

if TYPE_CHECKING:
    from torch import Tensor

    from engine.inference.classifier import Classifier
    from engine.store.results import Results


class Explainable(Protocol):
    """All that a method may ask of a model."""

    name: str
    title: str
    card: Card

    @property
    def key(self) -> str: ...

    @property
    def classifier(self) -> "Classifier": ...

    def target(self, subject: "Subject", name: str | None, versus: str | None = None) -> Target: ...


class Subject:
    def __init__(
        self, model: Explainable, frame: Pixels, digest: str = "", results: "Results | None" = None
    ) -> None:
        """`frame` is the reduced photo. With `results`, work is stored under `digest`."""
        self.model, self.frame, self.digest, self.results = model, frame, digest, results

    @cached_property
    def prediction(self) -> Prediction:
        found = self.results and self.results.prediction(self.model.key, self.digest)
        return found or self.keep(self.model.classifier.predict([self.frame])[0])

    def keep(self, prediction: Prediction) -> Prediction:
        self.prediction = prediction
        if self.results:
            self.results.put_prediction(self.model.key, self.digest, prediction)
        return prediction

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        return self.model.card.calibration.probabilities(self.prediction.logits)

    @cached_property
    def tensor(self) -> "Tensor":
        """(1, 3, side, side)."""
        return self.model.classifier.tensor([self.frame])

    def score(self, target: Target, images: "Tensor") -> "Tensor":
        """(batch,): the target's logit for images like `tensor`. It can be differentiated."""
        weights = images.new_tensor(target.weights(len(self.model.card.classes)))
        return self.model.classifier.logits(images) @ weights

    @cached_property
    def dense(self) -> tuple[Floats, Floats]:
        """A local model's evidence and gates for the window around every pixel."""
        classifier = self.model.classifier
        assert classifier.local is not None
        with classifier.lock:
            evidence, gates = classifier.local.dense(self.tensor)
        return evidence[0].cpu().numpy(), gates[0].cpu().numpy()
