"""From a specification to a network."""

from torch import nn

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
        if pretrained and spec.backbone == "compact":
            network.backbone.cut_from(_timm("resnet18.a1_in1k", classes, True, 0.0).state_dict())
        return network
    backbone = _timm(spec.backbone, classes, pretrained, drop_path)
    if spec.architecture == "malafformer":
        return extend_swin(backbone, spec.mfma, spec.laf, near_identity)
    return backbone


def _timm(name: str, classes: int, pretrained: bool, drop_path: float) -> nn.Module:
    import timm  # takes over a second, and ECT-BoFM predicts without it

    if ":" in name or not timm.is_model(name):
        raise InputError(f"timm has no model called {name!r}.")
    return timm.create_model(
        name, pretrained=pretrained, num_classes=classes, drop_path_rate=drop_path or None
    )
