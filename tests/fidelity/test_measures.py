import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import quantus
import torch
from pytorch_grad_cam.metrics.perturbation_confidence import (
    PerturbationConfidenceMetric,
    RemoveLeastRelevantFirst,
    RemoveMostRelevantFirst,
)
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from quantus.functions.similarity_func import correlation_spearman
from scipy.ndimage import binary_dilation

import engine
from engine.data.phantoms import phantom
from engine.devices import best_device, has_fast_bfloat16
from engine.explain.heatmap import Heatmap
from engine.masking.session import MaskingSession
from engine.masking.windows import mask_of, masks_by_area, pick, pixel_order, window_scores
from engine.studies.fidelity import findings, marks, masking, planted, sanity, shortcuts
from engine.studies.fidelity.artefacts import ARTEFACTS, with_artefact
from engine.studies.fidelity.cast import Cast, Viewing
from engine.studies.fidelity.sample import Sample, balanced_choice
from engine.studies.fidelity.similarity import rank_correlation
from tests.fidelity.peers import our_deletion, quantus_deletion
from tests.support import plain_network, small_cnn


@pytest.fixture(scope="module")
def cast(shipped):
    names = {"model": "ect-bofm", "rival": "resnet50", "judge": "malafformer"}
    return Cast({role: shipped[name] for role, name in names.items()})


@pytest.mark.parametrize("seed", range(5))
def test_every_map_hides_the_same_area_and_its_best_windows_first(seed):
    rng = np.random.default_rng(seed)
    scores, shares = rng.integers(0, [2, 5, 999][seed % 3], (25, 25)), np.sort(rng.random(4))
    masks = masks_by_area(scores, shares)
    assert [mask.sum() for mask in masks] == [round(share * 225**2) for share in shares]
    for count in (1, 7, 90):
        best = mask_of(pick(scores, count, overlap=True))
        assert np.array_equal(masks_by_area(scores, [best.mean()])[0], best)


@pytest.mark.filterwarnings("ignore")
def test_deletion_and_insertion_equal_quantus_and_pytorch_grad_cam(ect, photo):
    subject, network = ect.subject(photo), plain_network(ect)
    scores = window_scores(ect.explain(photo, "evidence", coarse=True))
    ours = our_deletion(subject, scores, 15)
    np.testing.assert_allclose(
        ours, quantus_deletion(network, [subject], [scores], 15)[0], atol=1e-3
    )

    relevance, predicted = -pixel_order(scores)[None].astype("f4"), subject.prediction.predicted
    inserted = MaskingSession(subject).apply(~masks_by_area(scores, [0.2])[0])[predicted]
    for logit, removal in (
        (ours[2], RemoveMostRelevantFirst(80, lambda image, kept: image * kept)),
        (inserted, RemoveLeastRelevantFirst(20, lambda image, kept: image * kept)),
    ):
        change = PerturbationConfidenceMetric(removal)(
            subject.tensor.cpu(), relevance, [ClassifierOutputTarget(predicted)], network
        )
        assert logit - subject.prediction.logits[predicted] == pytest.approx(
            change.item(), abs=1e-3
        )


def test_finding_the_mark_equals_quantus_pointing_game():
    place, rng = (100, 60), np.random.default_rng(0)
    over = np.reshape([mask_of([window])[place] for window in np.ndindex(25, 25)], (25, 25))
    scores = rng.normal(size=(40, 25, 25)) + over
    ours = [marks.holds(pick(each, 1, overlap=True)[0], place) for each in scores]
    game = quantus.PointingGame(disable_warnings=True)
    assert ours == list(game.evaluate_batch(a_batch=scores, s_batch=np.tile(over, (40, 1, 1))))
    assert 0 < sum(ours) < 40


def test_shares_and_likeness_equal_quantus():
    rng, inside = np.random.default_rng(0), shortcuts.zones(phantom("even-brown", 0)[1]) < 2
    first, second = rng.normal(size=(2, 225, 225)).astype("f4").round(1)  # with ties
    ours = Heatmap(first, (0, 1)).share_inside(inside)
    metric = quantus.RelevanceMassAccuracy(disable_warnings=True)
    assert ours == pytest.approx(metric.evaluate_batch(first.clip(0)[None], inside[None])[0], 1e-4)
    expected = correlation_spearman(first.ravel(), (first + second).ravel())
    assert rank_correlation(first, first + second) == pytest.approx(expected)
    assert rank_correlation(first, 0 * first) == 0
    assert np.isnan(Heatmap(-np.abs(first), (0, 1)).share_inside(inside))


def test_each_stored_point_is_the_masking_that_it_names(cast, photo):
    few, design = (
        Cast(dict.fromkeys(cast.models, cast.models["model"])),
        replace(masking.FULL, by_area=("cam", "random"), by_patches=()),
    )
    viewing = Viewing(few, photo)
    curves, target = (
        masking.measure(few, viewing, design)["judge.areas"],
        viewing.predicted("judge"),
    )
    for fill, guide, keep, area in [
        (0, 0, 0, 0),
        (1, 2, 1, 0),
        (2, 0, 0, 7),
        (3, 2, 1, 3),
        (1, 0, 0, 2),
        (2, 1, 1, 4),  # CAM repeats the evidence map's masks
    ]:
        scores = viewing.scores(few.guides[("evidence", "cam", "random")[guide]], target)
        session = few.models["judge"].masking(photo, design.fills[fill])
        session.apply(masks_by_area(scores, [design.areas[area]])[0] ^ bool(keep))
        tolerance = 0.05 if has_fast_bfloat16(best_device()) else 1e-4
        found = curves[fill, guide, keep, area, 1]
        assert found == pytest.approx(session.probabilities[target], abs=tolerance)


def test_margins_have_the_sign_and_size_of_known_curves(cast):
    sample = Sample(
        pd.DataFrame({"id": ["a", "b"], "digest": "", "lesion": "", "truth": "NV"}), cast.classes
    )
    curves, shares = np.ones((2, 4, len(cast.guides), 2, 8, 2)), np.array(masking.FULL.areas)
    curves[..., 1] = [1 - shares, shares]
    curves[:, :, 0, 0, :, 1] /= 2  # the leading guide deletes better,
    curves[:, 0, 0, 1, :, 1] = 0  # and inserts worse under one fill of four
    measured = {"areas": curves, "patches": np.ones((2, 6, 21, 2)), "covered": np.ones((2, 6, 21))}
    both = {f"{role}.{name}": values for role in cast.judges for name, values in measured.items()}
    found = masking.summarise(cast, sample, both, masking.FULL).figures["lead_minus"]
    assert found["deletion-judge"]["random"] == found["deletion-judge"]["twice-cam"] == [0.25] * 3
    assert found["insertion-judge"]["random"] == [-0.125] * 3


def test_the_sample_takes_classes_in_turn_and_weighs_them_equally():
    truth = np.repeat(["MEL", "NV", "DF"], [10, 80, 3])
    cases = pd.DataFrame({"truth": truth, "digest": np.arange(93).astype(str), "lesion": ""})
    chosen = balanced_choice(cases, 30)
    assert chosen["truth"].value_counts().to_dict() == {"NV": 17, "MEL": 10, "DF": 3}
    assert chosen.equals(balanced_choice(cases[::-1], 30))
    figures = Sample(chosen, ("MEL", "NV", "DF")).accuracies(np.ones(30))
    assert [values[0] for values in figures.values()] == pytest.approx([17 / 30, 1 / 3])


@pytest.mark.parametrize("name", ["ect-bofm", "resnet50"])
def test_randomising_starts_at_the_output_and_spares_the_original(shipped, photo, name):
    model, before = shipped[name], shipped[name].subject(photo).prediction
    head, whole = (sanity.randomised(model, share, 0).subject(photo) for share in (0, 1))
    pooled = [
        s.model.classifier.outputs(s.tensor).pooled for s in (model.subject(photo), head, whole)
    ]
    assert torch.allclose(pooled[0], pooled[1]) and not torch.allclose(pooled[0], pooled[2])
    assert not np.allclose(head.prediction.logits, before.logits)
    np.testing.assert_array_equal(model.subject(photo).prediction.logits, before.logits)


def test_the_border_that_a_crop_hides_does_not_make_maps_alike(photo):
    cast = Cast({"model": engine.wrap(small_cnn(), ["MEL", "NV", "BCC"], size=56, resize=64)})
    rows = sanity.measure(cast, [cast] * len(sanity.RANDOMISED), photo, 0, quick=True)
    *_, mirrored, noisy = rows["correlations"][list(cast.guides).index("random")]
    assert abs(mirrored) < 0.3 and abs(noisy) < 0.3


def test_zones_follow_the_outline():
    lesion = np.zeros((450, 600), bool)
    lesion[150:300, 200:400] = True  # pixels 75 to 149 of 225, either way
    zones = shortcuts.zones(lesion)
    assert [zones[112, x] for x in (112, 81, 80, 69, 68, 0)] == [0, 0, 1, 1, 2, 2]
    assert zones[0, 0] == zones[224, 224] == 3


@pytest.mark.parametrize("name", ARTEFACTS)
def test_only_hair_is_drawn_over_the_lesion(name):
    photo, lesion = phantom("ragged-dark", 2)
    changed = (with_artefact(photo, lesion, name, np.random.default_rng(0)) != photo).any(2)
    assert 0.001 < changed.mean() < 0.3 and changed[lesion].any() == (name == "Hair")


@pytest.mark.parametrize("seed", range(4))
def test_the_mark_is_all_that_tells_a_planted_pair_apart(seed):
    (marked, place), (plain, _) = (marks.planted(seed, marked) for marked in (True, False))
    assert tuple(marked[place]) == marks.MARK
    assert np.abs(np.argwhere((marked != plain).any(2)) - place).max() <= marks.RADIUS + 1


@pytest.mark.parametrize("window", [(0, 0), (3, 17), (24, 24)])
def test_a_frame_lies_just_outside_its_window(window):
    changed = (marks.framed(7, window) != marks.planted(7, marked=True)[0]).any(2)
    inside = mask_of([window])[: marks.SIDE, : marks.SIDE]
    np.testing.assert_array_equal(changed, binary_dilation(inside, np.ones((7, 7))) & ~inside)


def test_a_map_that_points_beside_the_mark_is_said_to(cast):
    seeds = np.arange(12)
    places = np.array([marks.planted(seed, marked=True)[1] for seed in seeds])
    best = np.repeat(((places[:, None] - 16) / 8).round().astype(int), len(cast.guides), axis=1)
    assert np.abs(marks.offsets(best, seeds)).max() <= 4
    best[:, list(cast.guides).index("rival-cam")] += (2, -3)
    ones = np.ones(best.shape[:2])
    measured = {"seeds": seeds, "best": best, "found": ones, "near": ones, "right": ones[:, :2]}
    results = {
        "guides": {name: {"title": name} for name in cast.guides},
        "tests": {"planted-mark": planted.summarise(cast, measured).figures},
    }
    _, said = findings.about(results, "planted-mark")
    assert re.match(r"rival-cam points .* 1[5-7] pixels below it and 2[3-5] to its left", said)


def test_the_maps_that_fail_the_sanity_checks_are_named():
    likeness = {"a": (0.1, 0.2), "b": (0.6, 0.2), "c": (0.5, 0.9), "sobel": (1, 1)}
    rows = [{"guide": g, "randomised": [r], "other-class": [o]} for g, (r, o) in likeness.items()]
    results = {"guides": {g: {"title": g} for g in likeness}, "tests": {"sanity": {"guides": rows}}}
    (said,) = findings.sentences(results)
    assert "1 of these 3 do" in said
    assert said.endswith(
        "b, c stay much the same under shuffled weights. c stays much the same for another class."
    )
