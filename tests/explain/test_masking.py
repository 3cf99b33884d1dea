import numpy as np
import pytest
import torch

from engine import InputError, Protocol, masking_curve
from engine.data.preprocessing import Preprocessing
from engine.explain.heatmap import Heatmap
from engine.masking.change_of_mind import smallest_change_of_mind
from engine.masking.fills import FILLS, skin_colour
from engine.masking.windows import mask_of, pick, window_scores
from engine.networks.spec import NetworkSpec
from engine.review.regions import rasterise
from tests.support import plain_network, random_model


def random_masks(seed, count):
    """Windows, strokes, single pixels, no change at all, and taking some back."""
    rng, masks = np.random.default_rng(seed), [mask_of([])]
    for step in range(count):
        mask = masks[-1].copy()
        if step % 5 == 0:
            mask |= mask_of([tuple(rng.choice([0, 3, 12, 24], 2))])
        elif step % 5 == 1:
            mask |= rasterise(["b40." + ".".join(map(str, rng.integers(0, 999, 4)))], 4 / 3)
        elif step % 5 == 2:
            mask[*rng.choice([0, 32, 33, 191, 192, 224], 2)] ^= True
        elif step % 5 == 4:
            mask[rng.integers(150) :][:70] = False
        masks.append(mask)
    return masks[1:]


def check_against_full_passes(session, plain, masks):
    with torch.no_grad():
        expected = plain(torch.cat([session.masked_input(mask) for mask in masks]).cpu()).numpy()
    np.testing.assert_allclose(session.along(masks), expected, atol=2e-4)
    np.testing.assert_allclose([session.apply(mask) for mask in masks], expected, atol=2e-4)
    np.testing.assert_allclose(session.each(masks), expected, atol=2e-4)
    np.testing.assert_allclose([session.undo() for _ in masks[1:]], expected[-2::-1], atol=2e-4)
    np.testing.assert_allclose(session.undo(), session.subject.prediction.logits, atol=2e-4)


@pytest.mark.parametrize(("seed", "fill"), list(enumerate(FILLS)))
def test_incremental_masking_equals_a_full_pass(ect, photo, seed, fill):
    check_against_full_passes(ect.masking(photo, fill), plain_network(ect), random_masks(seed, 10))


@pytest.mark.parametrize(("backbone", "streams"), [("bagnet33", ("cti", "ei")), ("compact", ())])
def test_it_does_for_other_layouts_and_a_series_taken_in_parts(
    photo, monkeypatch, backbone, streams
):
    monkeypatch.setattr("engine.inference.local.MASKS_AT_ONCE", 2)
    model, plain = random_model(NetworkSpec("ect-bofm", backbone, streams))
    check_against_full_passes(model.masking(photo), plain, random_masks(7, 5))


def test_it_does_for_a_model_that_sees_only_the_centre(photo):
    model, plain = random_model(
        NetworkSpec("ect-bofm", "compact"), Preprocessing(256, None, 225, "crop")
    )
    session, border = model.masking(photo), np.ones((256, 256), bool)
    border[15:240, 15:240] = False
    assert torch.equal(session.masked_input(border), session.subject.tensor)
    check_against_full_passes(session, plain, random_masks(0, 5))


def test_a_global_model_takes_the_same_calls(shipped, photo):
    model = shipped["resnet50"]
    check_against_full_passes(model.masking(photo), plain_network(model), random_masks(0, 2))


def test_the_mask_lands_where_it_was_drawn(ect, photo):
    session = ect.masking(photo, "mean")
    hidden = (session.masked_input(mask_of([(1, 20)]))[0] == 0).all(0).cpu()
    assert hidden[8:41, 160:193].all() and hidden.sum() == 33 * 33
    with pytest.raises(InputError, match="boolean"):
        session.apply(np.zeros((225, 225)))


def test_skin_colour_ignores_the_lesion_and_dark_corners():
    frame = np.zeros((224, 224, 3), np.uint8)
    frame[30:-30, 30:-30], frame[60:-60, 60:-60] = (220, 170, 160), (90, 60, 50)
    assert skin_colour(frame).tolist() == [220, 170, 160]


@pytest.mark.parametrize("seed", range(4))
def test_picking_windows(seed):
    values = np.random.default_rng(seed).random((225, 225), np.float32)
    scores = window_scores(Heatmap(values, (0, 1)))
    assert scores[3, 7] == pytest.approx(values[24:57, 56:89].sum(), rel=1e-4)
    assert [scores[w] for w in pick(scores, 20, True)] == sorted(scores.ravel())[:-21:-1]
    apart = pick(scores, 625, overlap=False)
    assert len(apart) <= 25 and mask_of(apart).sum() == len(apart) * 33 * 33
    own = values[:25, :25]
    np.testing.assert_allclose(window_scores(Heatmap(own, (0, 1), on_grid=True)), own, atol=1e-5)


@pytest.mark.parametrize("keep", [False, True])
def test_a_curve_reports_the_real_area_and_the_judges_probability(shipped, photo, keep):
    judge, guide = shipped["ect-bofm"].subject(photo), shipped["resnet50"].subject(photo)
    curve = masking_curve(judge, guide, "cam", Protocol(keep=keep))
    assert len(curve.area) == 21 and curve.area[0] == 0
    assert curve.area[-1] == mask_of(curve.windows).mean() < 20 * 33**2 / 225**2
    session = shipped["ect-bofm"].masking(photo)
    session.apply(mask_of(curve.windows[:7]) ^ keep)
    expected = session.probabilities[judge.prediction.predicted]
    assert curve.probability[7] == pytest.approx(expected, abs=1e-4)


def test_a_change_of_mind_flips_the_prediction_and_has_no_spare_window(ect, photo):
    subject, session = ect.subject(photo), ect.masking(photo)
    windows, original = smallest_change_of_mind(subject, "mean"), subject.prediction.predicted
    assert session.apply(mask_of(windows)).argmax() != original
    for spared in windows:
        assert session.apply(mask_of([w for w in windows if w != spared])).argmax() == original
