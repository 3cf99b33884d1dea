"""Models as LesionLens 0.2.2 stored them, and what it computed with them.

`cards/` and `expected.json` were written by 0.2.2. Its weights would be megabytes, so the same
bytes are made again here from each tensor's name.
"""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

HERE = Path(__file__).parent


def seeded_weights(shapes):
    state = {}
    for name, like in shapes.items():
        # NumPy promises that this generator's stream never changes.
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, like.shape)
        if like.ndim > 1:
            values = values * (3 / like[0].numel()) ** 0.5
        else:
            values = values / 10 + name.endswith(("weight", "running_var", "scale", "gamma"))
        state[name] = torch.tensor(values).to(like.dtype)
    return safetensors.torch.save(state)


def expected():
    return json.loads((HERE / "expected.json").read_text())


def restore(name, folder):
    """The whole folder of one model, inside `folder`."""
    from engine.networks.build import build_network
    from engine.networks.spec import NetworkSpec

    folder = Path(shutil.copytree(HERE / "cards" / name, folder / name))
    card = json.loads((folder / "card.json").read_text())
    network = build_network(NetworkSpec(**card["network"]), len(card["classes"]))
    (folder / "weights.safetensors").write_bytes(seeded_weights(network.state_dict()))
    return folder
