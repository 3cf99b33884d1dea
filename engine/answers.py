"""What a model gives its user: an answer, and the explanation of one."""

from dataclasses import dataclass, field, fields
from typing import Any

from engine.data.preprocessing import Pixels
from engine.drawing import markup, notebook, viewer, words
from engine.explain import methods
from engine.explain.heatmap import Heatmap, Target
from engine.explain.method import Method
from engine.explain.subject import Subject


@dataclass(frozen=True)
class Answer(notebook.Displayed):
    probabilities: dict[str, float]  # calibrated, by class code
    predicted: str
    prediction_set: tuple[str, ...]  # holds the true class about 90% of the time
    possibly_malignant: bool | None  # at the operating point for 95% sensitivity
    out_of_scope: str  # why it is not dermoscopy, so that the rest means nothing, or ""
    unfamiliar: bool  # dermoscopy, but unlike the model's training images
    model: str = field(compare=False)  # its title
    calibrated: bool = field(compare=False)

    @property
    def flag(self) -> str:
        return words.scope_flag(self.out_of_scope, self.unfamiliar)

    @property
    def remarks(self) -> list[str]:
        """Calibration promises nothing for an image that is not dermoscopy."""
        if not self.calibrated or self.out_of_scope:
            return []
        possible = ", ".join(map(words.clinical_name, self.prediction_set))
        remarks = [f"Its shortlist, which misses about 1 time in 10: {possible}."]
        if self.possibly_malignant is not None:
            side = "Above" if self.possibly_malignant else "Below"
            remarks.append(f"{side} its threshold for malignancy, set for 95% sensitivity.")
        return remarks

    def outputs(self) -> list[notebook.Output]:
        remarks = self.remarks if self.calibrated else [words.UNCALIBRATED]
        if self.out_of_scope:
            remarks = [words.NEEDED]
        flags = [self.flag] if self.flag else []
        readout = markup.Readout("", self.model, self.probabilities, flags=flags, remarks=remarks)
        return [notebook.html(markup.answers([readout]), width="30rem")]


@dataclass(frozen=True, kw_only=True)
class Explanation(Heatmap, notebook.Displayed):
    """A heatmap that knows what it is a map of."""

    photo: Pixels = field(repr=False)  # no larger than it is displayed
    subject: Subject = field(repr=False)
    method: Method = field(repr=False)
    target: Target = field(repr=False)

    def outputs(self) -> list[notebook.Output]:
        prediction, card = self.subject.prediction, self.subject.model.card
        flag = words.scope_flag(prediction.out_of_scope, prediction.unfamiliar)
        panel = viewer.caption(self.subject, self.method, self.target, flag)
        panel["map"] = viewer.packed(methods.without_padding(self, self.method), self.method, card)
        scene = viewer.scene(
            viewer.picture(self.photo),
            self.photo.shape[1] / self.photo.shape[0],
            [viewer.PHOTO, panel],
            watermark=words.NOT_DERMOSCOPY if prediction.out_of_scope else "",
        )
        return [notebook.scene(scene)]

    def __reduce__(self) -> tuple[Any, ...]:
        """A model cannot be pickled, so only the heatmap is."""
        return Heatmap, tuple(getattr(self, part.name) for part in fields(Heatmap))
