"""Whether a picture is dermoscopy at all. One guard answers for every model.

A frozen DINOv2 describes a thumbnail. Skin lies near one of a few hundred prototypes of those
descriptions, and two linear rules tell dermoscopy from drawings and from clinical photographs.
docs/models.md has the measurements, and scripts/fit_guard.py makes the file.
"""

import threading
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn import functional as F

from engine.data.preprocessing import Pixels, Preprocessing, resize
from engine.devices import best_device
from engine.store import weights
from engine.store.models import SHIPPED

FILE = SHIPPED / "guard" / "weights.safetensors"
SIDE, PATCH, WIDTH, HEADS, DEPTH = 84, 14, 384, 6, 12
PROTOTYPES = 256
NOT_SKIN = "it does not look like skin"
CLINICAL = "it looks like an ordinary photograph, taken without a dermatoscope"


def thumbnail(frame: Pixels) -> Pixels:
    return resize(frame, SIDE, SIDE)


def plain_flaw(small: Pixels) -> str:
    """A reason that needs no network, or ""."""
    if cv2.meanStdDev(small)[1].max() < 1.5:
        return "it is blank"
    colourfulness = np.ptp(small, axis=2)
    return "it is greyscale" if np.quantile(colourfulness, 0.95) < 3 else ""


class Guard(nn.Module):
    """DINOv2-S in PyTorch's own layers, since importing timm would add a second to a command."""

    positions: Tensor  # (token, width), with the class token added to the first
    prototypes: Tensor  # (prototype, width), of unit length
    least_likeness: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.blocks = nn.Sequential(*(_block() for _ in range(DEPTH)))
        self.norm = nn.LayerNorm(WIDTH, eps=1e-6)
        self.clinical = nn.Linear(2 * WIDTH, 1)
        self.drawn = nn.Linear(2 * WIDTH, 1)
        self.register_buffer("positions", torch.zeros((SIDE // PATCH) ** 2 + 1, WIDTH))
        self.register_buffer("prototypes", torch.zeros(PROTOTYPES, WIDTH))
        self.register_buffer("least_likeness", torch.zeros(()))
        self._recent: LRUCache[bytes, str] = LRUCache(64)  # several models ask about one image
        self._lock = threading.Lock()

    @torch.no_grad()
    def describe(self, thumbnails: Sequence[Pixels]) -> Tensor:
        """(image, 2 × width): the class token, then the mean of the patches' tokens."""
        pixels = Preprocessing().normalise(np.concatenate(thumbnails))
        images = torch.from_numpy(pixels).view(-1, SIDE, SIDE, 3).permute(0, 3, 1, 2)
        patches = self.patches(images.to(self.positions.device)).flatten(2).mT
        tokens = self.norm(self.blocks(F.pad(patches, (0, 0, 1, 0)) + self.positions))
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)

    @torch.no_grad()
    def judge(self, descriptions: Tensor) -> list[str]:
        far = likeness(descriptions, self.prototypes) < self.least_likeness
        far |= self.drawn(descriptions)[:, 0] > 0
        clinical = self.clinical(descriptions)[:, 0] > 0
        return np.select([far.cpu(), clinical.cpu()], [NOT_SKIN, CLINICAL], "").tolist()

    def refusals(self, frames: Sequence[Pixels]) -> list[str]:
        """Why each picture is not dermoscopy, or "" if it is."""
        smalls = [thumbnail(frame) for frame in frames]
        keys = [small.tobytes() for small in smalls]
        with self._lock:
            reasons = {key: self._recent[key] for key in keys if key in self._recent}
            new = {
                key: small for key, small in zip(keys, smalls, strict=True) if key not in reasons
            }
            judged = self.judge(self.describe(list(new.values()))) if new else []
            for (key, small), reason in zip(new.items(), judged, strict=True):
                reasons[key] = self._recent[key] = plain_flaw(small) or reason
        return [reasons[key] for key in keys]


def likeness(descriptions: Tensor, prototypes: Tensor) -> Tensor:
    """The cosine between each class token and its nearest prototype."""
    return (F.normalize(descriptions[:, :WIDTH]) @ prototypes.T).amax(1)


def _block() -> nn.Module:
    return nn.TransformerEncoderLayer(
        WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", 1e-6, batch_first=True, norm_first=True
    )


@cache
def shipped_guard() -> Guard:
    with torch.device("meta"):  # skips drawing 21 million weights that are then replaced
        guard = Guard()
    guard.load_state_dict(weights.unpack(FILE.read_bytes()), assign=True)
    return guard.eval().requires_grad_(False).to(best_device())
