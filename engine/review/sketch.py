"""What a visitor has masked by hand, as text that fits in a link."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from engine.errors import InputError
from engine.masking.windows import Window
from engine.review.regions import MAX_DRAWING

WIPE = "x"


@dataclass(frozen=True)
class Sketch:
    """Steps joined by `_`, so that the last can be undone.

    A step is shapes joined by `-`, and the shape WIPE hides all that came before it.
    `regions.rasterise` says what a shape is.
    """

    text: str

    @property
    def shapes(self) -> list[str]:
        return [shape for shape in re.split("[_-]", self.text.rpartition(WIPE)[2]) if shape]

    def with_step(self, *shapes: str) -> "Sketch":
        step = "-".join(shapes)
        longer = f"{self.text}_{step}".lstrip("_")
        if len(longer) <= MAX_DRAWING:
            return Sketch(longer)
        if shapes[0] == WIPE:
            return Sketch(step)
        raise InputError("There is no room for more strokes. Undo some, or reset.")

    def replaced_by(self, windows: Sequence[Window]) -> "Sketch":
        """As one more step, so that undoing it brings back what was there."""
        return self.with_step(WIPE, *(f"w{row}.{column}" for row, column in windows))

    def undone(self) -> "Sketch":
        return Sketch(self.text.rpartition("_")[0])
