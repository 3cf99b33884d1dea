"""The models at hand, and which of their maps are shown unless a visitor chooses others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from engine.drawing import words
from engine.explain.methods import BASELINES, METHODS
from engine.model import Model
from engine.review.collection import OpenCase
from engine.review.maps import MapView

_PAPERS_MAPS = ("overall", "cti", "ei")


@dataclass(frozen=True)
class Lineup:
    """A map is named `model:method`."""

    models: Mapping[str, Model]
    leading: Model

    def options(self) -> dict[str, str]:
        """Every map's title. The baselines are the same for every model, and are listed once."""
        first = next(iter(self.models.values()))
        return {
            f"{model.name}:{method.name}": words.map_title(model.title, method)
            for model in self.models.values()
            for method in model.methods
            if method.name not in BASELINES or model is first
        }

    def default_guides(self) -> list[str]:
        """The paper's masking experiment, and the evidence map."""
        random = f"{next(iter(self.models))}:random"
        return self._offered(["ect-bofm:evidence", "ect-bofm:overall", "resnet50:cam", random])

    def default_maps(self, brief: bool = False) -> list[str]:
        own = [self.leading.methods[0].name, *(() if brief else _PAPERS_MAPS)]
        wanted = [f"{self.leading.name}:{method}" for method in own]
        wanted.append("resnet50:cam")
        if not brief:
            wanted += ["resnet50:gradcam", "malafformer:gradcam"]
        return self._offered([*wanted, "ect-bofm:evidence"])

    def _offered(self, names: Iterable[str]) -> list[str]:
        options = self.options()
        return [name for name in dict.fromkeys(names) if name in options]

    def view(self, name: str, case: OpenCase, code: str, versus: str = "") -> MapView:
        model, _, method = name.rpartition(":")
        return MapView(case, self.models[model], METHODS[method], code, versus)

    def leading_view(self, case: OpenCase, code: str, versus: str = "") -> MapView:
        """The leading model's best-founded map."""
        return MapView(case, self.leading, self.leading.methods[0], code, versus)

    def guides(self, names: Iterable[str], case: OpenCase, judge: Model) -> list[MapView]:
        """Each explains the judge's class."""
        return [self.view(name, case, case.predicted(judge)) for name in names]

    def brief_views(self, case: OpenCase) -> list[MapView]:
        """What is presented of a case: the main maps, and any that a note is about."""
        code, options = case.predicted(self.leading), self.options()
        wanted = [(name, code, "") for name in self.default_maps(brief=True)]
        for note in case.collection.notes.latest(case.row.digest):
            name = f"{note.model}:{note.method}"
            # Today's map is not the one that a note on earlier weights speaks of.
            if name in options and note.model_key == self.models[note.model].key:
                wanted.append((name, note.target or code, note.versus))
        return [self.view(name, case, *pair) for name, *pair in dict.fromkeys(wanted)]
