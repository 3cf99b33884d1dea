"""What travels with a model's weights."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from engine.data.preprocessing import Preprocessing
from engine.evaluation.calibration import Calibration
from engine.models.spec import NetworkSpec

FORMAT = 1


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

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT} | asdict(self), indent=1).encode() + b"\n"

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Card":
        def tuples(name: str) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in fields[name].items()}

        nested: dict[str, Any] = {
            "network": NetworkSpec(**tuples("network")),
            "preprocessing": Preprocessing(**tuples("preprocessing")),
            "calibration": Calibration(**fields["calibration"]),
            "classes": tuple(fields["classes"]),
        }
        return cls(**(fields | nested))
