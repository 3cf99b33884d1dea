"""Training batches as a pure function of the step, so that a resumed run sees the same ones."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.data.preprocessing import Pixels, Preprocessing
from engine.training import sampling, separation
from engine.training.augment import augment, like
from engine.training.clutter import close_up, clutter
from engine.training.data import Part
from engine.training.recipe import Recipe
from engine.training.targets import colour_texture_target, edge_target
from engine.training.team import Team

Batch = dict[str, Tensor]


def to_device(frames: list[Pixels], device: torch.device) -> Tensor:
    """(batch, 3, side, side) floats from 0 to 255. They travel as bytes."""
    shape, cuda = (len(frames), *frames[0].shape), device.type == "cuda"
    staged = torch.empty(shape, dtype=torch.uint8, device="cpu", pin_memory=cuda)
    np.stack(frames, out=staged.numpy())
    return staged.to(device, non_blocking=cuda).permute(0, 3, 1, 2).float()


def normalise(pixels: Tensor, fit: Preprocessing) -> Tensor:
    mean, std = like(pixels, [fit.mean, fit.std])[..., None, None] * 255
    return (pixels - mean).div_(std).contiguous(memory_format=torch.channels_last)


class Batches:
    def __init__(self, part: Part, recipe: Recipe, team: Team) -> None:
        self.part, self.recipe, self.team = part, recipe, team
        self.per_epoch = max(len(part.frames) // recipe.batch_size, 1)
        self.steps = max(round(recipe.epochs * self.per_epoch), 1)
        drawn = sampling.chances(part, recipe.balance)
        self.cumulative = np.cumsum(drawn)
        self.offsets = sampling.prior_offsets(part, drawn) if len(part.sources) > 1 else None

    def __len__(self) -> int:
        return self.steps

    def draw(self, step: int) -> NDArray[np.intp]:
        """Evenly spaced draws, shuffled: under equal weights no image repeats in an epoch."""
        epoch, position = divmod(step, self.per_epoch)
        rng = np.random.default_rng([self.recipe.seed, 0, epoch])
        size = self.recipe.batch_size
        count = self.per_epoch * size
        drawn = np.searchsorted(self.cumulative, (np.arange(count) + rng.random()) / count)
        return rng.permutation(drawn)[position * size : (position + 1) * size]

    def __getitem__(self, step: int) -> Batch:
        """This process's share of a batch. `labels` is (batch, class), as images may be mixed."""
        recipe, fit, team = self.recipe, self.recipe.preprocessing, self.team
        rng = np.random.default_rng([recipe.seed, 1, step, team.rank])
        cropped = recipe.crop and step < recipe.crop_until * self.steps
        side = recipe.crop if cropped and recipe.crop else fit.input_size
        chosen = self.draw(step)[team.rank :: team.size]
        # MPS has neither bicubic sampling nor the doubles that LBP needs.
        device = team.device if team.device.type == "cuda" else torch.device("cpu")
        frames = to_device([self._frame(row, rng) for row in chosen], device)
        pixels = augment(frames, recipe.augmentation, fit, side, rng)
        labels = like(pixels, np.eye(self.part.labels.max() + 1)[self.part.labels[chosen]])
        if recipe.mixup:
            mixed = rng.random(len(chosen)) < recipe.mixup
            share = like(pixels, mixed * rng.uniform(0, 0.5, len(chosen)))[:, None]
            pixels = pixels.lerp(pixels.roll(1, 0), share[..., None, None]).round_()
            labels = labels.lerp(labels.roll(1, 0), share)
        batch = {"pixels": pixels, "images": normalise(pixels, fit), "labels": labels}
        if self.offsets is not None:
            batch["offsets"] = like(pixels, self.offsets[chosen])
        reconstructs = recipe.network.has_grid and recipe.reconstruction_weight
        streams = recipe.network.streams if reconstructs else ()
        if "cti" in streams:
            batch["cti"] = colour_texture_target(pixels, fused=recipe.compiled)
        if "ei" in streams:
            batch["ei"] = edge_target(pixels)
        if recipe.separation:
            batch["probes"] = normalise(separation.probes(pixels, rng), fit)
        return {name: tensor.to(team.device) for name, tensor in batch.items()}

    def _frame(self, row: int, rng: np.random.Generator) -> Pixels:
        plan, fit, frame = (
            self.recipe.augmentation,
            self.recipe.preprocessing,
            self.part.frames[row],
        )
        if plan.close_up and rng.random() < plan.close_up:
            closer = close_up(self.part.photo(row), rng)
            if min(closer.shape[:2]) >= fit.frame_size:  # else it has no more detail to show
                frame = fit.reduce(closer)
        return clutter(frame, plan, rng)
