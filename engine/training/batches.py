"""Training batches as a pure function of the step, so that a resumed run sees the same ones."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from engine.data.preprocessing import Pixels
from engine.models.classifier import as_tensor
from engine.training import separation
from engine.training.augment import augment
from engine.training.recipes import Recipe
from engine.training.targets import colour_texture_target, edge_target

Batch = dict[str, Tensor]
_TARGETS = {"cti": colour_texture_target, "ei": edge_target}


class Batches(Dataset[Batch]):
    def __init__(
        self,
        frames: list[Pixels],
        labels: NDArray[np.int64],
        groups: NDArray[np.int64],
        recipe: Recipe,
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        self.frames, self.labels, self.recipe = frames, labels, recipe
        self.rank, self.ranks = rank, ranks  # each process takes its share of a batch
        self.per_epoch = max(len(frames) // recipe.batch_size, 1)
        self.steps = max(round(recipe.epochs * self.per_epoch), 1)
        # A lesion photographed four times is drawn twice as often as one photographed once.
        weights = np.bincount(groups)[groups] ** -recipe.balance
        weights *= np.bincount(labels, weights)[labels] ** -recipe.balance
        self.cumulative = np.cumsum(weights) / weights.sum()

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
        recipe, fit = self.recipe, self.recipe.preprocessing
        rng = np.random.default_rng([recipe.seed, 1, step, self.rank])
        cropped = recipe.crop and step < recipe.crop_until * self.steps
        side = recipe.crop if cropped and recipe.crop else fit.input_size
        chosen = self.draw(step)[self.rank :: self.ranks]
        images = [augment(self.frames[i], recipe.augmentation, fit, side, rng) for i in chosen]
        batch = {"images": as_tensor(images, fit), "labels": torch.from_numpy(self.labels[chosen])}
        if recipe.network.architecture == "ect-bofm":
            for stream in recipe.network.streams:
                batch[stream] = torch.from_numpy(np.stack([_TARGETS[stream](i) for i in images]))
        if recipe.separation:
            batch["probes"] = as_tensor(separation.probes(images, rng), fit)
        return batch
