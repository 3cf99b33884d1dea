"""A weights file as people save it: state dicts, among whatever else a training script kept."""

import argparse
import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from engine.errors import InputError
from engine.store import weights

State = dict[str, Tensor]
_SAVE_INSTEAD = "Save torch.save(model.state_dict(), path) instead, or use engine.wrap."
_DEEPEST = 3


class _Unread:
    """Stands in for every class and function that a file names, so that none is imported or run."""

    def __init__(self, *_arguments: object) -> None:
        self.is_module = False

    def __setstate__(self, state: object) -> None:
        self.is_module = isinstance(state, dict) and "_parameters" in state


@dataclass(frozen=True)
class Checkpoint:
    states: dict[str, State]  # by where each lies in the file, such as "state_dict."
    arguments: Mapping[str, Any]  # those of timm's training script, if it wrote the file


def read_checkpoint(path: Path) -> Checkpoint:
    if path.name.endswith(".index.json"):
        shards = set(json.loads(path.read_bytes())["weight_map"].values())
        parts = (read_checkpoint(path.with_name(name)).states[""] for name in sorted(shards))
        return Checkpoint({"": {key: tensor for part in parts for key, tensor in part.items()}}, {})
    content = weights.read_tensors(path) if path.suffix == ".safetensors" else _unpickled(path)
    if not (states := dict(_states(content))):
        entries = content.values() if isinstance(content, dict) else [content]
        if any(getattr(entry, "is_module", False) for entry in entries):
            raise InputError(f"{path} is a pickled module, which could run code. {_SAVE_INSTEAD}")
        raise InputError(f"{path} holds no state dict. {_SAVE_INSTEAD}")
    by_timm = "arch" in content and isinstance(content.get("args"), argparse.Namespace)
    return Checkpoint(states, vars(content["args"]) if by_timm else {})


def _unpickled(path: Path) -> Any:
    path.stat()  # a missing file is not a damaged one
    try:
        named = []
        if zipfile.is_zipfile(path):  # the format before PyTorch 1.6 cannot be listed
            named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [
            argparse.Namespace
            if name == "argparse.Namespace"
            else (type(name, (_Unread,), {}), name)
            for name in named
        ]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # unpickling arbitrary bytes can raise anything
        cause = f"{path} is damaged, or is not a file of weights that can be read safely"
        raise InputError(f"{cause}. {_SAVE_INSTEAD}") from error


def _states(content: Any, where: str = "") -> Iterator[tuple[str, State]]:
    if not isinstance(content, dict) or where.count(".") > _DEEPEST:
        return
    named = {key: value for key, value in content.items() if isinstance(key, str)}
    # torch.compile leaves this in the name of whichever module it was given.
    state = {k.replace("_orig_mod.", ""): v for k, v in named.items() if isinstance(v, Tensor)}
    if any(tensor.ndim > 1 for tensor in state.values()):
        yield where, state
    for key, value in named.items():
        yield from _states(value, f"{where}{key}.")
