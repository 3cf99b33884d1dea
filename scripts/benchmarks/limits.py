"""How near the machine's ceiling the dense pass runs, and what lower precision would cost."""

import copy
from collections.abc import Iterator

import torch
from torch.ao import quantization
from torch.utils.flop_counter import FlopCounterMode

from engine import load_model
from engine.networks import fused
from scripts.benchmarks.peers import PAPER_SIZE
from scripts.benchmarks.timing import Row, originals, timed
from tests.support import plain_network, random_model


@torch.no_grad()
def precision(scratch: str) -> Iterator[Row]:
    conv = fused.FusedConv(torch.randn(256, 256, 3, 3), torch.zeros(256))
    x = torch.randn(4, 256, 58, 58).contiguous(memory_format=torch.channels_last)
    seconds, out = timed(lambda: conv(x), 20)
    yield Row(
        "ceiling", seconds, note=f"{2 * out.numel() * 256 * 9 / seconds / 1e9:.0f} GFLOP/s in fp32"
    )

    paper, _ = random_model(PAPER_SIZE)
    image, local = paper.subject(originals()[0]).tensor, paper.classifier.local
    with FlopCounterMode(display=False) as counter:
        copy.deepcopy(local).to("meta").dense(image.to("meta"))
    seconds, _ = timed(lambda: local.dense(image))
    yield Row(
        "dense-rate", seconds, note=f"{counter.get_total_flops() / seconds / 1e9:.0f} GFLOP/s"
    )

    model = load_model("ect-bofm")
    inputs = [model.subject(photo).tensor.cpu() for photo in originals()]
    classifier, plain = model.classifier, plain_network(model).to(memory_format=torch.channels_last)
    exact = torch.cat([classifier.outputs(image).cells.cpu() for image in inputs])

    def in_bfloat16(image: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return classifier.outputs(image).cells.cpu()

    rounded = _in_int8(copy.deepcopy(plain), inputs)
    variants = {
        "fp32-folded": lambda image: classifier.outputs(image).cells.cpu(),
        "fp32-compiled": torch.compile(lambda image: plain.evidence(plain.run(image))),
        "bf16-folded": in_bfloat16,
        "int8": lambda image: rounded.evidence(rounded.run(image)),
    }
    for name, cells in variants.items():
        error = (torch.cat([cells(image) for image in inputs]) - exact).norm() / exact.norm()
        seconds, _ = timed(lambda cells=cells: cells(inputs[0]), 30)  # type: ignore[misc]
        yield Row(name, seconds, note=f"ect-bofm's cells differ by {error:.1e}")


def _in_int8(network: torch.nn.Module, examples: list[torch.Tensor]) -> torch.nn.Module:
    """Each convolution of the backbone's blocks, with ranges taken from the examples."""
    for block in network.backbone.layers():
        for number, (conv, _) in enumerate(block.pairs(), 1):
            wrapped = quantization.QuantWrapper(conv)
            wrapped.qconfig = quantization.get_default_qconfig("x86")
            setattr(block, f"conv{number}", wrapped)
    quantization.prepare(network, inplace=True)
    for image in examples:
        network(image)
    return quantization.convert(network)
