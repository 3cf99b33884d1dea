"""One model's map of one case."""

from dataclasses import dataclass, replace

from engine.data.preprocessing import Pixels
from engine.drawing import viewer, words
from engine.explain import methods
from engine.explain.heatmap import Floats, Heatmap, Target
from engine.explain.method import Method
from engine.explain.subject import Subject
from engine.masking.curves import Curve, Protocol, masking_curve
from engine.masking.windows import Mask, Window
from engine.model import Model
from engine.progress import Track
from engine.review import patches, regions
from engine.review.collection import OpenCase
from engine.store.notes import Topic


@dataclass(frozen=True)
class MapView:
    """For a class, or for one rather than another, given by their codes."""

    case: OpenCase
    model: Model
    method: Method
    code: str
    versus: str = ""

    @property
    def title(self) -> str:
        return words.map_title(self.model.title, self.method)

    @property
    def topic(self) -> Topic:
        names = self.model.name, self.method.name, self.model.key
        return Topic(self.case.row.digest, *names, self.code, self.versus)

    @property
    def withheld(self) -> str:
        for code in filter(None, (self.code, self.versus)):
            if code not in self.model.card.classes:
                return f"This model has no class for {words.clinical_name(code)}."
        return "Out of scope for this model." if self.case.refusal(self.model) else ""

    @property
    def subject(self) -> Subject:
        return self.case.subject(self.model)

    @property
    def target(self) -> Target:
        return self.model.target(self.subject, self.code, self.versus)

    @property
    def pending(self) -> bool:
        return not self.withheld and not methods.is_ready(self.subject, self.method, self.target)

    def curve(self, judge: Model, protocol: Protocol) -> Curve:
        curve = masking_curve(self.case.subject(judge), self.subject, self.method.name, protocol)
        return replace(curve, flag=self.case.flag(judge))

    def heatmap(self) -> Heatmap:
        return methods.display_map(self.subject, self.method, self.target)

    def agreement(self, region: Mask) -> regions.Agreement:
        return regions.agreement(self.heatmap(), region)

    def panel(self, heatmap: Heatmap | None = None) -> viewer.Panel:
        """Never waits: a map that is not ready shows its grid of windows, or only a notice."""
        if self.withheld:
            return {"title": self.title, "notice": self.withheld}
        panel = viewer.caption(self.subject, self.method, self.target, self.case.flag(self.model))
        if heatmap is None and self.pending:
            panel["pending"] = True
            if not self.method.on_grid:
                return panel | {"notice": "Computing…"}
            heatmap = methods.heatmap(self.subject, self.method, self.target, coarse=True)
        panel["map"] = viewer.packed(heatmap or self.heatmap(), self.method, self.model.card)
        return panel

    def windows(self, cells: Floats | None = None) -> dict[str, object] | None:
        """What hovering shows, by default for the unedited image."""
        if not self.model.scores_windows or self.withheld:
            return None
        shown = self.subject.prediction.cells if cells is None else cells
        return viewer.windows(self.model, shown, self.target)

    def has_window(self, window: Window) -> bool:
        return max(window) < self.subject.prediction.cells.shape[-1]

    def strongest_patches(self, count: int, sign: int) -> list[tuple[Window, float, Pixels]]:
        """For (+1) or against (-1) the class: each window, its evidence and what lies in it."""
        found = patches.strongest(self.subject, self.target, count, sign)
        photo, preprocessing = self.case.photo, self.model.card.preprocessing
        return [(at, value, patches.crop(photo, at, preprocessing)) for at, value in found.items()]

    def similar_patches(
        self, window: Window, count: int, track: Track
    ) -> tuple[list[patches.Match], int]:
        return patches.similar(self.case, self.model, window, count, track)
