"""Fit the guard that tells dermoscopy from other pictures, and measure it on held-out lesions.

    python -m scripts.fit_guard SOURCES

SOURCES is the folder that scripts.gather_sources made. The only other pictures are drawn here.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import timm
import torch
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F

from engine.data.catalog import read_dataset
from engine.data.dataset import Dataset
from engine.data.preprocessing import Pixels, Preprocessing, resize
from engine.data.splits import SplitPlan, assign_roles
from engine.files import write_bytes
from engine.inference.guard import FILE, PROTOTYPES, SIDE, WIDTH, Guard, likeness, thumbnail
from engine.store import weights
from engine.training.augment import augment
from engine.training.batches import to_device
from engine.training.clutter import close_up, clutter
from engine.training.recipes import RECIPES

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
CLINICS, CLINICAL = ("isic2018", "isic2018-task2", "acral", "milk10k"), "milk10k-clinical"
IMAGES = dict.fromkeys(CLINICS, 1400) | {CLINICAL: 3000}
DRAWINGS = 800
CLINICAL_REFUSED = 0.86  # of validation photographs
UNSEEN_CLINIC_REFUSED = 0.005  # as not skin, at most, when that clinic has no prototypes
NAMES = {"self_attn.in_proj_": "attn.qkv.", "self_attn.out_proj.": "attn.proj."}
NAMES |= {"linear1.": "mlp.fc1.", "linear2.": "mlp.fc2.", "norm1.": "norm1.", "norm2.": "norm2."}
LAYER_SCALES = {"attn.proj.": "ls1.gamma", "mlp.fc2.": "ls2.gamma"}


def from_dinov2(dinov2: torch.nn.Module) -> Guard:
    """The same network, with each layer scale folded into the layer before it."""
    guard, given = Guard().eval().requires_grad_(False), dinov2.state_dict()
    guard.positions.copy_(given["pos_embed"][0])
    guard.positions[0] += given["cls_token"][0, 0]
    for part in ("weight", "bias"):
        guard.get_parameter(f"patches.{part}").copy_(given[f"patch_embed.proj.{part}"])
        guard.get_parameter(f"norm.{part}").copy_(given[f"norm.{part}"])
        for number, block in enumerate(guard.blocks):
            for ours, theirs in NAMES.items():
                value = given[f"blocks.{number}.{theirs}{part}"]
                if theirs in LAYER_SCALES:
                    scale = given[f"blocks.{number}.{LAYER_SCALES[theirs]}"]
                    value = value * (scale[:, None] if part == "weight" else scale)
                block.get_parameter(ours + part).copy_(value)
    return guard


def varied(photo: Pixels, rng: np.random.Generator) -> Pixels:
    """Both kinds get the same changes, so that no ring, ruler or colour cast tells them apart."""
    plan, fit = RECIPES["malafformer-clinics"].augmentation, Preprocessing()
    frame = fit.reduce(close_up(photo, rng) if rng.random() < plan.close_up else photo)
    frames = to_device([clutter(frame, plan, rng)], torch.device("cpu"))
    return augment(frames, plan, fit, fit.input_size, rng)[0].permute(1, 2, 0).byte().numpy()


def described(guard: Guard, dataset: Dataset, count: int) -> tuple[pd.Series, Tensor]:
    """Each chosen image's role, and its description. Half of the training images are varied."""
    cases, rng = dataset.cases, np.random.default_rng(0)
    cases = cases[(cases["split"] != "test") & (cases["label"] != "")]
    cases = cases.assign(role=assign_roles(cases, SplitPlan(validation=0.15, test=0.2)))
    cases = cases.sample(min(count, len(cases)), random_state=0)
    smalls = []
    for case in cases.itertuples():
        photo, vary = dataset.photo(case), case.role == "train" and rng.random() < 0.5
        smalls.append(thumbnail(varied(photo, rng) if vary else Preprocessing().reduce(photo)))
    return cases["role"], describe_all(guard, smalls)


def describe_all(guard: Guard, smalls: list[Pixels]) -> Tensor:
    return torch.cat([guard.describe(smalls[at : at + 16]) for at in range(0, len(smalls), 16)])


def drawing(rng: np.random.Generator) -> Pixels:
    """Discs, polygons and letters on a plain or shaded ground. A disc alone can pass for a mole."""

    def wash() -> Pixels:
        side = rng.choice([1, 1, 2, 4, 12])
        return resize(rng.integers(0, 256, (side, side, 3), np.uint8), 224, 224)

    ground = rng.choice(["black", "white", "wash"])
    picture = wash() if ground == "wash" else np.full_like(wash(), 255 * (ground == "white"))
    for number in range(int(np.exp(rng.uniform(0, 3.5)))):
        shape, kind = np.zeros((224, 224), np.uint8), rng.random()
        centre = rng.normal(112, 60 if number else 10, 2).astype(int).tolist()
        size = int(rng.uniform(25, 115) / (1 + number) ** 0.5)
        if kind < 0.5:
            cv2.circle(shape, centre, size, (1,), -1)
        elif kind < 0.85:
            cv2.fillPoly(shape, [rng.normal(centre, size, (4, 2)).astype(np.int32)], (1,))
        else:
            letters = "".join(map(chr, rng.integers(48, 123, 8)))
            cv2.putText(shape, letters, centre, cv2.FONT_HERSHEY_SIMPLEX, size / 40, (1,), 2)
        picture = np.where(shape[..., None], wash(), picture)
    return picture


def prototypes(descriptions: Tensor) -> Tensor:
    directions = F.normalize(descriptions[:, :WIDTH]).numpy()
    centres = KMeans(PROTOTYPES, random_state=0).fit(directions).cluster_centers_
    return F.normalize(torch.from_numpy(centres))


def rule(name: str, accepted: Tensor, refused: Tensor) -> dict[str, Tensor]:
    answers = np.repeat([False, True], [len(accepted), len(refused)])
    line = LogisticRegression(C=0.003, max_iter=500).fit(torch.cat([accepted, refused]), answers)
    parts = {f"{name}.weight": line.coef_, f"{name}.bias": line.intercept_}
    return {key: torch.tensor(values, dtype=torch.float32) for key, values in parts.items()}


def fitted(guard: Guard, table: pd.DataFrame, descriptions: Tensor) -> dict[str, float]:
    """Returns the share of each clinic's images that a guard fitted without them refuses."""
    role, source = (table[column].to_numpy(str) for column in ("role", "source"))
    clinical, rng = source == CLINICAL, np.random.default_rng(0)
    drawings = describe_all(guard, [thumbnail(drawing(rng)) for _ in range(DRAWINGS)])

    def fit_without(clinic: str) -> dict[str, Tensor]:
        rows = (role == "train") & (source != clinic)
        state = {"prototypes": prototypes(descriptions[rows])}
        state |= rule("drawn", descriptions[rows], drawings)
        state |= rule("clinical", descriptions[rows & ~clinical], descriptions[rows & clinical])
        scores = descriptions[clinical & (role == "validation")] @ state["clinical.weight"][0]
        return state | {"clinical.bias": -scores.quantile(1 - CLINICAL_REFUSED)[None]}

    unseen = {clinic: fit_without(clinic) for clinic in CLINICS}
    limits = [
        likeness(descriptions[(source == clinic) & (role != "test")], state["prototypes"])
        for clinic, state in unseen.items()
    ]
    guard.least_likeness.fill_(min(values.quantile(UNSEEN_CLINIC_REFUSED) for values in limits))
    refused = {}
    for clinic, state in unseen.items():
        guard.load_state_dict(state, strict=False)
        reasons = guard.judge(descriptions[(source == clinic) & (role == "test")])
        refused[clinic] = round(float(np.mean(np.array(reasons) != "")), 4)
    guard.load_state_dict(fit_without(""), strict=False)
    return refused


def main(sources: Path) -> None:
    guard = from_dinov2(timm.create_model(BACKBONE, pretrained=True, img_size=SIDE))
    guard.load_state_dict(weights.unpack(weights.pack(guard.state_dict(), quantise=True)))
    parts = {name: described(guard, read_dataset(sources / name), n) for name, n in IMAGES.items()}
    table = pd.concat(roles.to_frame().assign(source=name) for name, (roles, _) in parts.items())
    descriptions = torch.cat([described for _, described in parts.values()])
    when_unseen = fitted(guard, table, descriptions)
    write_bytes(FILE, weights.pack(guard.state_dict(), quantise=True))

    guard.load_state_dict(weights.unpack(FILE.read_bytes()))
    table["refused"] = np.array(guard.judge(descriptions)) != ""
    held_out = table[table["role"] == "test"].groupby("source")["refused"]
    measured = {
        "images": held_out.size().to_dict(),
        "refused": held_out.mean().round(4).to_dict(),
        "refused_when_fitted_without_that_source": when_unseen,
    }
    write_bytes(FILE.with_name("measured.json"), json.dumps(measured, indent=1).encode() + b"\n")
    print(measured)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
