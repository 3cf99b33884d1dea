"""One step of the paper's recipe against the same step written plainly."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from skimage.feature import local_binary_pattern
from torch import Tensor

from engine.data.labels import ISIC_2018
from engine.devices import best_device
from engine.inference.classifier import as_tensor
from engine.training.augment import Augmentation
from engine.training.batches import to_device
from engine.training.data import Part, TrainingData
from engine.training.loop import Trainer
from engine.training.objective import Objective
from engine.training.psam import psam_gradients
from engine.training.recipes import RECIPES
from engine.training.targets import edge_target
from engine.training.team import Team
from scripts.benchmarks.timing import Row, agree, originals, peak_memory, timed


def train(scratch: str) -> Iterator[Row]:
    recipe, device, photos = RECIPES["ect-bofm-paper"], best_device(), originals()
    # No random crop or flip, so that both sides see the same images and their losses compare.
    fit = replace(recipe.preprocessing, frame_size=225)
    recipe = replace(recipe, preprocessing=fit, augmentation=Augmentation(flip=(0, 0)))
    frames = [fit.reduce(photos[i % len(photos)]) for i in range(recipe.batch_size)]
    labels = np.arange(len(frames)) % len(ISIC_2018)
    part = Part(pd.DataFrame({"lesion": [""] * len(frames)}), frames, labels)
    trainer = Trainer(
        recipe, TrainingData("", ISIC_2018, part, part, ""), Path(scratch), Team(device)
    )

    def ours() -> None:
        trainer.step(trainer.batches[trainer.progress.step])

    (seconds, _), memory, first_loss = timed(ours, 2), peak_memory(), trainer.progress.losses[0]
    torch.manual_seed(recipe.seed)
    objective, losses = Objective(recipe, len(ISIC_2018), fresh=True).to(device), []
    optimiser = torch.optim.SGD(objective.parameters(), 0.002, momentum=0.9, weight_decay=5e-4)

    def plain() -> None:
        batch = {
            "images": as_tensor(frames, fit).contiguous(),
            "labels": torch.from_numpy(labels),
            "cti": torch.stack([_scikit_image_histograms(frame) for frame in frames]),
            "ei": edge_target(to_device(frames, torch.device("cpu"))),
        }

        def backward() -> Tensor:
            loss = objective({name: tensor.to(device) for name, tensor in batch.items()})
            loss.backward()
            return loss.detach()

        optimiser.zero_grad()
        losses.append(psam_gradients(objective, backward, 0.5).item())
        optimiser.step()

    peer, _ = timed(plain)
    precision = "bf16" if trainer.mixed else "fp32"
    check = agree(first_loss, losses[0], 0.05)  # each side samples its own decoder noise
    note = f"batch {len(frames)}, ours in {precision}; first losses {check}"
    yield Row("train", seconds, peer, memory, note)


def _scikit_image_histograms(frame: np.ndarray) -> Tensor:
    planes = np.dstack([frame, cv2.cvtColor(frame, cv2.COLOR_RGB2YUV)]).transpose(2, 0, 1)
    codes = [local_binary_pattern(plane, 8, 1, "nri_uniform").astype(int) for plane in planes]
    counts = np.concatenate([np.bincount(code.ravel(), minlength=59) for code in codes])
    return torch.tensor(counts / counts.sum(), dtype=torch.float32)
