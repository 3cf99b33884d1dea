"""From a specification to a network."""

from functools import partial
from typing import Any

from torch import nn

from engine.data.preprocessing import Preprocessing
from engine.errors import InputError
from engine.models.ect_bofm import EctBofm
from engine.models.malafformer import extend_swin
from engine.models.spec import NetworkSpec


def build_network(
    spec: NetworkSpec,
    classes: int,
    *,
    pretrained: bool = False,
    near_identity: bool = False,
    drop_path: float = 0.0,
) -> nn.Module:
    """`pretrained` downloads ImageNet weights, which only the start of training does."""
    if spec.architecture == "ect-bofm":
        network = EctBofm(spec, classes)
        if pretrained and spec.backbone != "bagnet33":
            network.backbone.cut_from(_timm("resnet18.a1_in1k", classes, True, 0.0).state_dict())
        return network
    backbone = _timm(spec.backbone, classes, pretrained, drop_path)
    if spec.architecture == "malafformer":
        return extend_swin(backbone, spec.mfma, spec.laf, near_identity)
    return backbone


def timm_preprocessing(name: str) -> Preprocessing:
    """The whole frame, at the size and normalisation that timm records for a model."""
    recorded = _library(name).get_pretrained_cfg(name)
    side = recorded.input_size[-1]
    return Preprocessing(side, 95, side, mean=tuple(recorded.mean), std=tuple(recorded.std))


def _timm(name: str, classes: int, pretrained: bool, drop_path: float) -> nn.Module:
    create = _library(name).create_model
    if "dinov2" in name:  # made for 518 pixels, and fine-tuned at fewer
        create = partial(create, dynamic_img_size=True)
    try:
        return create(name, pretrained, num_classes=classes, drop_path_rate=drop_path or None)
    except Exception as error:  # the hub's client has many ways to fail
        if not pretrained:
            raise
        cause = f"Could not get the ImageNet weights of {name} ({type(error).__name__})"
        raise InputError(f"{cause}; connect, or give --weights or --no-pretrained.") from error


def _library(name: str) -> Any:
    import timm  # takes over a second, and ECT-BoFM predicts without it

    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained(name)):
        raise InputError(f"timm has no model called {name!r}.")
    return timm
