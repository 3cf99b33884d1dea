"""Masking a case by hand, and masking curves over a set of cases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from engine.drawing import viewer
from engine.errors import InputError
from engine.explain.cells import cell_map
from engine.masking.change_of_mind import MOST_WINDOWS, smallest_change_of_mind
from engine.masking.curves import Curve, Protocol, mean_curve
from engine.masking.windows import Window
from engine.model import Model
from engine.review.collection import Collection, OpenCase
from engine.review.lineup import Lineup
from engine.review.maps import MapView
from engine.review.regions import rasterise
from engine.review.sketch import Sketch

if TYPE_CHECKING:
    from engine.masking.session import MaskingSession


class HandMasking:
    """One visitor's last mask before each model, so that a stroke recomputes only its part."""

    def __init__(self) -> None:
        self._sessions: dict[str, tuple[object, MaskingSession]] = {}

    def probabilities(self, case: OpenCase, model: Model, fill: str, sketch: Sketch) -> np.ndarray:
        return self._session(case, model, fill, sketch).probabilities

    def scene(self, view: MapView, fill: str, sketch: Sketch, tool: str) -> viewer.Scene:
        """The masked photo and, if it comes with the answer, the map of what is left."""
        case, model = view.case, view.model
        session = self._session(case, model, fill, sketch)
        about = f"{session.mask.mean():.1%} of the frame is masked"
        panels = [{"title": "What the models see", "about": about}]
        if model.maps_every_answer:
            placed = cell_map(model.card, session.cells, view.target, session.subject.frame.shape)
            panels.append(view.panel(placed))
        photo = case.masked_picture(model, session.mask, fill)
        return case.scene(panels, photo=photo, tool=tool, windows=view.windows(session.cells))

    @staticmethod
    def change_of_mind(case: OpenCase, model: Model, fill: str) -> list[Window]:
        windows = smallest_change_of_mind(case.subject(model), fill)
        if windows is None:
            raise InputError(
                f"No set of up to {MOST_WINDOWS} windows was found that changes the prediction."
            )
        return windows

    def _session(self, case: OpenCase, model: Model, fill: str, sketch: Sketch) -> "MaskingSession":
        from engine.masking.session import MaskingSession

        mask, wanted = rasterise(sketch.shapes, case.aspect), (case.row.digest, model.key, fill)
        # Taken out while in use: a page's next run may start before this one has stopped.
        made_for, session = self._sessions.pop(model.name, (None, None))
        if session is None or made_for != wanted:
            session = MaskingSession(case.subject(model), fill)
        if (session.mask != mask).any():
            session.jump(mask)
        self._sessions[model.name] = wanted, session
        return session


class SetCurves:
    """The curves that have been computed so far for one judge, protocol and choice of guides."""

    def __init__(self, guides: Sequence[str], judge: Model, protocol: Protocol) -> None:
        self._guides, self._judge, self._protocol = guides, judge, protocol
        # By digest, so that another filter or dataset finds what it shares with this one.
        self._curves: dict[str, list[Curve]] = {}

    def __contains__(self, digest: str) -> bool:
        return digest in self._curves

    def add(self, collection: Collection, case_id: str, lineup: Lineup) -> None:
        """A case that is unreadable or out of scope is done, but has no curves."""
        judge, curves = self._judge, []
        try:
            case = collection.open(case_id)
            views = lineup.guides(self._guides, case, judge)
            if not case.refusal(judge) and not any(view.withheld for view in views):
                curves = [view.curve(judge, self._protocol) for view in views]
        except InputError:
            pass
        self._curves[collection.row(case_id).digest] = curves

    def kept(self, digests: Sequence[str]) -> list[list[Curve]]:
        return [curves for digest in digests if (curves := self._curves.get(digest))]

    def unchanged(self, digests: Sequence[str]) -> dict[str, Curve]:
        """By guide. `probability` is the share of cases where the judge keeps its prediction."""
        shares = {}
        for of_guide in zip(*self.kept(digests), strict=True):
            mean = mean_curve(of_guide)
            shares[of_guide[0].guide] = replace(mean, probability=mean.unchanged)
        return shares
