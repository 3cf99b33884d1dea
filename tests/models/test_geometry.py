import numpy as np
import pytest
import torch

import engine
from engine.data.preprocessing import Preprocessing
from engine.explain.cells import cell_map
from engine.explain.heatmap import Target
from engine.inference.inspection import check_exportable
from engine.networks.build import build_network
from engine.networks.spec import NetworkSpec
from tests.models import released
from tests.models.test_cards import edited
from tests.support import random_model


def middle_of(weights):
    return (np.indices(weights.shape) * weights).sum((1, 2)) / weights.sum()


@pytest.mark.parametrize(("side", "grid"), [(321, 37), (127, 12)])
def test_a_local_models_cells_are_drawn_on_their_windows_at_any_size(photo, side, grid):
    model, _ = random_model(NetworkSpec("ect-bofm", "compact"), Preprocessing(side, None, side))
    subject = model.subject(photo)
    assert subject.prediction.cells.shape[-1] == model.card.geometry.windows.grid == grid
    cells = np.zeros_like(subject.prediction.cells)
    cells[0, 0, 2, grid - 2] = 1
    drawn = cell_map(model.card, cells, Target(0), subject.frame.shape).resized(side, side)
    np.testing.assert_allclose(middle_of(drawn), (8 * 2 + 16, 8 * (grid - 2) + 16), atol=0.01)
    assert model.explain(photo, "evidence", coarse=True).on_grid

    session, mask = model.masking(photo), np.zeros((50, 50), bool)
    mask[5:20, 30:45] = True
    whole_pass = model.classifier.logits(session.masked_input(mask))[0].cpu()
    np.testing.assert_allclose(session.apply(mask), whole_pass, atol=2e-4)


@pytest.mark.parametrize("architecture", ["timm", "malafformer"])
def test_swin_is_built_for_its_input(architecture):
    with torch.device("meta"):
        spec = NetworkSpec(architecture, "swin_tiny_patch4_window7_224")
        network = build_network(spec, 3, input_size=448).to("meta")
        assert network.forward_features(torch.zeros(1, 3, 448, 448)).shape == (1, 14, 14, 768)


def test_a_vit_whose_input_was_raised_is_refused(tmp_path, photo):
    folder = edited(released.restore("vit", tmp_path), "preprocessing", input_size=384)
    with pytest.raises(engine.InputError, match=r"do not fit their card.*384 pixels"):
        engine.load_model(folder).predict(photo)


def test_what_could_not_be_exported_is_refused_before_training():
    before, spec = torch.get_rng_state(), NetworkSpec("timm", "test_resnet")
    check_exportable(spec, Preprocessing(64, None, 64))
    assert torch.equal(before, torch.get_rng_state())
    with pytest.raises(engine.InputError, match="only enlarge a frame of 224"):
        check_exportable(spec, Preprocessing(input_size=384))
    with pytest.raises(
        engine.InputError, match=r"^[^\n]*does not run on images of 16 pixels[^\n]*$"
    ):
        check_exportable(NetworkSpec("timm", "densenet121"), Preprocessing(16, None, 16))
