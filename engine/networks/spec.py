"""What is needed to rebuild a network before its weights are loaded."""

from dataclasses import dataclass
from typing import Literal

# Cell i of a local model sees pixels STRIDE * i to STRIDE * i + WINDOW - 1.
# GRID and LOCAL_INPUT are the paper's sizes; a model's own are in `Card.geometry`.
WINDOW = 33
STRIDE = 8
GRID = 25
LOCAL_INPUT = STRIDE * (GRID - 1) + WINDOW

Stream = Literal["cti", "ei"]
Fusion = Literal["transformer", "mlp"]


@dataclass(frozen=True)
class NetworkSpec:
    architecture: Literal[
        "ect-bofm", "malafformer", "timm", "torchvision", "transformers", "wrapped"
    ]
    backbone: str  # one of bagnet.LAYOUTS for ECT-BoFM, otherwise its name in its library
    # ECT-BoFM and its ablations
    streams: tuple[Stream, ...] = ("cti", "ei")
    fusion: Fusion | None = None
    # MaLafFormer and its ablations
    mfma: bool = True
    laf: bool | Literal["grouped"] = True  # "grouped" has a last convolution for each group

    @property
    def has_timm_interface(self) -> bool:
        """`forward_features`, `forward_head` and `get_classifier`. Only these can be trained."""
        return self.architecture in ("ect-bofm", "malafformer", "timm")

    @property
    def has_grid(self) -> bool:
        """Whether the last features lie on a grid of windows."""
        return self.architecture == "ect-bofm"

    @property
    def is_local(self) -> bool:
        """Whether each cell sees only its own window, so that local maps are exact."""
        return self.has_grid and self.fusion is None
