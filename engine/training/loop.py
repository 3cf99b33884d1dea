"""The training loop. Every step is seeded by its number, so a resumed run ends the same."""

import copy
import io
import logging
import math
import pickle
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import get_ema_multi_avg_fn, update_bn

from engine.data.preprocessing import Pixels
from engine.devices import has_fast_bfloat16
from engine.errors import InputError
from engine.evaluation.metrics import overall
from engine.files import write_bytes
from engine.progress import Track
from engine.store import runs
from engine.store.calibration import softmax
from engine.store.workspace import Workspace
from engine.training.batches import Batch, Batches, normalise, to_device
from engine.training.data import TrainingData
from engine.training.objective import Objective, build_optimiser, learning_rate
from engine.training.psam import psam_gradients
from engine.training.recipe import Recipe
from engine.training.teacher import Teacher
from engine.training.team import Team

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 120
SAVING_SHARE = 0.03  # of a run's time; short epochs on a GPU are not all saved


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last validation
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] | None = None
    stopped_early: bool = False


class Trainer:
    def __init__(self, recipe: Recipe, data: TrainingData, folder: Path, team: Team) -> None:
        self.recipe, self.data, self.folder, self.team = recipe, data, folder, team
        self.device = device = team.device
        checkpoint = folder / runs.CHECKPOINT
        self.batches = Batches(data.train, recipe, team)
        self.teacher = None
        if recipe.teacher:
            self.teacher = Teacher(Workspace().model(recipe.teacher), data, device)
        torch.manual_seed(recipe.seed)
        self.objective = Objective(recipe, len(data.classes), fresh=not checkpoint.exists())
        self.objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.averaged = copy.deepcopy(self.objective.network).eval().requires_grad_(False)
        self._followed = [_floats(network) for network in (self.averaged, self.objective.network)]
        self.optimiser = build_optimiser(self.objective)
        self.mixed = recipe.mixed_precision and has_fast_bfloat16(device)
        self.progress = Progress()
        if checkpoint.exists():
            saved = _read_checkpoint(checkpoint)
            for name, part in self._stateful().items():
                part.load_state_dict(saved[name])
            self.progress = Progress(**saved["progress"])
        self.loss = team.synchronised(self.objective)
        if recipe.compiled and device.type == "cuda":  # a CPU gains nothing from it
            self.loss.compile(dynamic=False)
            if self.teacher:
                self.teacher.network.compile(dynamic=False)

    def run(self, track: Track) -> dict[str, Tensor]:
        """Train to the end and return the weights to keep."""
        progress, total = self.progress, len(self.batches)
        steps = range(0 if progress.stopped_early else total)[progress.step :]
        saved_at = counted_to = time.monotonic()
        affordable_after = 0.0
        for number in track(steps, len(steps), "Training"):
            self.step(self.batches[number])
            epoch_ended = progress.step % self.batches.per_epoch == 0 or progress.step == total
            if epoch_ended:
                if self.team.leads:
                    if progress.step == total:
                        self.settle()
                    self._validate()
                progress.stopped_early = self.team.from_leader(progress.stopped_early)
            now = time.monotonic()
            progress.seconds, counted_to = progress.seconds + now - counted_to, now
            last = progress.stopped_early or progress.step == total
            due = min(affordable_after if epoch_ended else math.inf, CHECKPOINT_SECONDS)
            if self.team.leads and (last or now - saved_at > due):
                self._save()
                saved_at, affordable_after = now, (time.monotonic() - now) / SAVING_SHARE
            if progress.stopped_early:
                break
        return progress.best or self.averaged.state_dict()

    def step(self, batch: Batch) -> None:
        recipe, number, total = self.recipe, self.progress.step, len(self.batches)
        torch.manual_seed(recipe.seed * 10_000_019 + number)
        for group in self.optimiser.param_groups:
            group["lr"] = group["share"] * learning_rate(recipe, (number + 0.5) / total)
        self.optimiser.zero_grad()
        if self.teacher:
            with self._precision():
                batch["taught"] = self.teacher.logits(batch["pixels"])
        backward = partial(self._backward, batch)
        if recipe.sam_share and number >= recipe.sam_from * total:
            loss = psam_gradients(self.objective, backward, recipe.sam_share)
        else:
            loss = backward()
        norm = nn.utils.clip_grad_norm_(self.objective.parameters(), recipe.clip_norm or math.inf)
        value, size = torch.stack([loss.float(), norm]).tolist()  # the step's one wait for a GPU
        if not math.isfinite(value + size):
            raise InputError(
                f"The loss is not finite at step {number}; the last checkpoint is kept."
                " Start a new run with a lower learning rate."
            )
        self.optimiser.step()
        rate = max(1 / max(recipe.average_over * total, 1), 10 / (number + 10))
        get_ema_multi_avg_fn(1 - rate)(*self._followed, None)
        self.progress.step += 1
        self.progress.losses.append(value)

    def settle(self) -> None:
        """Averaged weights have statistics of their own, which no training pass has seen."""
        if self.recipe.settle_steps:
            unmixed = copy.copy(self.batches)
            unmixed.recipe = replace(self.recipe, mixup=0.0, crop=None)
            images = (unmixed[step]["images"] for step in range(self.recipe.settle_steps))
            update_bn(images, self.averaged)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed)

    def _backward(self, batch: Batch) -> Tensor:
        with self._precision():
            loss = self.loss(batch)
        loss.backward()
        return loss.detach()

    @torch.inference_mode()
    def logits(self, frames: list[Pixels]) -> Tensor:
        """Of the averaged weights."""
        fit, size, outputs = self.recipe.preprocessing, self.recipe.batch_size, []
        for start in range(0, len(frames), size):
            inputs = [fit.fit_input(frame) for frame in frames[start : start + size]]
            images = normalise(to_device(inputs, self.device), fit)
            with self._precision():
                outputs.append(self.averaged(images).float())
        return torch.cat(outputs).cpu()

    def _validate(self) -> None:
        progress, truth = self.progress, torch.tensor(self.data.validation.labels)
        logits = self.logits(self.data.validation.frames)
        scores = overall(softmax(logits.numpy()), truth.numpy())
        row = {
            "epoch": progress.step / self.batches.per_epoch,
            "training_loss": sum(progress.losses) / len(progress.losses),
            "validation_loss": F.cross_entropy(logits, truth).item(),
        } | {
            name: float(scores[name][0]) for name in ("accuracy", "balanced_accuracy", "macro_auc")
        }
        log.info(", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in row.items()))
        progress.history.append(row)
        progress.losses.clear()
        if self.recipe.patience:
            losses = [epoch["validation_loss"] for epoch in progress.history]
            since_best = len(losses) - 1 - losses.index(min(losses))
            if since_best == 0:
                progress.best = copy.deepcopy(self.averaged.state_dict())
            progress.stopped_early = since_best >= self.recipe.patience

    def _stateful(self) -> dict[str, Any]:
        return {"objective": self.objective, "averaged": self.averaged, "optimiser": self.optimiser}

    def _save(self) -> None:
        state = {name: part.state_dict() for name, part in self._stateful().items()}
        # Through memory, since torch would report a full disk as an obscure error of its own.
        content = io.BytesIO()
        torch.save(state | {"progress": vars(self.progress)}, content)
        write_bytes(self.folder / runs.CHECKPOINT, content.getbuffer())
        runs.save_history(self.folder, self.progress.history)


def _read_checkpoint(path: Path) -> dict[str, Any]:
    content = io.BytesIO(path.read_bytes())
    try:
        return torch.load(content, map_location="cpu", weights_only=True)
    except (RuntimeError, ValueError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(
            f"{path} is damaged. Put back a copy, or delete it to train from the start."
        ) from error


def _floats(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
