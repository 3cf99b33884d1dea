"""Where a model's input and its cells lie on a photograph."""

from dataclasses import dataclass

Span = tuple[float, float]  # start and end, as shares of one side of the photograph
Box = tuple[Span, Span]  # down, and across
WHOLE: Span = (0.0, 1.0)


@dataclass(frozen=True)
class Windows:
    """Cell i sees pixels `stride * i` to `stride * i + window - 1` of the input, and no others."""

    window: int
    stride: int
    grid: int

    @property
    def side(self) -> int:
        """How many pixels the windows cover."""
        return self.stride * (self.grid - 1) + self.window

    def extent(self, seen: Span) -> Span:
        """Cells are drawn at their windows' centres, so the grid stops short of what is seen."""
        margin = (self.window - self.stride) / 2 / self.side * (seen[1] - seen[0])
        return seen[0] + margin, seen[1] - margin


@dataclass(frozen=True)
class Geometry:
    """Sizes in pixels. A photograph is reduced to a frame, and the frame fitted to the input."""

    frame: int
    input: int
    windows: Windows | None  # None where a cell sees far beyond the place where it is drawn
