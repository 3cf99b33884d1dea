"""The models and methods of a study, and what they make of one image."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from engine.data.labels import class_for
from engine.data.preprocessing import Pixels
from engine.errors import InputError
from engine.explain import methods
from engine.explain.heatmap import Floats, Heatmap, Target
from engine.explain.subject import Subject
from engine.masking.windows import window_scores
from engine.model import Model

Role = Literal["model", "rival", "judge"]
RIVAL_CAM, RANDOM = "rival-cam", "random"
# Costly methods take a hundred passes a map. The masking tests alone run them on every case.
SLOW_CASES = 50


@dataclass(frozen=True)
class Guide:
    """A method applied to one of the models."""

    name: str
    role: Role
    method: methods.Method

    @property
    def slow(self) -> bool:
        return self.method.costly

    def covers(self, position: int) -> bool:
        return position < SLOW_CASES or not self.slow


@dataclass(frozen=True)
class Cast:
    """The model under study and, optionally, a rival for its CAM and an independent judge."""

    models: dict[Role, Model]

    def check(self) -> None:
        judge = self.models.get("judge")
        if judge and judge.key in [model.key for model in self.explained.values()]:
            raise InputError("The judge must be another model than those whose maps it judges.")
        if "rival" in self.models:
            methods.get_method("cam", self.models["rival"].card)

    @property
    def explained(self) -> dict[Role, Model]:
        """The models whose maps are tested."""
        return {role: model for role, model in self.models.items() if role != "judge"}

    @property
    def judges(self) -> list[Role]:
        return [role for role in self.models if role != "rival"]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.models["model"].card.classes

    @cached_property
    def guides(self) -> dict[str, Guide]:
        """Every method once, on the model if it fits. The first is the model's best-founded."""
        own = methods.methods_for(self.models["model"].card)
        explaining = [method for method in own if method.name not in methods.BASELINES]
        table = [Guide(method.name, "model", method) for method in explaining]
        if rival := self.models.get("rival"):
            # A local model has no earlier stage, so that method is shown on the rival.
            lent = {"cam", "gradcam-earlier"} - ({method.name for method in own} - {"cam"})
            fitting = [m for m in methods.methods_for(rival.card) if m.name in lent]
            table += [Guide(f"rival-{method.name}", "rival", method) for method in fitting]
        table += [Guide(name, "model", methods.METHODS[name]) for name in methods.BASELINES]
        return {guide.name: guide for guide in table}

    @property
    def lead(self) -> Guide:
        return next(iter(self.guides.values()))

    def title(self, guide: Guide) -> str:
        if guide.name in methods.BASELINES:
            return guide.method.title
        return f"{guide.method.title} ({self.models[guide.role].title})"


class Viewing:
    """One photograph before the whole cast. Each map is made once."""

    def __init__(self, cast: Cast, photo: Pixels) -> None:
        self.subjects: dict[Role, Subject] = {
            role: model.subject(photo) for role, model in cast.models.items()
        }
        self._maps: dict[tuple[str, int], Heatmap] = {}

    def predicted(self, role: Role) -> int:
        return self.subjects[role].prediction.predicted

    def target_for(self, guide: Guide, judge: Role) -> int:
        """The judge's class among those of the guide's model, or else that model's own answer."""
        code = self.subjects[judge].model.card.classes[self.predicted(judge)]
        classes = self.subjects[guide.role].model.card.classes
        shared = class_for(code, classes)
        return classes.index(shared) if shared else self.predicted(guide.role)

    def heatmap(self, guide: Guide, target: int) -> Heatmap:
        if (guide.name, target) not in self._maps:
            subject = self.subjects[guide.role]
            found = methods.heatmap(subject, guide.method, Target(target), coarse=True)
            self._maps[guide.name, target] = found
        return self._maps[guide.name, target]

    def scores(self, guide: Guide, target: int) -> Floats:
        return window_scores(self.heatmap(guide, target))
