"""Explanations against the plain way of computing them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from engine import Protocol, load_model, masking_curve
from engine.explain import methods
from engine.explain.heatmap import Heatmap, Target
from engine.networks.spec import NetworkSpec
from scripts.benchmarks.timing import Row, agree, best_batch, originals, peak_memory, timed
from tests.support import plain_network, random_model

PAPER_SIZE = NetworkSpec("ect-bofm", "bagnet33")
DENSE_MAPS = ("cti", "ei", "overall", "evidence")


@torch.no_grad()
def dense(scratch: str) -> Iterator[Row]:
    (model, plain), photo = random_model(PAPER_SIZE), originals()[0]

    def ours() -> list[np.ndarray]:
        subject = model.subject(photo)
        return [methods.heatmap(subject, methods.METHODS[m], Target(0)).values for m in DENSE_MAPS]

    (seconds, maps), memory = timed(ours, 2), peak_memory()
    image = model.subject(photo).tensor
    plain = plain.to(image.device, memory_format=torch.channels_last)
    patches = F.pad(image, [16] * 4)[0].unfold(1, 33, 1).unfold(2, 33, 1).permute(1, 2, 3, 4, 0)

    def one_by_one(size: int, count: int = 225 * 225) -> np.ndarray:
        values = []
        for batch in torch.arange(count).split(size):
            result = plain.run(patches[batch // 225, batch % 225].permute(0, 3, 1, 2))
            gates = [result.gates[stream].flatten() for stream in ("cti", "ei")]
            values.append(torch.stack(gates) * result.logits[:, 0])
        return torch.cat(values, dim=1).cpu().numpy()

    size = best_batch(lambda size: one_by_one(size, 512), (16, 32, 64, 128, 256))
    peer, expected = timed(lambda: one_by_one(size), warm_up=False)
    check = agree(np.reshape(maps[:2], (2, -1)), expected, 1e-3)
    yield Row("dense", seconds, peer, memory, f"peer's batch {size}; {check}")


@torch.no_grad()
def masking(scratch: str) -> Iterator[Row]:
    (model, plain), photo = random_model(PAPER_SIZE), originals()[0]

    def ours() -> Any:  # from the photograph, so the first whole pass is counted
        subject = model.subject(photo)
        return masking_curve(subject, subject, "random", Protocol())

    (seconds, curve), memory = timed(ours, 5), peak_memory()
    session = model.masking(photo)
    images = torch.cat(
        [session.masked_input(Protocol().mask(curve.windows[:k])) for k in range(21)]
    )
    plain = plain.to(images.device, memory_format=torch.channels_last)

    def whole(size: int, count: int = 21) -> np.ndarray:
        return (
            torch.cat([plain(batch) for batch in images[:count].split(size)])
            .softmax(1)
            .cpu()
            .numpy()
        )

    size = best_batch(lambda size: whole(size, 6), (1, 3, 6))
    peer, expected = timed(lambda: whole(size), 2, warm_up=False)
    check = agree(curve.probability, expected[:, session.logits.argmax()], 1e-3)
    yield Row("masking", seconds, peer, memory, f"peer's batch {size}; {check}")


def scaled(heatmap: Heatmap) -> np.ndarray:
    """As pytorch-grad-cam returns a map."""
    values = heatmap.resized(224, 224)
    return (values - values.min()) / (np.ptp(values) + 1e-12)


def peer_grad_cam(name: str, network: Any) -> Any:
    from pytorch_grad_cam import GradCAM

    if name == "resnet50":
        return GradCAM(network, [network.layer4])
    return GradCAM(network, [network.norm], reshape_transform=lambda t: t.permute(0, 3, 1, 2))


def gradcam(scratch: str) -> Iterator[Row]:
    rows = [_gradcam(name) for name in ("resnet50", "malafformer")]
    total = sum(row.seconds for row in rows), sum(row.peer_seconds or 0 for row in rows)
    yield Row("gradcam", *total, rows[0].peak_memory_mb, "both models, one image each")
    yield from rows


def _gradcam(name: str) -> Row:
    from captum.attr import LayerGradCam

    model = load_model(name)
    subject = model.subject(originals()[0])
    seconds, ours = timed(lambda: scaled(model.explain(subject.frame, "gradcam")), 15)
    memory, image = peak_memory(), subject.tensor
    network = plain_network(model).to(image.device, memory_format=torch.channels_last)
    with peer_grad_cam(name, network) as library:
        peer, expected = timed(lambda: library(image, None)[0], 15)

    layer = LayerGradCam(network, network.layer4 if name == "resnet50" else network.norm)
    # Captum takes the second axis for channels, so on Swin it does the work but not this map.
    captum, _ = timed(lambda: layer.attribute(image, subject.prediction.predicted), 15)
    note = f"Captum {captum:.3f} s; {agree(ours, expected, 1e-2)}"
    return Row(f"gradcam-{name}", seconds, peer, memory, note)
