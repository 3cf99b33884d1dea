"""Networks from timm, torchvision and transformers. Each takes seconds to import, so it waits.

Names and options come from cards, which people share. None may fetch or run code.
"""

from collections.abc import Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from engine.errors import InputError

# timm's constructors would read files or the hub for these.
_TIMM_SOURCES = ("pretrained", "checkpoint_path", "cache_dir")
# transformers would fetch code or other models for these.
_TRANSFORMERS_SOURCES = ("implementation", "auto_map", "quantization", "kernel", "backbone")


def timm_record(name: str) -> Any:
    """timm's record of how a model's published weights take their images."""
    import timm

    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained(name)):
        raise InputError(f"timm has no model called {name!r}.")
    return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()


def needs_size(name: str, input_size: int) -> bool:
    """Whether a timm network is built for one size, and by default for another than this."""
    recorded = timm_record(name)
    fixed = recorded.fixed_input_size and "dinov2" not in name
    return fixed and input_size != recorded.input_size[-1]


def from_timm(
    name: str,
    classes: int,
    input_size: int | None = None,
    options: Mapping[str, Any] = MappingProxyType({}),
    pretrained: bool = False,
    drop_path: float = 0.0,
) -> nn.Module:
    import timm

    if refused := [key for key in options if key.startswith(_TIMM_SOURCES)]:
        raise InputError(f"A model's options may not hold {refused[0]}.")
    timm_record(name)
    settings: dict[str, Any] = {}
    if "dinov2" in name:  # made for 518 pixels, and fine-tuned at fewer
        settings["dynamic_img_size"] = True
    elif input_size and needs_size(name, input_size):
        settings["img_size"] = input_size
    settings |= {**options, "num_classes": classes}
    settings.pop("drop_path_rate", None)
    create = partial(timm.create_model, name, pretrained, **settings)
    try:
        try:
            return create(drop_path_rate=drop_path)  # if left out, Swin would take 0.1
        except TypeError:
            if drop_path:
                raise
            return create()  # a family that has no stochastic depth
    except TypeError as error:
        raise InputError(f"timm cannot build {name} with these settings ({error}).") from error
    except Exception as error:  # the hub's client has many ways to fail
        if not pretrained:
            raise
        cause = f"Could not get the ImageNet weights of {name} ({type(error).__name__})"
        raise InputError(f"{cause}; connect, or give --weights or --no-pretrained.") from error


def torchvision_record(name: str) -> Any:
    """The transform of a torchvision classifier's published weights."""
    from torchvision import models

    if name not in models.list_models(models):
        raise InputError(f"torchvision has no classifier called {name!r}.")
    if name in ("googlenet", "inception_v3"):
        raise InputError(
            f"{name}'s weights do not record whether it rescales its input; use engine.wrap."
        )
    return next(iter(models.get_model_weights(name))).transforms()


def from_torchvision(name: str, classes: int, input_size: int | None = None) -> nn.Module:
    from torchvision import models

    torchvision_record(name)
    sized = {"image_size": input_size} if input_size and name.startswith("vit_") else {}
    return models.get_model(name, weights=None, num_classes=classes, **sized)


def transformers_library() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise InputError(
            "This model needs transformers: pip install 'lesionlens[transformers]'."
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def from_transformers(config: Mapping[str, Any], state: dict[str, Tensor]) -> nn.Module:
    """`state` keeps its file's names, which transformers maps to those of its own version."""
    library, kind = transformers_library(), config.get("model_type")
    classifiers = library.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
    known = library.CONFIG_MAPPING
    if kind == "timm_wrapper" or kind not in known or known[kind] not in classifiers:
        raise InputError(f"transformers has no image classifier of its own called {kind!r}.")
    settings = known[kind].from_dict(_without_sources(config))
    choices = classifiers[known[kind]]
    choices = choices if isinstance(choices, tuple) else (choices,)
    named = (choice for choice in choices if choice.__name__ in (settings.architectures or ()))
    network, report = next(named, choices[0]).from_pretrained(
        None, config=settings, state_dict=state, dtype=torch.float32, output_loading_info=True
    )
    if unfit := [*report["missing_keys"], *report["unexpected_keys"]]:
        raise RuntimeError(f"{min(unfit)} is missing or left over")
    return network


def _without_sources(config: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_sources(value) if isinstance(value, Mapping) else value
        for key, value in config.items()
        if not any(word in key for word in _TRANSFORMERS_SOURCES)
    }
