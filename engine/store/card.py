"""What travels with a model's weights."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from engine.data.geometry import Geometry, Windows
from engine.data.preprocessing import PillowPreprocessing, Preprocessing
from engine.errors import InputError
from engine.networks.spec import LOCAL_INPUT, STRIDE, WINDOW, NetworkSpec
from engine.store.calibration import Calibration

FORMAT = 2
LARGEST_SIDE = 4096
Layout = Literal["channels first", "channels last", "tokens", "tokens first"]
Part = TypeVar("Part")


@dataclass(frozen=True)
class Layer:
    """A module whose output is a grid over the input."""

    module: str  # its name in the network; "" is the features that timm's head reads
    # In "tokens", any class tokens come before the grid's; in "tokens first", after them.
    layout: Layout


@dataclass(frozen=True)
class Layers:
    """Where Grad-CAM is taken. None where the network has no such layer."""

    last: Layer | None = None
    earlier: Layer | None = None


@dataclass(frozen=True)
class Card:
    network: NetworkSpec
    preprocessing: Preprocessing
    classes: tuple[str, ...]
    pooled_head: bool = False  # the logits are a linear map of the mean of the last features
    evidence_scale: float = 10.0  # logits; few validation cells exceed it
    calibration: Calibration = field(default_factory=Calibration)
    licence: str = "Not stated."
    # How it was made: recipe, data, seed, commit, hardware, minutes and history.
    training: dict[str, Any] = field(default_factory=dict)
    layers: Layers | None = None  # if None, they are looked for when first needed
    options: dict[str, Any] = field(default_factory=dict)  # for its library's constructor
    assumed: tuple[str, ...] = ()  # what its import took for granted

    @property
    def geometry(self) -> Geometry:
        frame, side = self.preprocessing.frame_size, self.preprocessing.input_size
        windows = Windows(WINDOW, STRIDE, grid=(side - WINDOW) // STRIDE + 1)
        return Geometry(frame, side, windows if self.network.has_grid else None)

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT} | asdict(self), indent=1).encode() + b"\n"

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Card":
        """People edit cards by hand, so the first field that is wrong is named."""
        card = _validated(cls, fields)
        given = fields["preprocessing"]
        kind = PillowPreprocessing if "resampling" in given else Preprocessing
        fit = _validated(kind, given, within="preprocessing.")
        # Validation makes 1.0 of 1, and a model's key spells these numbers as its card does.
        mean, std = tuple(given.get("mean", fit.mean)), tuple(given.get("std", fit.std))
        fit = replace(fit, mean=mean, std=std)
        trained_with = card.training.get("recipe", {}).get("preprocessing")
        if enlarges(fit) and given != trained_with:
            fit = replace(fit, frame_size=fit.input_size)
        card = replace(card, preprocessing=fit)
        card.check()
        return card

    def check(self) -> None:
        fit = self.preprocessing
        smallest = WINDOW + STRIDE if self.network.has_grid else 16
        if not all(smallest <= side <= LARGEST_SIDE for side in (fit.frame_size, fit.input_size)):
            raise InputError(
                f"The frame and the input must be {smallest} to {LARGEST_SIDE} pixels."
            )
        if fit.fit == "crop" and fit.input_size > fit.frame_size:
            raise InputError(f"{fit.input_size} pixels cannot be cropped from {fit.frame_size}.")
        if isinstance(fit, PillowPreprocessing) and fit.keep_aspect and fit.fit != "crop":
            raise InputError('A frame that keeps its aspect needs "fit": "crop".')
        if self.network.fusion == "mlp" and fit.input_size != LOCAL_INPUT:
            raise InputError(f"MlpFusion takes {LOCAL_INPUT} pixels and no other size.")
        if min(fit.std) <= 0 or self.calibration.temperature <= 0:
            raise InputError("The standard deviations and the temperature must be above zero.")
        if len(self.classes) < 2 or len(set(self.classes) - {""}) < len(self.classes):
            raise InputError("Give two or more different class names.")


def enlarges(fit: Preprocessing) -> bool:
    """Whether the input is a blown-up frame. ECT-BoFM's 225 pixels from 224 do not count."""
    return fit.input_size > fit.frame_size + 1


_validator: Any = cache(TypeAdapter)


def _validated(kind: type[Part], fields: Any, within: str = "") -> Part:
    try:
        part = _validator(kind).validate_json(json.dumps(fields), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        name = within + ".".join(map(str, first["loc"]))
        raise InputError(f"{name} is wrong: {first['msg'].lower()}.") from error
    if unknown := fields.keys() - vars(part).keys():
        raise InputError(f"{within}{min(unknown)} is not a field of a card.")
    return part
