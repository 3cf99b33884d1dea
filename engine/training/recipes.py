"""The recipes that have names."""

from dataclasses import replace
from typing import Any

from engine.data.preprocessing import Preprocessing
from engine.data.splits import SplitPlan
from engine.errors import InputError
from engine.networks.build import timm_preprocessing
from engine.networks.spec import LOCAL_INPUT, NetworkSpec
from engine.training.augment import Augmentation
from engine.training.recipe import STRONG, Recipe

_ECT_COMPACT = Recipe(
    "ect-bofm",
    NetworkSpec("ect-bofm", "compact"),
    Preprocessing(input_size=LOCAL_INPUT),
    # A local model has little but colour and size to go on, so both are varied less.
    augmentation=replace(STRONG, zoom=(0.9, 1.25), lighting=0.7),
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
    augmentation=replace(STRONG, warp=0.85, dark_corners=0.08, erase=0.25),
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
    logit_adjustment=0.45,
)

# The shipped models' recipes, for several clinics' images at once.
_CLINICS = replace(
    STRONG,
    zoom=(0.75, 1.35),
    stretch=1.3,
    lighting=1.4,
    degrade=0.25,
    erase=0.1,
    close_up=0.35,
    hair=0.4,
    marks=0.1,
    ring=0.2,
    compress=0.3,
)
_ECT_CLINICS = replace(
    _ECT_COMPACT,
    name="ect-bofm-clinics",
    network=_ECT_LONG.network,
    augmentation=replace(_CLINICS, zoom=(0.85, 1.25), lighting=1.1, hair=0.5, erase=0.15),
    whole_start=True,
    # Statistics from batches of 32 would undo much of what the model has learnt.
    as_predicting=True,
    frozen=_ECT_STREAMS.frozen,
    epochs=3,
    crop_until=0.65,
    learning_rate=5e-4,
    label_smoothing=0.0,
    average_over=0.1,
    sam_share=0.0,
    separation=0.3,
    decorrelation=0.3,
    silence=0.02,
)
_MALAFFORMER_CLINICS = replace(
    _MALAFFORMER_COMPACT,
    name="malafformer-clinics",
    network=NetworkSpec("malafformer", "swin_tiny_patch4_window7_224.ms_in22k_ft_in1k"),
    augmentation=_CLINICS,
    epochs=2.25,
    learning_rate=2.2e-4,
    first_layer_rate=0.3,
    label_smoothing=0.0,
    average_over=0.1,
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
    network=NetworkSpec("malafformer", "swin_base_patch4_window7_224.ms_in22k", laf="grouped"),
    preprocessing=Preprocessing(256, None, 224, "crop"),
    split=SplitPlan(validation=0.13),
    augmentation=Augmentation(flip=(0.4, 0.3), warp=0.6, degrees=15),
    seed=42,
    learning_rate=1e-4,
    warmup=0.05,
    weight_decay=1e-4,
    decay_everything=True,
    patience=20,
)


def _baseline(paper: Recipe, name: str, backbone: str) -> Recipe:
    """A comparison model under one paper's protocol."""
    crop = replace(paper.preprocessing, input_size=224)
    if backbone.startswith(("vit_", "mixer_")):  # Google's weights expect levels from -1 to 1
        crop = replace(crop, mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
    network = NetworkSpec("timm", backbone)
    return replace(
        paper,
        name=f"{name}-paper",
        network=network,
        preprocessing=crop,
        pretrained=True,
        sam_share=0.0,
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
        _ECT_CLINICS,
        _MALAFFORMER_CLINICS,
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
    return recipe.changed(**changes)
