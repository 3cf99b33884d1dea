"""A stored model in use. torch is loaded only when something has to be computed."""

import os
import threading
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np
from PIL import Image

from engine.answers import Answer, Explanation
from engine.data import images, labels, sources
from engine.data.preprocessing import Pixels
from engine.drawing.notebook import Several
from engine.errors import InputError
from engine.explain import methods
from engine.explain.colours import fit_within
from engine.explain.heatmap import Target
from engine.explain.local_maps import LOCAL
from engine.explain.method import Method
from engine.explain.subject import Subject
from engine.store.calibration import malignant_probability
from engine.store.models import LIVE, StoredModel
from engine.store.prediction import Prediction
from engine.store.results import Results
from engine.store.workspace import Workspace

if TYPE_CHECKING:
    from engine.inference.classifier import Classifier
    from engine.masking.session import MaskingSession

ImageLike = Path | str | Image.Image | Pixels  # an array is sRGB, as (height, width, 3) uint8
Images = list[ImageLike] | tuple[ImageLike, ...]
DISPLAYED_SIDE = 900
_LOADING = threading.Lock()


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

    @property
    def methods(self) -> list[Method]:
        """Those that fit this model, the best-founded first."""
        return methods.methods_for(self.card)

    @property
    def scores_windows(self) -> bool:
        """Whether each window has evidence of its own, which can be read off and searched for."""
        return LOCAL.met_by(self.card)

    @property
    def maps_every_answer(self) -> bool:
        """Whether the map of its first method comes with each prediction, at no extra cost."""
        return self.card.pooled_head

    @overload
    def predict(self, image: ImageLike) -> Answer: ...

    @overload
    def predict(self, image: Images) -> Several[Answer]: ...

    def predict(self, image: ImageLike | Images) -> Answer | Several[Answer]:
        """An answer, or a list of them for a list of images."""
        if isinstance(image, list | tuple):
            subjects = self.predict_together(map(self.subject, image))
            return Several(self.answer(subject.prediction) for subject in subjects)
        return self.answer(self.subject(image).prediction)

    @overload
    def explain(
        self,
        image: ImageLike,
        method: str,
        target: str | None = None,
        versus: str | None = None,
        *,
        coarse: bool = False,
    ) -> Explanation: ...

    @overload
    def explain(
        self,
        image: Images,
        method: str,
        target: str | None = None,
        versus: str | None = None,
        *,
        coarse: bool = False,
    ) -> Several[Explanation]: ...

    def explain(
        self,
        image: ImageLike | Images,
        method: str,
        target: str | None = None,
        versus: str | None = None,
        *,
        coarse: bool = False,
    ) -> Explanation | Several[Explanation]:
        """The raw map for a class (by default the predicted one), or for it rather than another."""
        if isinstance(image, list | tuple):
            return Several(
                self.explain(one, method, target, versus, coarse=coarse) for one in image
            )
        chosen, photo = methods.get_method(method, self.card), read_photo(image)
        subject = self.subject(photo)
        wanted = self.target(subject, target, versus)
        return Explanation(
            **vars(methods.heatmap(subject, chosen, wanted, coarse)),
            # Copies, since the caller may go on to change the array. A new subject also lets go
            # of the old one's tensors.
            photo=fit_within(photo, DISPLAYED_SIDE).copy(),
            subject=Subject(self, subject.frame.copy()),
            method=chosen,
            target=wanted,
        )

    def masking(self, image: ImageLike, fill: str = "mean") -> "MaskingSession":
        from engine.masking.session import MaskingSession

        return MaskingSession(self.subject(image), fill)

    def subject(
        self, image: ImageLike, digest: str = "", results: Results | None = None
    ) -> Subject:
        return Subject(self, self.card.preprocessing.reduce(read_photo(image)), digest, results)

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
            model=self.title,
            calibrated=calibration.set_thresholds is not None,
        )


def read_photo(image: ImageLike) -> Pixels:
    if isinstance(image, Image.Image):
        return images.from_pillow(image, "The image")
    if isinstance(image, os.PathLike | str):
        return images.decode(sources.read(Path(), sources.Source(str(image))), str(image))
    if not isinstance(image, np.ndarray):
        raise InputError(f"Give one path, PIL image or array here, not {type(image).__name__}.")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError("Pixels must be a (height, width, 3) array of uint8.")
    images.check_size(image.shape[1], image.shape[0], "The image")
    return image


def load_model(name: str | Path) -> Model:
    """A shipped model, one that the workspace or a plugin knows, or the one in a folder."""
    return Model(LIVE.get(str(name)) or Workspace().model(name))
