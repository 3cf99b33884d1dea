"""What an explanation method is. methods.py lists them all."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.explain.heatmap import Floats, Target
from engine.explain.subject import Subject
from engine.store.card import Card

# (rows, columns) of any size, lying evenly over the model's input.
Compute = Callable[[Subject, Target], Floats]
SIGNS = "Yellow speaks for the class and blue against it"
OWN_RANGE = "scaled to this image's own range"


@dataclass(frozen=True)
class Needs:
    description: str  # completes "This method needs ..."
    met_by: Callable[[Card], bool]


ANY_MODEL = Needs("any model", lambda card: True)


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str  # as typed in commands
    title: str
    signed: bool  # negative values speak against the class
    unit: str
    reading: str  # one plain sentence on how to read the picture
    compute: Compute
    needs: Needs = ANY_MODEL
    on_grid: Compute | None = None  # the same map, with each window's own value
    # The share of the model's evidence scale at which colour saturates. None: the map's range.
    limit: float | None = None
    floor: float = 0.0  # a map with no more contrast than this is noise
    settings: tuple[float, ...] | None = None  # if given, maps are stored under them
    costly: bool = False  # takes tens of passes, so parts of the study run it on fewer cases

    def fits(self, card: Card) -> bool:
        return self.needs.met_by(card)
