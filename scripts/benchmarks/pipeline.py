"""From files on disk to answers, through the calls and commands that users make."""

import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import engine
from engine.data import images
from engine.data.preprocessing import resize
from engine.explain import methods
from engine.explain.heatmap import Target
from engine.masking.windows import mask_of
from engine.store.workspace import Workspace
from scripts.benchmarks.timing import Row, agree, best_batch, originals, peak_memory, timed
from tests.support import plain_network, run


def write_originals(folder: Path, count: int) -> list[Path]:
    """Each is shifted by its own amount, so that none is a stored result for another."""
    folder.mkdir()
    photos = originals()
    for i in range(count):
        Image.fromarray(np.roll(photos[i % len(photos)], i, 1)).save(
            folder / f"{i:03}.jpg", quality=98
        )
    return sorted(folder.iterdir())


def precompute(scratch: str) -> Iterator[Row]:
    import torch

    from engine.inference.classifier import as_tensor
    from scripts.benchmarks.peers import peer_grad_cam, scaled

    paths, model = write_originals(Path(scratch, "in"), 200), engine.load_model("resnet50")
    model.predict(paths[0])  # both sides start with their network loaded
    seconds, _ = timed(
        lambda: engine.precompute(paths[0].parent, [model], ["gradcam"]), warm_up=False
    )
    memory, fit, device = peak_memory(), model.card.preprocessing, model.classifier.device
    network = plain_network(model).to(device, memory_format=torch.channels_last)

    def plain_loop(size: int, count: int = len(paths)) -> None:
        with peer_grad_cam("resnet50", network) as library:
            for start in range(0, count, size):
                batch = paths[start : start + size]
                frames = [fit.reduce(np.asarray(Image.open(path).convert("RGB"))) for path in batch]
                maps = library(as_tensor(frames, fit).to(device), None)
                for path, values, logits in zip(batch, maps, library.outputs, strict=True):
                    np.savez(f"{scratch}/{path.stem}", map=values, logits=logits.detach().cpu())

    size = best_batch(lambda size: plain_loop(size, 16), (1, 4, 8, 16))
    peer, _ = timed(lambda: plain_loop(size), warm_up=False)
    subject = model.subject(paths[-1], images.digest(paths[-1].read_bytes()), Workspace().results)
    ours = methods.display_map(
        subject, methods.METHODS["gradcam"], Target(subject.prediction.predicted)
    )
    with np.load(f"{scratch}/{paths[-1].stem}.npz") as theirs:
        agree(subject.prediction.logits, theirs["logits"], 1e-3)
        check = agree(scaled(ours), theirs["map"], 1e-2)
    yield Row("precompute", seconds, peer, memory, f"resnet50; peer's batch {size}; {check}")


def shipped(scratch: str) -> Iterator[Row]:
    paths, model = write_originals(Path(scratch, "in"), 20), engine.load_model("ect-bofm")
    files = itertools.cycle(paths)

    def stride_one() -> None:
        subject = model.subject(next(files))
        for name in ("evidence", "overall", "cti", "ei"):
            methods.heatmap(subject, methods.METHODS[name], Target(0))

    session, places = (
        model.masking(paths[0]),
        np.random.default_rng(0).integers(0, 25, (99, 2)).tolist(),
    )
    masks = (mask_of(places[:count]) for count in itertools.count(1))
    calls = {
        "predict-and-grid": (lambda: model.explain(next(files), "evidence", coarse=True), 30),
        "stride-1-maps": (stride_one, 5),
        "masking-step": (lambda: session.apply(next(masks)), 20),
    }
    for name, (work, repeats) in calls.items():
        yield Row(name, timed(work, repeats)[0], None, peak_memory(), "ect-bofm")
    commands = {
        "help": ["--help"],
        "predict-command": ["predict", paths[0], "--out", f"{scratch}/p.csv"],
        "explain-command": ["explain", paths[0], "--out", f"{scratch}/out"],
    }
    for name, arguments in commands.items():
        yield Row(name, timed(lambda a=arguments: run(*a, check=True), 3)[0])  # type: ignore[misc]

    seconds, _ = timed(lambda: engine.precompute(paths[0].parent, [model]), warm_up=False)
    engine.precompute(paths[0].parent)
    size = Workspace().results.size() / len(paths) / 1000
    note = f"ect-bofm with four maps; {size:.0f} KB stored a case for all three models"
    yield Row("precompute-a-case", seconds / len(paths), None, peak_memory(), note)


def data(scratch: str) -> Iterator[Row]:
    model, photo = engine.load_model("ect-bofm"), originals()[0]
    grain = np.random.default_rng(0).integers(0, 6, (4000, 6000, 3), np.uint8)
    Image.fromarray(resize(photo, 6000, 4000).clip(0, 249) + grain).save(
        f"{scratch}/24.jpg", quality=95
    )
    size = f"{os.path.getsize(f'{scratch}/24.jpg') / 1e6:.0f} MB"
    yield Row("24-megapixels", timed(lambda: model.predict(f"{scratch}/24.jpg"), 3)[0], note=size)

    folder, small = Path(scratch, "many"), io.BytesIO()
    folder.mkdir()
    Image.fromarray(resize(photo, 96, 72)).save(small, "JPEG")
    for i in range(25_000):
        (folder / f"{i}.jpg").write_bytes(small.getvalue() + str(i).encode())
    (folder / "labels.csv").write_text("image,dx\n" + "".join(f"{i},NV\n" for i in range(25_000)))
    yield Row("index-25000", timed(lambda: Workspace().dataset(folder), warm_up=False)[0])
    yield Row("reopen-25000", timed(lambda: Workspace().dataset(folder), 3)[0])
    seconds, _ = timed(lambda: run("data", "check", folder, "--json", check=True), 3)
    yield Row("check-again-25000", seconds, note="the whole command")
