"""From a specification to a network."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from engine.data.preprocessing import Preprocessing
from engine.errors import InputError
from engine.networks import libraries
from engine.networks.ect_bofm import EctBofm
from engine.networks.malafformer import extend_swin
from engine.networks.spec import NetworkSpec


def build_network(
    spec: NetworkSpec,
    classes: int,
    *,
    input_size: int | None = None,
    options: Mapping[str, Any] | None = None,
    pretrained: bool = False,
    near_identity: bool = False,
    drop_path: float = 0.0,
) -> nn.Module:
    """`pretrained` downloads ImageNet weights, which only the start of training does.

    `input_size` matters to networks that are built for one size, such as ViT and Swin.
    """
    if spec.architecture == "ect-bofm":
        network = EctBofm(spec, classes)
        if pretrained and spec.backbone != "bagnet33":
            resnet = libraries.from_timm("resnet18.a1_in1k", classes, pretrained=True)
            network.backbone.cut_from(resnet.state_dict())
        return network
    if spec.architecture == "torchvision":
        return libraries.from_torchvision(spec.backbone, classes, input_size)
    if not spec.has_timm_interface:
        raise InputError(f"A {spec.architecture} model cannot be built from its name alone.")
    backbone = libraries.from_timm(
        spec.backbone, classes, input_size, options or {}, pretrained, drop_path
    )
    if spec.architecture == "malafformer":
        return extend_swin(backbone, spec.mfma, spec.laf, near_identity)
    return backbone


def timm_preprocessing(name: str) -> Preprocessing:
    """The whole frame, at the size and normalisation that timm records for a model."""
    recorded = libraries.timm_record(name)
    side = recorded.input_size[-1]
    return Preprocessing(side, 95, side, mean=tuple(recorded.mean), std=tuple(recorded.std))
