"""Import a small, random network of each timm family, and see what Grad-CAM makes of it.

    python -m scripts.sweep_timm [NAME ...]

Each must give its source's probabilities, and for each Grad-CAM a grid or a one-line refusal.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch

import engine
from engine.data.phantoms import phantom
from engine.inference.inspection import check_exportable
from engine.networks.build import timm_preprocessing
from engine.networks.spec import NetworkSpec

FAMILIES = (
    *("resnet10t", "resnext26ts", "res2net50_48w_2s", "legacy_seresnet18", "densenet121"),
    *("dla46_c", "regnety_002", "efficientnet_b0", "mobilenetv3_small_050", "ghostnet_050"),
    *("mobilenetv4_conv_small_050", "rexnet_100", "repvgg_a0", "hrnet_w18_small", "hgnetv2_b0"),
    *(
        "inception_v3",
        "legacy_xception",
        "convnext_atto",
        "inception_next_atto",
        "edgenext_xx_small",
    ),
    *("focalnet_tiny_srf", "poolformer_s12", "mambaout_femto", "sequencer2d_s", "gmlp_ti16_224"),
    *("resmlp_12_224", "vit_tiny_patch16_224", "deit_tiny_distilled_patch16_224"),
    *("eva02_tiny_patch14_224", "convit_tiny", "cait_xxs24_224", "xcit_nano_12_p16_224"),
    *("pit_ti_224", "coat_lite_tiny", "coat_tiny", "crossvit_tiny_240", "tnt_s_patch16_224"),
    *("levit_128s", "swin_tiny_patch4_window7_224", "swinv2_cr_tiny_224", "twins_svt_small"),
    *("pvt_v2_b0", "nest_tiny", "hiera_tiny_224", "mvitv2_tiny", "davit_tiny", "gcvit_xxtiny"),
    *("maxvit_pico_rw_256", "coatnet_nano_rw_224", "mobilevit_xxs", "efficientvit_b0"),
    *("efficientformer_l1", "fastvit_t8", "tiny_vit_5m_224", "visformer_tiny", "volo_d1_224"),
)
CLASSES = ("MEL", "NV", "BKL")


def random_network(name: str) -> torch.nn.Module:
    """With no weight left at zero, and batch norms that fit their inputs, so that signals pass."""
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=len(CLASSES))
    for weight in network.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    side = timm_preprocessing(name).input_size
    with torch.no_grad():
        network(torch.randn(2, 3, side, side))
    return network.eval()


def try_family(name: str, folder: Path) -> dict[str, tuple[int, ...] | str]:
    """Each method's grid, or its refusal."""
    network, photo = random_network(name), phantom("ragged-dark", 1)[0]
    torch.save(network.state_dict(), folder / "weights.pth")
    stored = engine.import_model(folder / "weights.pth", name, CLASSES, folder / "model")
    model = engine.load_model(stored.folder)
    subject = model.subject(photo)
    with torch.no_grad():
        expected = network(subject.tensor.cpu().contiguous()).softmax(1)[0]
    np.testing.assert_allclose(subject.probabilities, expected, atol=1e-4)

    found: dict[str, tuple[int, ...] | str] = {}
    for method in ("cam", "gradcam", "gradcam-earlier"):
        try:
            found[method] = model.explain(photo, method).values.shape
        except engine.InputError as error:
            found[method] = str(error)
    return found


def main() -> None:
    failed = []
    for name in sys.argv[1:] or FAMILIES:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LESIONLENS_HOME"] = folder
            try:
                check_exportable(NetworkSpec("timm", name), timm_preprocessing(name))
                found = try_family(name, Path(folder))
            except Exception as error:
                failed.append(name)
                print(f"{name:34}FAILED: {error!r}", flush=True)
                continue
        grids = {m: "refused" if isinstance(g, str) else f"{g[0]}×{g[1]}" for m, g in found.items()}
        print(f"{name:34}" + "".join(f"{m} {grid:10}" for m, grid in grids.items()), flush=True)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
