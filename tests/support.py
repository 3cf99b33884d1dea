"""Helpers for tests and benchmarks. The labels given to phantoms here are arbitrary."""

import contextlib
import copy
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import requests
from PIL import Image

from engine.data.labels import ISIC_2018
from engine.data.phantoms import STYLES, phantom
from engine.data.preprocessing import Preprocessing

ROOT = Path(__file__).parents[1]
REAL = ROOT.parent / "shared" / "data"
LABELS = dict(zip(STYLES, ("NV", "MEL", "BCC", "VASC", "BKL", "DF"), strict=True))
COMMAND = [sys.executable, "-m", "engine"]


def write_dataset(folder, count, size=(320, 240)):
    folder.mkdir(parents=True)
    rows = ["image,diagnosis,lesion_id,sex,age,site,source,split"]
    for i in range(count):
        style = list(STYLES)[i % 6]
        pixels, mask = phantom(style, i, *size)
        Image.fromarray(pixels).save(folder / f"case{i:03}.jpg", quality=95)
        Image.fromarray(mask).save(folder / f"case{i:03}_segmentation.png")
        lesion = i - 6 if 6 <= i < 12 else i  # the first six were photographed twice
        facts = f"{'female' if i % 2 else 'male'},{30 + i},{'back' if i % 3 else 'face'}"
        split = "test" if i >= count - 6 else "train"
        rows.append(f"case{i:03},{LABELS[style]},L{lesion},{facts},synthetic,{split}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def write_noise(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (64, 64, 3), np.uint8)).save(path)


def random_model(spec, preprocessing=None):
    """A model with random weights and real batch-norm statistics, and its plain network."""
    import torch

    from engine.inference.classifier import as_tensor
    from engine.inference.inspection import inspected
    from engine.model import Model
    from engine.networks.build import build_network
    from engine.store.card import Card

    torch.manual_seed(0)
    fit = preprocessing or Preprocessing(input_size=225 if spec.has_grid else 224)
    network = build_network(spec, len(ISIC_2018), input_size=fit.input_size)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.3, 0.9)
            torch.nn.init.normal_(module.bias, 0, 0.1)
    with torch.no_grad():
        network(as_tensor([fit.fit_input(fit.reduce(phantom("ragged-dark", 0)[0]))], fit))
    classifier = inspected(Card(spec, fit, ISIC_2018), copy.deepcopy(network))
    stored = SimpleNamespace(name="random", title="Random", key="random")
    return Model(stored, classifier), network.eval()


def plain_network(model):
    """A stored model's network as it was trained, with nothing folded or fused."""
    from engine.inference.loading import load_network

    return load_network(model.stored).eval()


def run(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(home, *arguments, command=COMMAND, cwd=ROOT, **environment):
    port = free_port()
    process = subprocess.Popen(
        [*command, "serve", "--no-browser", "--port", str(port), *map(str, arguments)],
        env=os.environ | {"LESIONLENS_HOME": str(home)} | environment,
        stdout=subprocess.PIPE,
        text=True,
        cwd=cwd,
    )
    url = f"http://127.0.0.1:{port}"
    try:
        announced = process.stdout.readline()
        assert announced, "the server did not start"
        requests.get(f"{url}/_stcore/health", timeout=60).raise_for_status()
        yield SimpleNamespace(url=url, home=Path(home), announced=announced, process=process)
    finally:
        process.kill()
        process.communicate()


def launch_chromium(playwright):
    """The system's Chromium if there is one, else Playwright's own."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    return playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def small_cnn(outputs=3, seed=0):
    """A module that is from no library, with a pooled linear head."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    layers = []
    for inputs, width in ((3, 8), (8, 8), (8, 12), (12, 12)):
        layers += [nn.Conv2d(inputs, width, 3, 2, 1), nn.ReLU(inplace=True)]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(12, outputs)
    return nn.Sequential(*layers, *head)
