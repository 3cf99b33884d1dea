import numpy as np
import pytest
import torch
from torch.nn import functional as F

from engine.networks import local
from engine.networks.spec import NetworkSpec
from tests.support import plain_network, random_model


@torch.no_grad()
def patch_by_patch(plain, image, pixels, k):
    """Section 3 of the paper, word for word."""
    padded = F.pad(image.cpu(), [16] * 4)
    result = plain.run(torch.cat([padded[..., y : y + 33, x : x + 33] for y, x in pixels]))
    cti, ei = (result.gates[name].flatten() * result.logits[:, k] for name in ("cti", "ei"))
    shares = plain.classifier.weight[k].clamp_min(0).view(2, -1).sum(1)
    return {"cti": cti, "ei": ei, "overall": (shares[0] * cti + shares[1] * ei) / shares.sum()}


def test_stride_one_maps_equal_the_patch_by_patch_result(ect, photo):
    corners = [(0, 0), (0, 224), (224, 0), (224, 224)]
    pixels = np.vstack([corners, np.random.default_rng(0).integers(0, 225, (400, 2))])
    subject = ect.subject(photo)
    expected = patch_by_patch(
        plain_network(ect), subject.tensor, pixels, subject.prediction.predicted
    )
    for name, values in expected.items():
        dense = ect.explain(photo, name).values
        assert dense.shape == (225, 225)
        np.testing.assert_allclose(dense[*pixels.T], values, atol=1e-4 * np.abs(dense).max())


@torch.no_grad()
def test_the_paper_size_dense_pass_equals_patches_across_strips(photo, monkeypatch):
    model, plain = random_model(NetworkSpec("ect-bofm", "bagnet33"))
    image = model.subject(photo).tensor[..., 100:121, 100:113]
    monkeypatch.setattr(local, "STRIP_VALUES", 150_000)
    evidence = model.classifier.local.dense(image).evidence[0].cpu()
    pixels = np.random.default_rng(0).integers(0, (21, 13), (24, 2))
    padded = F.pad(image.cpu(), [16] * 4)
    patches = torch.cat([padded[..., y : y + 33, x : x + 33] for y, x in pixels])
    expected = plain.evidence(plain.run(patches))[..., 0, 0].permute(1, 2, 0)
    torch.testing.assert_close(evidence[:, :, *pixels.T], expected, atol=2e-4, rtol=1e-3)


def test_evidence_adds_up_to_the_decision(ect, photo):
    subject = ect.subject(photo)
    with torch.no_grad():
        logits = plain_network(ect)(subject.tensor.cpu())[0].numpy()
    bias = ect.classifier.local.bias.cpu().numpy()
    score = logits - bias
    np.testing.assert_allclose(subject.prediction.cells.mean((2, 3)).sum(0), score, atol=1e-4)
    pair = ect.explain(photo, "evidence", "melanoma", "NV", coarse=True).values
    assert pair.mean() == pytest.approx(score[0] - score[1], abs=1e-4)
    single = ect.explain(photo, "evidence", "MEL", coarse=True).values
    assert single.mean() == pytest.approx(score[0] - score[1:].mean(), abs=1e-4)
    streams = [
        ect.explain(photo, f"evidence-{s}", "MEL", coarse=True).values for s in ("cti", "ei")
    ]
    np.testing.assert_allclose(sum(streams), single, atol=1e-4)


@pytest.mark.parametrize("method", ["evidence", "overall"])
def test_the_grid_is_the_stride_one_map_at_the_windows_centres(ect, photo, method):
    fine, coarse = (ect.explain(photo, method, coarse=c) for c in (False, True))
    tolerance = 1e-4 * np.abs(fine.values).max()
    np.testing.assert_allclose(fine.values[16:209:8, 16:209:8], coarse.values, atol=tolerance)
    np.testing.assert_allclose(
        coarse.resized(225, 225)[16:209:8, 16:209:8], coarse.values, atol=tolerance
    )
