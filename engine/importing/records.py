"""What timm's and transformers' folders, and timm's training script, record about a model."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from engine.data.preprocessing import Preprocessing
from engine.errors import InputError
from engine.importing.transforms import Transform, square_side
from engine.inference.inspection import refusing
from engine.networks import libraries
from engine.networks.spec import NetworkSpec

CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Record:
    spec: NetworkSpec | None = None
    classes: tuple[str, ...] = ()
    transform: Transform = field(default_factory=Transform)
    options: dict[str, Any] = field(default_factory=dict)
    processor: Any = None  # transformers' own, to check ours against


def weights_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    names = [name + shards for name in _WEIGHTS for shards in ("", ".index.json")]
    if found := [path / name for name in names if (path / name).exists()]:
        return found[0]
    raise InputError(f"{path} has no {' or '.join(_WEIGHTS)}; name the file of weights.")


def read_record(file: Path, arguments: Mapping[str, Any]) -> Record:
    """Of a file with one of the libraries' own names, the folder's; else its script's arguments."""
    path = file.with_name(CONFIG)
    with refusing(f"{path if path.exists() else file} does not describe a model as expected"):
        own_name = file.name.startswith(_WEIGHTS)
        config = json.loads(path.read_bytes()) if own_name and path.exists() else {}
        if "architecture" in config:
            return _timm_folder(config)
        if "model_type" in config:
            return _transformers_folder(config, file.parent)
        return _timm_script(arguments) if arguments else Record()


def library_transform(spec: NetworkSpec) -> Transform:
    """What the architecture's published weights expect, except for their crop."""
    if spec.architecture == "torchvision":
        preset = libraries.torchvision_record(spec.backbone)
        return Transform(preset.crop_size[0], None, preset.mean, preset.std, "bilinear")
    if spec.architecture == "timm":
        usual = libraries.timm_record(spec.backbone)
        return Transform(usual.input_size[-1], None, usual.mean, usual.std, usual.interpolation)
    return Transform()


def _timm_transform(recorded: Mapping[str, Any]) -> Transform:
    if recorded.get("crop_mode") == "border":
        raise InputError("timm's crop_mode 'border' is not supported; use engine.wrap.")
    size = recorded.get("input_size")
    return Transform(
        size=square_side(size) if size else recorded.get("img_size"),
        mean=recorded.get("mean"),
        std=recorded.get("std"),
        resampling=recorded.get("interpolation") or None,
        crop_share=recorded.get("crop_pct"),
        square=recorded.get("crop_mode") == "squash",
    )


def _timm_folder(config: Mapping[str, Any]) -> Record:
    names = config.get("label_names") or ()
    options = dict(config.get("model_args", {}))
    options.pop("num_classes", None)
    if config.get("global_pool"):
        options.setdefault("global_pool", config["global_pool"])
    return Record(
        NetworkSpec("timm", config["architecture"]),
        _in_order(names) if isinstance(names, dict) else tuple(names),
        _timm_transform(config.get("pretrained_cfg", config)),
        options,
    )


def _timm_script(arguments: Mapping[str, Any]) -> Record:
    options = dict(arguments.get("model_kwargs") or {})
    if arguments.get("gp"):
        options["global_pool"] = arguments["gp"]
    spec = NetworkSpec("timm", arguments["model"])
    return Record(spec, transform=_timm_transform(arguments), options=options)


def _transformers_folder(config: dict[str, Any], folder: Path) -> Record:
    names = _in_order(config.get("id2label", {}))
    if config.get("problem_type") == "multi_label_classification" and len(names) != 1:
        raise InputError(f"{folder} holds a multi-label model; each image must have one class.")
    unnamed = all(re.fullmatch(r"LABEL_\d+", name) for name in names)
    spec = NetworkSpec("transformers", config["model_type"])
    options = {key: value for key, value in config.items() if key != "_name_or_path"}
    record = Record(spec, () if unnamed else names, options=options)
    if not (folder / PROCESSOR).exists():
        raise InputError(f"{folder} has no {PROCESSOR}; save the image processor there too.")
    processor = libraries.transformers_library().AutoImageProcessor.from_pretrained(
        folder, local_files_only=True, trust_remote_code=False, backend="pil"
    )
    return replace(record, transform=_processor_transform(processor), processor=processor)


def _processor_transform(processor: Any) -> Transform:
    size, shorter = processor.size.get("height"), processor.size.get("shortest_edge")
    resize, square = 0, bool(size)
    if getattr(processor, "do_center_crop", False):
        size, resize = processor.crop_size["height"], size or shorter
    elif shorter:  # ConvNeXt's and ResNet's, which crop only below 384 pixels
        size, resize = shorter, int(shorter / processor.crop_pct) if shorter < 384 else 0
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    return Transform(
        size,
        resize,
        np.ravel(mean).tolist(),
        np.ravel(std).tolist(),
        Image.Resampling(processor.resample).name.lower(),
        square=square,
        rounding="down",
    )


def check_against_processor(processor: Any, fit: Preprocessing) -> None:
    """Some processors also swap colours or rescale twice, so ours must give the same numbers."""
    photo = np.random.default_rng(0).integers(0, 256, (451, 602, 3), np.uint8)
    theirs = np.asarray(processor(Image.fromarray(photo))["pixel_values"][0]).transpose(1, 2, 0)
    ours = fit.normalise(fit.fit_input(fit.reduce(photo)))
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-4):
        name = type(processor).__name__
        raise InputError(f"{name} does more than resize, crop and normalise; use engine.wrap.")


def _in_order(names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(names[str(index)] for index in range(len(names)))
