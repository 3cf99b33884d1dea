"""How a model took its images: by its user's word, its own files, or its library's habit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from engine.data.preprocessing import PillowPreprocessing, Resampling
from engine.errors import InputError


@dataclass(frozen=True)
class Transform:
    """None is what a source does not say."""

    size: int | None = None
    # The shorter side is resized to this and the centre cropped. With 0, the whole is squashed.
    resize: int | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    resampling: str | None = None
    crop_share: float | None = None  # size / resize, as timm records it
    square: bool | None = None  # both sides are resized, before the crop
    rounding: Literal["even", "down"] | None = None


USUAL = Transform(224, None, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), "bilinear")


def resolve(sources: Mapping[str, Transform]) -> tuple[PillowPreprocessing, list[str]]:
    """Each setting from the first source that has it, and sentences that say which that was."""
    value, origin = dict[str, Any](), dict[str, str]()
    for name in (field.name for field in fields(Transform)):
        for source, transform in {**sources, "assumed": USUAL}.items():
            if getattr(transform, name) is not None and name not in value:
                value[name], origin[name] = getattr(transform, name), source
    size, resampling = value["size"], value["resampling"]
    if "resize" not in value and "crop_share" in value:
        value["resize"], origin["resize"] = int(size / value["crop_share"]), origin["crop_share"]
    resize = value.get("resize", 0)
    if resampling not in get_args(Resampling):
        raise InputError(f"Resampling is {', '.join(get_args(Resampling))}; not {resampling!r}.")
    mean, std = _triple(value["mean"]), _triple(value["std"])
    fit = PillowPreprocessing(
        frame_size=resize or size,
        input_size=size,
        fit="crop" if resize else "resize",
        mean=mean,
        std=std,
        resampling=resampling,
        keep_aspect=bool(resize) and not value.get("square"),
        rounding=value.get("rounding", "even"),
    )
    sides = "The shorter side is" if fit.keep_aspect else "Both sides are"
    framing = f"{sides} resized to {resize} and the centre cropped"
    framing = framing if resize else "The whole photograph is squashed to a square"
    return fit, [
        f"The input is {size} pixels a side ({origin['size']}).",
        f"{framing} ({origin.get('resize', 'assumed')}).",
        f"Resampling is {resampling} ({origin['resampling']}).",
        f"The mean is {mean} ({origin['mean']}), and the deviation {std} ({origin['std']}).",
    ]


def _triple(values: Sequence[float]) -> tuple[float, float, float]:
    if len(values) not in (1, 3):
        raise InputError("A mean or a standard deviation is one number, or one for each colour.")
    red, green, blue = map(float, list(values) * (3 // len(values)))
    return red, green, blue


def square_side(input_size: Sequence[int]) -> int:
    """Of timm's (channels, height, width)."""
    channels, height, width = input_size
    if channels != 3 or height != width:
        raise InputError(f"Only square colour inputs are supported, not {tuple(input_size)}.")
    return height
