"""Every setting of a training run, and the runs that have names."""

import math
import re
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from engine.data.preprocessing import Preprocessing
from engine.data.splits import SplitPlan
from engine.errors import InputError
from engine.models.build import timm_preprocessing
from engine.models.spec import LOCAL_INPUT, NetworkSpec
from engine.training.augment import Augmentation

_STRONG = Augmentation(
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
    augmentation: Augmentation = _STRONG
    seed: int = 0

    pretrained: bool = True
    initial_weights: str | None = None  # a file for the backbone, such as BagNet-33's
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
    clip_norm: float | None = 2.0
    label_smoothing: float = 0.03
    drop_path: float = 0.0
    average_over: float = 0.08  # weights are averaged over about this share of the run
    patience: int | None = None  # if set, keep the epoch with the lowest validation loss
    mixed_precision: bool = True
    compiled: bool = False  # on CUDA; it takes a minute or two, which only a long run wins back
    settle_steps: int = 0  # batches on which the final weights' batch norms are measured anew
    lean: float = 0.0  # the final logits lose this much of the log of their class's frequency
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
        """The settings that are not defaults. These stay the same when recipes gain a field."""

        def differing(own: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in own.items() if value != usual[name]}

        own, usual = asdict(self), asdict(Recipe("", self.network))
        own["augmentation"] = differing(own["augmentation"], asdict(Augmentation()))
        return differing(own, usual)

    def check(self) -> None:
        if not (0 < self.epochs < math.inf and 0 < self.learning_rate < math.inf):
            raise InputError("The epochs and the learning rate must be above zero.")
        if self.batch_size < 2 or not 0 <= self.seed < 2**32:
            raise InputError("The batch size must be at least 2, and the seed from 0 to 2³² − 1.")


_ECT_COMPACT = Recipe(
    "ect-bofm",
    NetworkSpec("ect-bofm", "compact"),
    Preprocessing(input_size=LOCAL_INPUT),
    # A local model has little but colour and size to go on, so both are varied less.
    augmentation=replace(_STRONG, zoom=(0.9, 1.25), lighting=0.7),
    epochs=15,
    crop=161,
    crop_until=0.72,
    learning_rate=2e-3,
    average_over=0.04,
    # At full weight, reconstruction outpulls classification in so small a backbone.
    reconstruction_weight=0.15,
    first_layer_rate=0.5,
    decoder_hidden=32,
    decoder_latent=32,
    sam_share=0.5,
    sam_from=0.95,
    separation=0.2,
)
_MALAFFORMER_COMPACT = Recipe(
    "malafformer",
    NetworkSpec("malafformer", "swin_tiny_patch4_window7_224.ms_in1k"),
    frozen=("patch_embed", "layers.0"),
    epochs=7,
    learning_rate=3e-4,
    first_layer_rate=0.4,
    drop_path=0.1,
)
_RESNET_COMPACT = Recipe(
    "resnet50",
    NetworkSpec("timm", "resnet50.a1_in1k"),
    frozen=("conv1", "bn1", "layer1"),
    epochs=6,
    crop=160,
    crop_until=0.7,
    learning_rate=2.5e-3,  # these weights are ten times the usual size
    drop_path=0.05,
)

# Schedules for a GPU.
_LONG = Recipe(
    "",
    NetworkSpec("timm", ""),
    augmentation=replace(_STRONG, warp=0.85, dark_corners=0.08, erase=0.25),
    epochs=20,
    batch_size=128,
    label_smoothing=0.0,
    average_over=0.15,
    mixup=0.3,
    compiled=True,
)
_DINOV2_TEACHER = replace(
    _LONG,
    name="dinov2-teacher",
    network=NetworkSpec("timm", "vit_small_patch14_dinov2.lvd142m"),
    frozen=("pos_embed",),
    epochs=25,
    learning_rate=7e-5,
    first_layer_rate=0.15,
    drop_path=0.1,
)
_ECT_LONG = replace(
    _ECT_COMPACT,
    name="ect-bofm-long",
    network=NetworkSpec("ect-bofm", "wide"),
    augmentation=replace(_LONG.augmentation, zoom=(0.9, 1.25), lighting=0.8),
    epochs=80,
    batch_size=128,
    crop=None,
    crop_until=0.0,
    learning_rate=4e-3,
    first_layer_rate=1.0,
    label_smoothing=0.0,
    compiled=True,
    mixup=0.5,
    settle_steps=12,
)
# Gives the backbone of the run above new streams. Its own streams, if kept, would satisfy the
# decorrelation by sharing out the directions of edges.
_ECT_STREAMS = replace(
    _ECT_COMPACT,
    name="ect-bofm-streams",
    network=_ECT_LONG.network,
    augmentation=_ECT_LONG.augmentation,
    frozen=("backbone.conv1", "backbone.bn1", "backbone.layer1"),
    as_predicting=True,
    epochs=3,
    crop_until=0.6,
    learning_rate=2e-3,
    first_layer_rate=0.1,
    label_smoothing=0.0,
    average_over=0.15,
    reconstruction_weight=0.0,
    sam_share=0.0,
    separation=0.6,
    decorrelation=0.7,
)
_MALAFFORMER_LONG = replace(
    _LONG,
    name="malafformer-long",
    network=_MALAFFORMER_COMPACT.network,
    learning_rate=5e-4,
    first_layer_rate=0.3,
    drop_path=0.2,
    lean=0.45,
)

_PLAIN = Recipe(
    "",
    NetworkSpec("timm", ""),
    epochs=100,
    balance=0.0,
    clip_norm=None,
    label_smoothing=0.0,
    average_over=0.0,
    near_identity=False,
)
# ECT-BoFM, section 4.1.
_ECT_PAPER = replace(
    _PLAIN,
    name="ect-bofm-paper",
    network=NetworkSpec("ect-bofm", "bagnet33"),
    preprocessing=Preprocessing(256, None, LOCAL_INPUT, "crop"),
    split=SplitPlan(validation=0.2, test=0.2),
    augmentation=Augmentation(),
    pretrained=False,
    batch_size=16,
    optimiser="sgd",
    learning_rate=0.002,
    final_learning_rate=0.0,
    warmup=0.0,
    weight_decay=5e-4,
    sam_share=0.5,
)
# MaLafFormer, section 4.2. It crops to 224 without saying from what; this takes 256.
_MALAFFORMER_PAPER = replace(
    _PLAIN,
    name="malafformer-paper",
    network=NetworkSpec("malafformer", "swin_base_patch4_window7_224.ms_in22k"),
    preprocessing=Preprocessing(256, None, 224, "crop"),
    split=SplitPlan(validation=0.13),
    augmentation=Augmentation(flip=(0.4, 0.3), warp=0.6, degrees=15),
    seed=42,
    learning_rate=1e-4,
    warmup=0.05,
    weight_decay=1e-4,
    drop_path=0.1,
    patience=20,
)


def _baseline(paper: Recipe, name: str, backbone: str) -> Recipe:
    """A comparison model under one paper's protocol."""
    crop = replace(paper.preprocessing, input_size=224)
    network = NetworkSpec("timm", backbone)
    return replace(
        paper,
        name=f"{name}-paper",
        network=network,
        preprocessing=crop,
        pretrained=True,
        sam_share=0.0,
        drop_path=0.0,
    )


RECIPES = {
    recipe.name: recipe
    for recipe in (
        _ECT_COMPACT,
        _MALAFFORMER_COMPACT,
        _RESNET_COMPACT,
        _ECT_LONG,
        _ECT_STREAMS,
        _MALAFFORMER_LONG,
        _DINOV2_TEACHER,
        _ECT_PAPER,
        _MALAFFORMER_PAPER,
        _baseline(_ECT_PAPER, "resnet50", "resnet50.a1_in1k"),
        _baseline(_ECT_PAPER, "vit-b16", "vit_base_patch16_224.augreg2_in21k_ft_in1k"),
        _baseline(_ECT_PAPER, "vit-b32", "vit_base_patch32_224.augreg_in21k_ft_in1k"),
        _baseline(_ECT_PAPER, "mlp-mixer", "mixer_b16_224.goog_in21k_ft_in1k"),
        _baseline(_ECT_PAPER, "efficientvit-b3", "efficientvit_b3.r224_in1k"),
        _baseline(_MALAFFORMER_PAPER, "vgg19", "vgg19.tv_in1k"),
        _baseline(_MALAFFORMER_PAPER, "convnext-b", "convnext_base.fb_in22k"),
        _baseline(_MALAFFORMER_PAPER, "swin-b", _MALAFFORMER_PAPER.network.backbone),
    )
}


def get_recipe(name: str, **changes: Any) -> Recipe:
    """A named recipe, or `timm:NAME` to fine-tune any timm model; None changes nothing."""
    if name.startswith("timm:"):
        backbone = name.removeprefix("timm:")
        recipe = Recipe(name, NetworkSpec("timm", backbone), timm_preprocessing(backbone))
    elif name in RECIPES:
        recipe = RECIPES[name]
    else:
        raise InputError(f"There is no recipe {name!r}. Choose {', '.join(RECIPES)} or timm:NAME.")
    return replace(recipe, **{key: value for key, value in changes.items() if value is not None})
