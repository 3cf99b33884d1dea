import threading
from concurrent.futures import ThreadPoolExecutor

import captum.attr
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

import engine
from engine.explain import gradcam, integrated_gradients, methods, smoothgrad
from engine.explain.heatmap import Target
from engine.networks.spec import NetworkSpec
from tests.support import plain_network, random_model

TINY = {
    "cnn": ("test_resnet", lambda n: n.layer4, lambda n: n.layer3, None),
    "convnext": ("test_convnext", lambda n: n.stages[3], lambda n: n.stages[2], None),
    "vit": (
        "test_vit",
        lambda n: n.blocks[-1].norm1,
        lambda n: n.blocks[-2],
        lambda t: t[:, 1:].mT.unflatten(2, (10, 10)),
    ),
}


@pytest.fixture
def brought(tmp_path):
    """A user's own timm model, through the front door."""

    def bring(name):
        torch.manual_seed(0)
        network = timm.create_model(name, num_classes=3).eval()
        for weight in network.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        with torch.no_grad():  # opposite classes, so that one of them has a positive map
            network.get_classifier().weight[2] = -network.get_classifier().weight[0]
        safetensors.torch.save_file(network.state_dict(), tmp_path / "w.safetensors")
        engine.import_model(
            tmp_path / "w.safetensors", name, ["mel", "Nevus", "scar"], tmp_path / "m"
        )
        return engine.load_model("m"), network

    return bring


def assert_equals_pytorch_grad_cam(ours, network, layer, image, k, reshape):
    with GradCAM(network, [layer], reshape_transform=reshape) as peer:
        theirs = peer(image.cpu(), [ClassifierOutputTarget(k)])[0]
    values = ours.resized(*theirs.shape)
    assert np.ptp(values) > 0
    np.testing.assert_allclose((values - values.min()) / np.ptp(values), theirs, atol=5e-3)


@pytest.mark.parametrize("kind", TINY)
def test_grad_cam_equals_pytorch_grad_cam_on_brought_models(brought, photo, kind):
    name, last, earlier, reshape = TINY[kind]
    model, network = brought(name)
    assert model.card.classes == ("MEL", "NV", "scar") and model.card.pooled_head == (kind == "cnn")
    for method, layer in (("gradcam", last), ("gradcam-earlier", earlier)):
        maps = [model.explain(photo, method, code) for code in model.card.classes]
        k = int(np.argmax([heatmap.values.max() for heatmap in maps]))
        image = model.subject(photo).tensor
        assert_equals_pytorch_grad_cam(maps[k], network, layer(network), image, k, reshape)


@pytest.mark.parametrize("name", ["resnet50", "malafformer"])
def test_the_free_grad_cam_equals_the_differentiated_one(shipped, photo, name):
    model, network = shipped[name], plain_network(shipped[name])
    subject = model.subject(photo)
    k, swin = subject.prediction.predicted, name == "malafformer"
    ours = model.explain(photo, "gradcam")
    differentiated = gradcam.grad_cam_at(subject, Target(k), model.classifier.layers.last)
    np.testing.assert_allclose(ours.values, differentiated, atol=1e-5)
    layer, reshape = (
        (network.norm, lambda t: t.permute(0, 3, 1, 2)) if swin else (network.layer4, None)
    )
    assert_equals_pytorch_grad_cam(ours, network, layer, subject.tensor, k, reshape)
    bias = network.get_classifier().bias[k].item()
    assert model.explain(photo, "cam").values.mean() + bias == pytest.approx(
        subject.prediction.logits[k], abs=1e-4
    )
    assert model.explain(photo, "gradcam-earlier").values.shape == (14, 14)


@pytest.mark.parametrize("kind", ["cnn", "vit"])
def test_attributions_equal_captums_on_the_plain_network(brought, photo, kind):
    model, network = brought(TINY[kind][0])
    image = model.subject(photo).tensor.cpu().contiguous().requires_grad_()
    torch.manual_seed(0)
    expected = {
        "smoothgrad": captum.attr.NoiseTunnel(captum.attr.Saliency(network))
        .attribute(image, target=1, nt_samples=smoothgrad.COPIES, stdevs=smoothgrad.NOISE)
        .mean(1),
        "integrated-gradients": captum.attr.IntegratedGradients(network)
        .attribute(image, target=1, n_steps=integrated_gradients.STEPS)
        .sum(1),
        "occlusion": captum.attr.Occlusion(network)
        .attribute(image, (3, 33, 33), (3, 16, 16), target=1, perturbations_per_eval=16)
        .mean(1),
    }
    for name, values in expected.items():
        values = values[0].detach().numpy()
        ours = model.explain(photo, name, "NV").values
        assert np.linalg.norm(ours - values) < 2e-3 * np.linalg.norm(values), name


def test_a_local_models_occlusion_equals_captums_whole_passes(photo):
    model, network = random_model(NetworkSpec("ect-bofm", "compact"))
    expected = captum.attr.Occlusion(network).attribute(
        model.subject(photo).tensor.cpu(), (3, 33, 33), (3, 16, 16), target=1
    )
    np.testing.assert_allclose(
        model.explain(photo, "occlusion", "NV").values, expected[0, 0], atol=1e-5
    )


def test_every_method_that_claims_to_fit_does(ect, photo):
    subject = ect.subject(photo)
    for method in methods.methods_for(ect.card):
        heatmap = methods.heatmap(subject, method, Target(0, 1))
        assert np.ptp(heatmap.values) > 0 and method.reading.endswith("."), method.name
        assert heatmap.on_grid == (heatmap.values.shape == (25, 25))


def test_a_method_that_does_not_fit_says_which_do(shipped, photo):
    with pytest.raises(engine.InputError, match=r"needs a local model.*takes cam, gradcam"):
        shipped["resnet50"].explain(photo, "overall")


def test_concurrent_calls_agree_with_lone_ones_and_leave_nothing_behind(brought, photo):
    model, _ = brought("test_resnet")
    names = ("gradcam-earlier", "cam", "smoothgrad")
    jobs = [(np.roll(photo, 40 * i, 0), name) for i in range(3) for name in names]
    alone = [model.explain(*job).values for job in jobs]
    start = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        together = list(pool.map(lambda job: (start.wait(), model.explain(*job).values)[1], jobs))
    for first, second in zip(alone, together, strict=True):
        np.testing.assert_allclose(first, second, rtol=1e-4, atol=1e-9)
    network = model.classifier.network
    assert not any(m._forward_hooks or m._backward_hooks for m in network.modules())
    assert all(weight.grad is None for weight in network.parameters())
