from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.data.catalog import read_dataset
from engine.data.phantoms import phantom
from engine.data.preprocessing import Preprocessing
from engine.evaluation.calibration import fit_calibration
from engine.progress import silent
from engine.store.calibration import malignant_probability
from engine.training import sampling
from engine.training.augment import Augmentation
from engine.training.clutter import close_up, clutter
from engine.training.data import Part, prepare
from tests.support import write_noise

RECIPE = engine.get_recipe("resnet50", preprocessing=Preprocessing(64, None, 64))


def write_source(folder, rows):
    """Each row is (number, label, lesion, split). No two sources have an image's bytes alike."""
    folder.mkdir()
    sheet = pd.DataFrame(rows, columns=["image", "label", "lesion_id", "split"])
    for number in sheet["image"]:
        write_noise(folder / f"ISIC_{number:07}.png", number + 1000 * sum(folder.name.encode()))
    sheet["image"] = sheet["image"].map("ISIC_{:07}".format)
    sheet.to_csv(folder / "labels.csv", index=False)
    return read_dataset(folder)


@pytest.mark.parametrize("seed", range(3))
def test_no_lesion_crosses_a_split_between_sources(tmp_path, seed):
    rng, label = np.random.default_rng(seed), ("MEL", "NV")
    own = [(n, label[n % 2], f"L{n}", "test" * (n < 6)) for n in range(40)]
    first = write_source(tmp_path / "a", own)
    lesions = rng.choice(70, 50)
    rows = [(100 + n, label[lesion % 2], f"L{lesion}", "") for n, lesion in enumerate(lesions)]
    second = write_source(tmp_path / "b", rows)
    copies = write_source(tmp_path / "c", [(n, label[n % 2], "", "") for n in range(40)])

    alone, joined = prepare(first, RECIPE, silent), prepare([first, second, copies], RECIPE, silent)
    train, validation = joined.train.cases, joined.validation.cases
    assert list(validation["id"][validation["source"] == "a"]) == list(alone.validation.cases["id"])
    assert list(joined.train.by_source()) == ["a", "b", "c"]
    assert list(joined.validation.by_source()) == ["a", "b"]
    assert not set(train["lesion"]) & set(validation["lesion"])
    assert not set(train["id"]) & set(validation["id"])
    tested = first.cases[first.cases["split"] == "test"]
    for used in (train, validation):
        assert not used["lesion"].isin(tested["lesion"]).any()
        assert not used["id"].isin(tested["id"]).any()


def test_a_source_with_nothing_to_learn_from_is_named(tmp_path):
    first = write_source(tmp_path / "a", [(n, ("MEL", "NV")[n % 2], "", "") for n in range(8)])
    second = write_source(tmp_path / "b", [(20, "", "", ""), (21, "MEL", "", "test")])
    with pytest.raises(engine.InputError, match="b has no labelled images"):
        prepare([first, second], RECIPE, silent)


def test_the_offsets_hold_all_that_a_source_or_a_ring_says_of_the_class():
    plain = np.full((64, 64, 3), 180, np.uint8)
    ringed = np.pad(plain[8:-8, 8:-8], [(8, 8), (8, 8), (0, 0)])
    # Source, frame, and its numbers of melanomas and nevi.
    strata = [("a", plain, 1000, 1000), ("b", plain, 200, 1800), ("b", ringed, 1800, 200)]
    rows = [
        (source, frame, label)
        for source, frame, *counts in strata
        for label in np.repeat([0, 1], counts)
    ]
    sources, frames, labels = zip(*rows, strict=True)
    cases = pd.DataFrame({"source": sources, "lesion": "", "credit": ""})
    part = Part(cases, list(frames), np.array(labels), {"a": None, "b": None})
    drawn = sampling.chances(part, 0.5)
    assert drawn[2000:].sum() / drawn[:2000].sum() == pytest.approx(2**0.25)
    odds = np.exp(sampling.prior_offsets(part, drawn)[[0, 2000, 4000]])
    np.testing.assert_allclose(odds[:, 0] / odds.sum(1), [0.5, 0.1, 0.9], atol=0.03)


def test_the_threshold_and_the_sets_hold_for_the_worst_source():
    rng, truth = np.random.default_rng(0), np.tile([0, 1], 1110)
    easy, hard, tiny = np.split(np.arange(len(truth)), [2000, 2210])
    logits = rng.normal(size=(len(truth), 2)) + 3 * np.eye(2)[truth]
    logits[hard, 1] += 2  # this clinic's melanomas look like nevi
    found = []
    for sources in ([], [easy, hard, tiny]):
        fitted = fit_calibration(logits, truth, ("MEL", "NV"), sources)
        melanomas = fitted.probabilities(logits[hard][truth[hard] == 0])
        flagged = malignant_probability(melanomas, ("MEL", "NV")) >= fitted.malignant_threshold
        found.append((flagged.mean(), fitted.prediction_sets(melanomas)[:, 0].mean()))
        assert fitted.malignant_threshold > 0
    assert max(found[0]) < 0.85 and found[1][0] >= 0.95 and found[1][1] >= 0.9


def test_drawn_rings_are_as_large_as_real_ones_and_spare_the_middle():
    frame, rng = phantom("even-brown", 0, 224, 224)[0], np.random.default_rng(0)
    ringed = np.stack([clutter(frame, Augmentation(ring=1), rng) for _ in range(40)])
    black = ringed.max(3) < sampling.BLACK_LEVEL
    assert 0.15 < black.mean() < 0.35 and black.mean((1, 2)).max() > 0.4
    assert not black[:, 70:154, 70:154].any() and not sampling.has_ring(frame)


@pytest.mark.parametrize("kind", ["hair", "marks", "ring", "compress"])
def test_clutter_changes_a_copy_of_the_frame(kind):
    frame, rng = phantom("even-brown", 0, 224, 224)[0], np.random.default_rng(1)
    before = frame.copy()
    for _ in range(10):
        edited = clutter(frame, replace(Augmentation(), **{kind: 1}), rng)
        assert edited.shape == frame.shape and edited.dtype == np.uint8 and (edited != frame).any()
    assert (frame == before).all() and clutter(frame, Augmentation(), rng) is frame


def test_a_close_up_keeps_the_middle_of_the_photograph():
    photo, rng = np.zeros((450, 600, 3), np.uint8), np.random.default_rng(0)
    photo[225, 300] = 255
    assert all(close_up(photo, rng).any() for _ in range(100))
