import copy
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from skimage.feature import local_binary_pattern
from skimage.filters import sobel
from torch import nn

from engine import InputError, get_recipe
from engine.data.phantoms import phantom
from engine.data.preprocessing import Preprocessing
from engine.devices import best_device
from engine.inference.classifier import as_tensor
from engine.networks.build import timm_preprocessing
from engine.training import augment, separation, targets
from engine.training.batches import Batches, to_device
from engine.training.data import Part
from engine.training.objective import Objective, build_optimiser, learning_rate
from engine.training.psam import RHO, psam_gradients
from engine.training.recipes import RECIPES
from engine.training.reconstruction import Reconstruction, WindowPainter
from engine.training.team import Team

CPU = Team(torch.device("cpu"))


def part_of(frames, labels):
    return Part(pd.DataFrame({"lesion": [""] * len(frames)}), frames, np.array(labels))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(6))
def test_lbp_equals_scikit_image(seed):
    fused = seed == 3  # on CUDA
    rng = np.random.default_rng(seed)
    levels = [2, 4, 256][seed % 3]  # few levels make many ties
    plane = (rng.integers(0, levels, rng.integers(20, 230, 2)) + rng.integers(257 - levels)).astype(
        "u1"
    )
    codes = local_binary_pattern(plane, 8, 1, "nri_uniform").astype(int)
    np.testing.assert_array_equal(
        targets.lbp_histograms(torch.from_numpy(plane)[None].to(best_device()), fused)[0].cpu(),
        np.bincount(codes.ravel(), minlength=59),
    )


def test_targets_are_distributions(photo):
    images = to_device([photo], CPU.device)
    colour = targets.colour_texture_target(images)[0].numpy()
    edges = targets.edge_target(images)[0].numpy()
    assert colour.shape == (354,) and colour.sum() == pytest.approx(1) == edges.sum()
    reference = sobel(photo @ [0.299, 0.587, 0.114])
    assert np.corrcoef(edges[1:-1, 1:-1].ravel(), reference[1:-1, 1:-1].ravel())[0, 1] > 0.99
    assert targets.edge_target(torch.zeros(1, 3, 33, 33)).isfinite().all()


def test_the_painter_is_a_transposed_convolution():
    painter, cells = WindowPainter(6), torch.randn(2, 6, 25, 25)
    torch.testing.assert_close(painter(cells), nn.ConvTranspose2d.forward(painter, cells))


@pytest.mark.parametrize("non_rigid", [True, False])
def test_only_non_rigid_reconstruction_samples(non_rigid):
    decoders = Reconstruction(("cti", "ei"), 8, 4, 8, non_rigid)
    features = dict.fromkeys(("cti", "ei"), torch.randn(2, 8, 3, 3))
    wanted = {"cti": torch.randn(2, 354).softmax(1), "ei": torch.full((2, 49, 49), 1 / 49**2)}
    first, second = decoders(features, wanted), decoders(features, wanted)
    assert first > 0 and (first != second) == non_rigid


def test_psam_mixes_two_gradients_and_leaves_weights_and_statistics_alone():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 40, 3, bias=False), nn.BatchNorm2d(40), nn.Tanh())
    images = torch.randn(4, 3, 8, 8)

    def backward(network):
        loss = (network(images) - 0.3).square().mean()
        loss.backward()
        return loss

    plain, shifted = copy.deepcopy(model), copy.deepcopy(model)
    backward(plain)
    norm = torch.cat([p.grad.flatten() for p in plain.parameters()]).norm()
    for weight, source in zip(shifted.parameters(), plain.parameters(), strict=True):
        weight.data += RHO * source.grad / norm
    backward(shifted)
    psam_gradients(model, lambda: backward(model), 0.5)
    took_plain = model[0].weight.grad == plain[0].weight.grad
    assert 0.44 < took_plain.float().mean() < 0.56
    torch.testing.assert_close(
        model[0].weight.grad[~took_plain], shifted[0].weight.grad[~took_plain]
    )
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)


def test_recolouring_keeps_the_edges(photo):
    changed = augment.recolour(to_device([photo], CPU.device), np.random.default_rng(3))
    changed = changed[0].permute(1, 2, 0).round().numpy()
    assert np.abs(changed.astype(int) - photo).mean() > 4
    assert np.abs((changed.astype(int) - photo) @ [0.299, 0.587, 0.114]).mean() < 0.5


@pytest.mark.parametrize("fit", [Preprocessing(input_size=225), Preprocessing(225, None, 225)])
def test_with_no_augmentation_training_sees_what_prediction_does(photo, fit):
    frame, recipe = fit.reduce(photo), get_recipe("ect-bofm", preprocessing=fit, batch_size=2)
    recipe = replace(recipe, augmentation=augment.Augmentation(flip=(0, 0)), crop=None)
    batch = Batches(part_of([frame] * 2, [0, 1]), recipe, Team(best_device()))[0]
    expected = as_tensor([fit.fit_input(frame)], fit)
    torch.testing.assert_close(batch["images"][:1].cpu(), expected, rtol=0, atol=0.04)  # 2 levels


def test_flips_and_crops_move_pixels_without_resampling_them():
    frames = torch.randint(0, 256, (1, 3, 12, 12)).float().expand(200, -1, -1, -1)
    plan, fit = augment.Augmentation(transpose=0.5), Preprocessing(12, None, 11, "crop")
    seen = augment.augment(frames, plan, fit, 11, np.random.default_rng(0)).unique(dim=0)
    turned = [side.rot90(k, (1, 2)) for side in (frames[0], frames[0].mT) for k in range(4)]
    crops = [view[:, y : y + 11, x : x + 11] for view in turned for y in (0, 1) for x in (0, 1)]
    assert torch.equal(seen, torch.stack(crops).unique(dim=0))


def test_blur_equals_opencv(photo):
    ours = augment.blur(to_device([photo], CPU.device), np.array([2.0]))[0].permute(1, 2, 0)
    np.testing.assert_allclose(ours, cv2.GaussianBlur(photo.astype("f4"), (13, 13), 2), atol=0.01)


def test_the_probes_use_and_keep_the_statistics_used_to_predict():
    network = Objective(RECIPES["ect-bofm"], 7, fresh=False).network
    before = copy.deepcopy(network.state_dict())
    probes = torch.randn(6, 3, 57, 57)
    predicting = separation.invariance_loss(copy.deepcopy(network).eval(), probes)
    assert separation.invariance_loss(network, probes) == predicting
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    network(torch.randn(2, 3, 57, 57))
    assert network.backbone.bn1.running_mean.any()


def test_sampling():
    labels, recipe = np.repeat([0, 1], [900, 100]), replace(RECIPES["resnet50"], batch_size=10)

    def epoch(balance):
        batches = Batches(part_of([None] * 1000, labels), replace(recipe, balance=balance), CPU)
        return np.concatenate([batches.draw(step) for step in range(100)])

    assert sorted(epoch(0.0)) == list(range(1000))
    assert labels[epoch(0.5)].mean() == pytest.approx(0.25, abs=0.002)


def test_the_papers_schedules():
    ect, malafformer = RECIPES["ect-bofm-paper"], RECIPES["malafformer-paper"]
    assert [learning_rate(ect, at) for at in (0, 0.5, 1)] == pytest.approx([0.002, 0.001, 0])
    assert [learning_rate(malafformer, at) for at in (0.05, 1)] == pytest.approx([1e-4, 1e-6])


@pytest.mark.parametrize("name", [name for name in RECIPES if name.endswith("-paper")])
def test_the_paper_recipes_add_nothing_to_the_papers(name):
    recipe = RECIPES[name]
    if recipe.pretrained:
        expected = timm_preprocessing(recipe.network.backbone)
        assert (recipe.preprocessing.mean, recipe.preprocessing.std) == (
            expected.mean,
            expected.std,
        )
    with torch.device("meta"):
        objective = Objective(recipe, 7, fresh=False)
    assert not any(getattr(module, "drop_prob", 0) for module in objective.modules())
    groups = build_optimiser(objective).param_groups
    assert {(group["weight_decay"], group["share"]) for group in groups} == {
        (recipe.weight_decay, 1)
    }


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_makes_batches_that_its_network_takes(name):
    recipe = replace(RECIPES[name], batch_size=2)
    frames = [recipe.preprocessing.reduce(phantom("even-brown", 0, 120, 90)[0])] * 2
    batch = Batches(part_of(frames, [0, 1]), recipe, CPU)[0]
    with torch.device("meta"):
        loss = Objective(recipe, 2, fresh=False)({k: v.to("meta") for k, v in batch.items()})
    assert loss.shape == () and loss.requires_grad


def test_a_backbone_starts_from_a_file(tmp_path):
    recipe = get_recipe("ect-bofm", initial_weights=str(tmp_path / "start.pth"))
    state = Objective(recipe, 7, fresh=False).network.backbone.state_dict()
    torch.save(
        state | {"fc.weight": torch.ones(2, 2), "fc.bias": torch.ones(2)}, tmp_path / "start.pth"
    )
    torch.testing.assert_close(
        Objective(recipe, 7, fresh=True).network.backbone.state_dict(), state
    )
    torch.save({"other": torch.ones(1)}, tmp_path / "start.pth")
    with pytest.raises(InputError, match="does not fit"):
        Objective(recipe, 7, fresh=True)
