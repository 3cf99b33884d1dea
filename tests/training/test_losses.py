"""Each loss on inputs small enough to work out by hand."""

from dataclasses import replace
from math import log, sqrt
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from engine.training import separation
from engine.training.objective import Objective, silence_loss
from engine.training.recipes import RECIPES
from engine.training.reconstruction import Gaussian, Reconstruction
from engine.training.teacher import imitation_loss

t = torch.tensor


def undecoded(non_rigid):
    """The loss with the features themselves as the decoders' outputs."""
    loss = Reconstruction((), 1, 1, 1, non_rigid)
    loss.decoders.update({"cti": nn.Identity(), "ei": nn.Identity()})
    return loss


def with_evidence(evidence, bias=0.0):
    """A network whose evidence is (batch, stream, class, rows, columns) whatever it is shown."""
    return SimpleNamespace(
        backbone=nn.Identity(),
        run=lambda images: None,
        evidence=lambda result: evidence,
        classifier=SimpleNamespace(bias=t(bias)),
    )


def test_reconstruction_is_equation_6():
    outputs = {"cti": t([[0, log(3)]]), "ei": t([[0.0, 0, 0, 0]])}
    targets = {"cti": t([[0.5, 0.5]]), "ei": t([[[1.0, 0], [0, 0]]])}
    colour_texture = 0.5 * log(0.5 / 0.25) + 0.5 * log(0.5 / 0.75)
    expected = log(colour_texture + 1) + log(log(4) + 1)
    assert undecoded(True)(outputs, targets).item() == pytest.approx(expected)


def test_rigid_reconstruction_is_smooth_l1_against_targets_with_a_mean_of_one():
    outputs = {"cti": t([[1.5, 4.0]]), "ei": t([[2.0, 0.0]])}
    targets = {"cti": t([[0.5, 0.5]]), "ei": t([[1.0, 0.0]])}
    expected = (0.5**2 / 2 + (3 - 0.5)) / 2
    assert undecoded(False)(outputs, targets).item() == pytest.approx(expected)


def test_the_decoders_sample_with_the_mean_and_variance_that_they_predict():
    torch.manual_seed(0)
    gaussian = Gaussian(1, 1, 1, non_rigid=True).requires_grad_(False)
    for head, value in ((gaussian.mean, 2), (gaussian.log_variance, log(9))):
        head[-1].weight.zero_()
        head[-1].bias.fill_(value)
    samples = gaussian(torch.zeros(1, 1, 200, 200))
    assert (samples.mean().item(), samples.std().item()) == pytest.approx((2, 3), abs=0.05)


def test_imitation_is_the_divergence_at_temperature_two_times_four():
    teacher, student = t([[2 * log(3), 0]]), t([[5.0, 5.0]])
    expected = 4 * (0.75 * log(0.75 / 0.5) + 0.25 * log(0.25 / 0.5))
    assert imitation_loss(student, teacher).item() == pytest.approx(expected, rel=1e-5)


def test_classification_with_smoothing_offsets_and_a_teacher():
    recipe = replace(RECIPES["ect-bofm"], label_smoothing=0.2, teacher_share=0.8)
    objective = Objective(recipe, 2, fresh=False)
    objective.network = nn.Identity()  # the images are the logits
    batch = {"images": t([[0.0, 0.0]]), "labels": t([[1.0, 0]]), "offsets": t([[log(3), 0]])}
    labelled = -(0.9 * log(0.75) + 0.1 * log(0.25))
    assert objective(batch).item() == pytest.approx(labelled)
    agreeing = batch | {"taught": t([[1.0, 1.0]])}
    assert objective(agreeing).item() == pytest.approx(0.2 * labelled)


def test_each_stream_classifies_alone_with_twice_its_evidence():
    evidence = torch.zeros(1, 2, 2, 1, 2)
    evidence[0, 0, 0, 0] = t([log(3), 0])  # the first stream's odds are 3, the second's 1
    loss = separation.solo_loss(with_evidence(evidence), None, t([[1.0, 0]]), 0.0)
    assert loss.item() == pytest.approx(-(log(0.75) + log(0.5)) / 2)


def test_overlap_is_the_squared_correlation_of_the_two_maps():
    evidence = torch.zeros(1, 2, 2, 1, 3)
    evidence[0, :, 0, 0] = t([[1.0, 2, 3], [0, 0, 3]])
    loss = separation.overlap_loss(with_evidence(evidence), None, t([[1.0, 0]]))
    assert loss.item() == pytest.approx((3 / sqrt(2 * 6)) ** 2)


def test_invariance_counts_only_the_change_that_each_stream_should_ignore():
    plain = t([[1.0, -1], [-1, 1]]).view(1, 1, 2, 1, 2).repeat(1, 2, 1, 1, 1)  # variance 2
    recoloured = plain * t([9.0, 3.0]).view(1, 2, 1, 1, 1)  # the edge stream moves by 2
    blurred = plain * t([2.0, 9.0]).view(1, 2, 1, 1, 1)  # the colour-texture stream by 1
    loss = separation.invariance_loss(with_evidence(torch.cat([plain, recoloured, blurred])), None)
    assert loss.item() == pytest.approx(log(1 + 1 / 2) + log(1 + 4 / 2), rel=1e-5)


def test_silence_is_asked_only_of_blank_windows():
    pixels = torch.full((1, 3, 33, 41), 7.0)
    pixels[..., 33:] = 200  # in the second window alone
    evidence = t([[4.0, 100], [-2, -100]]).view(1, 1, 2, 1, 2)
    assert silence_loss(evidence, pixels).item() == pytest.approx(3)
    assert silence_loss(evidence, 255 * torch.rand(1, 3, 33, 41)).item() == 0
