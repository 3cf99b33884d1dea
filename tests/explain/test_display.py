import numpy as np
import pytest

from engine.data.preprocessing import Preprocessing
from engine.explain import colours
from engine.explain.heatmap import Heatmap, compress, expand
from engine.explain.methods import METHODS

WHOLE = (0.0, 1.0)


def drawn(values, method, card):
    heatmap, grey = Heatmap(np.float32(values), WHOLE), np.full((70, 90, 3), 128, np.uint8)
    scale = colours.scale_for(heatmap, METHODS[method], card)
    picture = colours.overlay(grey, heatmap, scale, METHODS[method].signed)
    return np.abs(picture.astype(int) - grey).max(), scale.blank


@pytest.mark.parametrize(
    ("offset", "spread", "method", "said"),
    [
        (0, 0, "gradcam", "No part"),
        (-9, 1, "overall", "No part"),
        (5, 0, "overall", "flat"),
        (5, 1e-5, "overall", "flat"),
        (0, 1e-9, "gradcam", "flat"),
        (0, 1e-5, "evidence", "Next to no"),
    ],
)
def test_noise_is_not_drawn(ect, offset, spread, method, said):
    change, blank = drawn(
        offset + spread * np.random.default_rng(0).random((7, 7)), method, ect.card
    )
    assert change == 0 and said in blank


def test_weak_evidence_looks_weak(ect):
    pattern = np.eye(5) * ect.card.evidence_scale
    assert (
        drawn(pattern / 20, "evidence", ect.card)[0]
        < 7
        < 90
        < drawn(pattern, "evidence", ect.card)[0]
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_mark_in_the_input_is_drawn_on_the_mark_in_the_photograph(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(300, 1200, 2)
    fit = [Preprocessing(input_size=225), Preprocessing(256, None, 224, "crop")][seed % 2]
    y, x = (rng.uniform(0.2, 0.8, 2) * (height, width)).astype(int)
    photo = np.zeros((height, width, 3), np.uint8)
    photo[y - 15 : y + 16, x - 15 : x + 16] = 255
    seen = fit.fit_input(fit.reduce(photo))[..., 0].astype(np.float32)
    values = Heatmap(seen, fit.seen).resized(width, height)
    centre = (np.indices(values.shape) * values).sum((1, 2)) / values.sum()
    np.testing.assert_allclose(centre, (y, x), atol=0.5)


def test_an_unseen_border_is_hatched():
    white, heatmap = (
        np.full((200, 300, 3), 255, np.uint8),
        Heatmap(np.zeros((7, 7), "f4"), (0.1, 0.9)),
    )
    picture = colours.overlay(white, heatmap, colours.Scale(-1, 1), signed=True)
    assert (picture[20:180, 30:270] == 255).all()
    assert picture[:20].max() < 128 and picture[:, 270:].max() < 128


@pytest.mark.parametrize("seed", range(5))
def test_stored_maps_keep_their_values_and_signs(seed):
    rng = np.random.default_rng(seed)
    values = ((rng.standard_normal((40, 50)) + rng.uniform(-3, 3)) * 10.0 ** (seed - 3)).astype(
        "f4"
    )
    restored = expand(compress(values))
    assert np.abs(restored - values).max() <= 0.00501 * np.ptp(values)
    assert (restored * values >= 0).all()
    assert (expand(compress(np.full((3, 3), seed, "f4"))) == seed).all()
