"""Every setting of a training run."""

import json
import math
import re
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from engine.data.preprocessing import Preprocessing
from engine.data.splits import SplitPlan
from engine.errors import InputError
from engine.networks.spec import NetworkSpec
from engine.training.augment import Augmentation

STRONG = Augmentation(
    transpose=0.5,
    warp=0.75,
    degrees=180,
    zoom=(0.85, 1.4),
    stretch=1.2,
    shift=0.07,
    lighting=1.0,
    degrade=0.3,
)


@dataclass(frozen=True)
class Recipe:
    name: str
    network: NetworkSpec
    preprocessing: Preprocessing = Preprocessing()
    split: SplitPlan = SplitPlan(min_validation_groups=20)
    join_validation: bool = False  # a small validation split joins the lesions held out
    augmentation: Augmentation = STRONG
    seed: int = 0

    pretrained: bool = True
    initial_weights: str | None = None  # a file for the backbone, such as BagNet-33's
    whole_start: bool = False  # that file gives ECT-BoFM its streams and head too
    near_identity: bool = True  # how MFMA and LAF start
    frozen: tuple[str, ...] = ()  # prefixes of weights that stay as they are
    as_predicting: bool = False  # batch norm keeps its statistics, and nothing is dropped

    epochs: float = 6  # an epoch draws as many images as the training split has
    batch_size: int = 32
    balance: float = 0.5  # classes are drawn by their frequency to the power 1 - balance
    crop: int | None = None  # smaller, faster inputs for the first `crop_until` of the run
    crop_until: float = 0.0

    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = 3e-4
    final_learning_rate: float = 1e-6
    warmup: float = 0.06  # share of the run
    first_layer_rate: float = 1.0  # the first layer's share of the rate; rises with depth
    weight_decay: float = 0.05
    decay_everything: bool = False  # AdamW otherwise spares biases and norms
    clip_norm: float | None = 2.0
    label_smoothing: float = 0.03
    drop_path: float = 0.0
    average_over: float = 0.08  # weights are averaged over about this share of the run
    patience: int | None = None  # if set, keep the epoch with the lowest validation loss
    mixed_precision: bool = True
    compiled: bool = False  # on CUDA; it takes a minute or two, which only a long run wins back
    settle_steps: int = 0  # batches on which the final weights' batch norms are measured anew
    logit_adjustment: float = 0.0  # the final logits lose this much of their class's log frequency
    mixup: float = 0.0  # chance that an image is blended with another
    teacher: str | None = None  # a model's name or folder
    teacher_share: float = 0.8  # of the classification loss

    # ECT-BoFM only
    non_rigid: bool = True
    reconstruction_weight: float = 1.0
    decoder_hidden: int = 128
    decoder_latent: int = 2048
    sam_share: float = 0.0  # 0.5 is PSAM, 1 is SAM
    sam_from: float = 0.0  # share of the run
    # Weights of the losses in training/separation.py.
    separation: float = 0.0
    decorrelation: float = 0.0
    silence: float = 0.0  # of the loss on evidence in blank windows, such as a ring's or a fill's

    def changed(self, **changes: Any) -> "Recipe":
        """None changes nothing, as for an option that was not given."""
        return replace(self, **{key: value for key, value in changes.items() if value is not None})

    def with_split(self, ratio: str | None, by_image: bool = False) -> "Recipe":
        """`ratio` is training:validation:test, such as "3:1:1" or "7:3:0"."""
        plan = self.split
        if ratio:
            if not re.fullmatch(r"[1-9]\d*:[1-9]\d*:\d+", ratio):
                raise InputError(f"The split {ratio!r} is not three whole numbers, such as 3:1:1.")
            parts = [int(part) for part in ratio.split(":")]
            plan = SplitPlan(parts[1] / sum(parts), parts[2] / sum(parts))
        return replace(self, split=replace(plan, by_image=by_image))

    def departures(self) -> dict[str, Any]:
        return departures(asdict(self))

    def check(self) -> None:
        if not (0 < self.epochs < math.inf and 0 < self.learning_rate < math.inf):
            raise InputError("The epochs and the learning rate must be above zero.")
        if (self.as_predicting or self.whole_start) and not self.initial_weights:
            raise InputError(f"{self.name} carries on from a trained model; give its --weights.")
        if self.batch_size < 2 or not 0 <= self.seed < 2**32:
            raise InputError("The batch size must be at least 2, and the seed from 0 to 2³² − 1.")


def departures(settings: dict[str, Any]) -> dict[str, Any]:
    """A recipe's settings that are not defaults. These stay the same when recipes gain a field."""

    def differing(own: dict[str, Any], usual: Any) -> dict[str, Any]:
        defaults = _as_json(asdict(usual))
        return {name: value for name, value in own.items() if value != defaults.get(name)}

    own = _as_json(settings)
    own["augmentation"] = differing(own["augmentation"], Augmentation())
    return differing(own, Recipe("", NetworkSpec(**own["network"])))


def _as_json(settings: dict[str, Any]) -> dict[str, Any]:
    """With lists for tuples, as they come back from a file."""
    return json.loads(json.dumps(settings))
