"""Weights on disk: 8 bits a value with a scale a row, expanded on load."""

import pickle
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from engine.errors import InputError

_SCALE = ".int8_scale"
# Small tensors weigh nothing and include the ones that rounding would hurt most.
_SMALLEST_QUANTISED = 20_000


def pack(state: dict[str, Tensor], quantise: bool) -> bytes:
    stored = {}
    for name, tensor in state.items():
        # A copy, since layers may share their weights and safetensors refuses that.
        tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        if quantise and tensor.ndim > 1 and tensor.numel() >= _SMALLEST_QUANTISED:
            scale = tensor.abs().amax(tuple(range(1, tensor.ndim)), keepdim=True) / 127
            stored[name + _SCALE] = scale = scale.clamp_min(1e-20)
            tensor = (tensor / scale).round().to(torch.int8).contiguous()
        stored[name] = tensor
    return safetensors.torch.save(stored)


def unpack(content: bytes) -> dict[str, Tensor]:
    stored = safetensors.torch.load(content)
    return {
        name: tensor * stored[name + _SCALE] if name + _SCALE in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(_SCALE)
    }


def load_into(network: nn.Module, state: dict[str, Tensor], strict: bool = True) -> None:
    """Safetensors drops the layers' version numbers, and MNASNet loads nothing without them."""
    versioned = network.state_dict()
    versioned.clear()
    versioned.update(state)
    network.load_state_dict(versioned, strict)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """A safetensors file, or a PyTorch file that holds nothing but tensors."""
    try:
        if path.suffix == ".safetensors":
            return unpack(path.read_bytes())
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (
        safetensors.SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        KeyError,
        IndexError,
    ) as error:
        raise InputError(f"{path} is not a safetensors or tensors-only weights file.") from error
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{path} is not a plain dictionary of tensors.")
    return state
