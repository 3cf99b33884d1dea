"""A stored model in use. torch is loaded only when something has to be computed."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.data import images, labels, sources
from engine.data.preprocessing import Pixels
from engine.errors import InputError
from engine.explain import methods
from engine.explain.heatmap import Heatmap, Target
from engine.explain.subject import Subject
from engine.store.calibration import malignant_probability
from engine.store.models import LIVE, StoredModel
from engine.store.prediction import Prediction
from engine.store.results import Results
from engine.store.workspace import Workspace

if TYPE_CHECKING:
    from engine.inference.classifier import Classifier
    from engine.masking.session import MaskingSession

ImageLike = Path | str | Pixels
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Answer:
    probabilities: dict[str, float]  # calibrated, by class code
    predicted: str
    prediction_set: tuple[str, ...]  # holds the true class about 90% of the time
    possibly_malignant: bool | None  # at the operating point for 95% sensitivity
    out_of_scope: str  # why it is not dermoscopy, so that the rest means nothing, or ""
    unfamiliar: bool  # dermoscopy, but unlike the model's training images


class Model:
    def __init__(self, stored: StoredModel, classifier: "Classifier | None" = None) -> None:
        """A `classifier` stands in for the stored one; its results must not be stored."""
        self.stored, self.card = stored, (classifier or stored).card
        self.name, self.title = stored.name, stored.title
        self._classifier = classifier

    @property
    def key(self) -> str:
        return self.stored.key

    @property
    def classifier(self) -> "Classifier":
        if self._classifier is None:
            with _LOADING:
                from engine.inference.classifier import Classifier

                self._classifier = self._classifier or Classifier.load(self.stored)
        return self._classifier

    def predict(self, image: ImageLike) -> Answer:
        """`image` is a file's path, or sRGB pixels as (height, width, 3) uint8."""
        return self.answer(self.subject(image).prediction)

    def explain(
        self,
        image: ImageLike,
        method: str,
        target: str | None = None,
        versus: str | None = None,
        *,
        coarse: bool = False,
    ) -> Heatmap:
        """The raw map for a class (by default the predicted one), or for it rather than another."""
        chosen, subject = methods.get_method(method, self.card), self.subject(image)
        return methods.heatmap(subject, chosen, self.target(subject, target, versus), coarse)

    def masking(self, image: ImageLike, fill: str = "mean") -> "MaskingSession":
        from engine.masking.session import MaskingSession

        return MaskingSession(self.subject(image), fill)

    def subject(
        self, image: ImageLike, digest: str = "", results: Results | None = None
    ) -> Subject:
        if not isinstance(image, np.ndarray):
            image = images.decode(sources.read(Path(), sources.Source(str(image))), str(image))
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise InputError("Pixels must be a (height, width, 3) array of uint8.")
        images.check_size(image.shape[1], image.shape[0], "The image")
        return Subject(self, self.card.preprocessing.reduce(image), digest, results)

    def predict_together(self, subjects: Iterable[Subject]) -> Iterator[Subject]:
        """Yield each subject with its prediction made, in batches and in order."""
        remaining = iter(subjects)
        for first in remaining:
            batch = [first, *islice(remaining, self.classifier.batch_size - 1)]
            predictions = self.classifier.predict([subject.frame for subject in batch])
            for subject, prediction in zip(batch, predictions, strict=True):
                subject.keep(prediction)
                yield subject

    def class_index(self, name: str) -> int:
        label = name if name in self.card.classes else labels.parse_label(name)
        if label not in self.card.classes:
            raise InputError(f"{self.name} has no class {name!r}: {', '.join(self.card.classes)}.")
        return self.card.classes.index(label)

    def target(self, subject: Subject, name: str | None, versus: str | None = None) -> Target:
        index = self.class_index(name) if name else subject.prediction.predicted
        other = self.class_index(versus) if versus else None
        if other == index:
            raise InputError(f"{self.card.classes[index]} cannot be compared with itself.")
        return Target(index, other)

    def answer(self, prediction: Prediction) -> Answer:
        classes, calibration = self.card.classes, self.card.calibration
        probabilities = calibration.probabilities(prediction.logits)
        possible, threshold = (
            calibration.prediction_sets(probabilities),
            calibration.malignant_threshold,
        )
        malignant = malignant_probability(probabilities, classes)
        return Answer(
            dict(zip(classes, probabilities.tolist(), strict=True)),
            classes[prediction.predicted],
            tuple(classes[i] for i in np.argsort(-probabilities) if possible[i]),
            None if threshold is None else bool(malignant >= threshold),
            prediction.out_of_scope,
            prediction.unfamiliar and not prediction.out_of_scope,
        )


def load_model(name: str | Path) -> Model:
    """A shipped model, one that the workspace or a plugin knows, or the one in a folder."""
    return Model(LIVE.get(str(name)) or Workspace().model(name))
