"""A network with its losses, and the optimiser that a recipe asks for."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engine.errors import InputError
from engine.networks.build import build_network
from engine.networks.ect_bofm import EctBofm
from engine.networks.spec import STRIDE, WINDOW
from engine.store.weights import read_tensors
from engine.training import separation
from engine.training.batches import Batch
from engine.training.recipe import Recipe
from engine.training.reconstruction import Reconstruction, decoder_inputs
from engine.training.teacher import imitation_loss

BLANK_VARIANCE = 1.0  # in levels squared; even the smoothest skin has more


class Objective(nn.Module):
    """A batch in, the loss out."""

    def __init__(self, recipe: Recipe, classes: int, fresh: bool) -> None:
        """A run that is not `fresh` gets its weights from a checkpoint and downloads nothing."""
        super().__init__()
        self.recipe = recipe
        self.network = build_network(
            recipe.network,
            classes,
            input_size=recipe.preprocessing.input_size,
            pretrained=fresh and recipe.pretrained and not recipe.initial_weights,
            near_identity=recipe.near_identity,
            drop_path=recipe.drop_path,
        )
        if fresh and recipe.initial_weights:
            _start_from(self.network, Path(recipe.initial_weights), recipe.whole_start)
        frozen = recipe.frozen if recipe.pretrained or recipe.initial_weights else ()
        for name, weight in self.network.named_parameters():
            weight.requires_grad_(not name.startswith(frozen))
        self.network.train(not recipe.as_predicting)
        if isinstance(self.network, EctBofm) and recipe.reconstruction_weight:
            self.reconstruction = Reconstruction(
                recipe.network.streams,
                self.network.backbone.width,
                recipe.decoder_hidden,
                recipe.decoder_latent,
                recipe.non_rigid,
            )

    def forward(self, batch: Batch) -> Tensor:
        network, labels, recipe = self.network, batch["labels"], self.recipe
        offsets = batch.get("offsets", 0.0)
        extra: Tensor | float = 0.0
        if isinstance(network, EctBofm) and network.streams:
            result = network.run(batch["images"])
            if recipe.separation:
                apart = separation.invariance_loss(network, batch["probes"])
                alone = separation.solo_loss(network, result, labels, offsets)
                extra += recipe.separation * (apart + alone)
            if recipe.decorrelation:
                extra += recipe.decorrelation * separation.overlap_loss(network, result, labels)
            if recipe.silence:
                extra += recipe.silence * silence_loss(network.evidence(result), batch["pixels"])
            if recipe.reconstruction_weight:
                features = decoder_inputs(network, result.shared)
                extra += recipe.reconstruction_weight * self.reconstruction(features, batch)
            logits = result.logits
        else:
            logits = network(batch["images"])
        loss = F.cross_entropy(
            logits.float() + offsets, labels, label_smoothing=recipe.label_smoothing
        )
        if "taught" in batch:
            loss = loss.lerp(imitation_loss(logits.float(), batch["taught"]), recipe.teacher_share)
        return loss + extra


def silence_loss(evidence: Tensor, pixels: Tensor) -> Tensor:
    """The evidence, (batch, stream, class, rows, columns), of windows that show nothing."""
    tiles = F.avg_pool2d(torch.cat([pixels, pixels**2], dim=1), STRIDE)
    mean, square = F.avg_pool2d(tiles, WINDOW // STRIDE, 1).chunk(2, dim=1)
    blank = (square - mean**2).amax(1) < BLANK_VARIANCE  # (batch, rows, columns)
    centred = (evidence - evidence.mean(2, keepdim=True)).float()
    return (centred.abs().mean((1, 2)) * blank).sum() / blank.sum().clamp_min(1)


def _start_from(network: nn.Module, path: Path, whole: bool) -> None:
    """Unless `whole`, ECT-BoFM takes only the backbone: its streams start anew."""
    backbone, given, prefix = network, read_tensors(path), "backbone."
    if isinstance(network, EctBofm) and not whole:
        backbone = network.backbone
        inside = {k.removeprefix(prefix): w for k, w in given.items() if k.startswith(prefix)}
        given = inside or given
    own = backbone.state_dict()
    fitting = {name: w for name, w in given.items() if name in own and own[name].shape == w.shape}
    # Only the file's own classifier, a weight and a bias, may be left over.
    if not fitting or len(given) - len(fitting) > 2:
        unfit = next(iter(sorted(given.keys() - fitting.keys())), "it is empty")
        raise InputError(f"{path} does not fit this recipe's backbone ({unfit}).")
    backbone.load_state_dict(fitting, strict=False)


def build_optimiser(objective: Objective) -> torch.optim.Optimizer:
    recipe = objective.recipe
    trained = [(name, w) for name, w in objective.named_parameters() if w.requires_grad]
    spares = recipe.optimiser == "adamw" and not recipe.decay_everything
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for position, (name, weight) in enumerate(trained):
        depth = round(4 * position / len(trained)) / 4
        exempt = spares and (weight.ndim < 2 or "bias" in name)
        key = (recipe.first_layer_rate ** (1 - depth), 0.0 if exempt else recipe.weight_decay)
        groups.setdefault(key, []).append(weight)
    settings = [
        {"params": weights, "share": share, "weight_decay": decay}
        for (share, decay), weights in groups.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(settings, momentum=0.9)
    return torch.optim.AdamW(settings, fused=True)


def learning_rate(recipe: Recipe, progress: float) -> float:
    """Linear warm-up, then a cosine; `progress` runs from 0 to 1."""
    if progress < recipe.warmup:
        return recipe.learning_rate * progress / recipe.warmup
    cosine = (1 + math.cos(math.pi * (progress - recipe.warmup) / (1 - recipe.warmup))) / 2
    return recipe.final_learning_rate + (recipe.learning_rate - recipe.final_learning_rate) * cosine
