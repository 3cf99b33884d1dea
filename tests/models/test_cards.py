import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

import engine
from engine.data.preprocessing import PillowPreprocessing, Preprocessing
from engine.store.identity import identity
from engine.store.models import StoredModel
from tests.models import released


def edited(folder, part="", **changes):
    card = json.loads((folder / "card.json").read_text())
    (card[part] if part else card).update(changes)
    (folder / "card.json").write_text(json.dumps(card))
    return folder


@pytest.mark.parametrize("name", released.expected())
def test_a_released_model_keeps_its_key_and_its_results(name, tmp_path, photo):
    model, expected = engine.load_model(released.restore(name, tmp_path)), released.expected()[name]
    assert model.key == expected["key"]
    prediction = model.subject(photo).prediction
    np.testing.assert_allclose(prediction.logits, expected["logits"], atol=1e-4)
    np.testing.assert_allclose(prediction.embedding[:6], expected["embedding"], atol=1e-4)
    for method, values in expected["maps"].items():
        pairs = ("MEL", "NV"), ("NV", "MEL")
        maps = [model.explain(photo, method, *pair, coarse=True).resized(3, 3) for pair in pairs]
        np.testing.assert_allclose(np.ravel(maps), values, atol=1e-3 * np.abs(values).max())

    (model.stored.folder / "card.json").write_bytes(model.card.to_json())
    assert StoredModel(model.stored.folder).key == expected["key"]


def test_a_new_field_changes_a_key_only_where_it_is_used():
    @dataclass(frozen=True)
    class Later(Preprocessing):
        sharpen: float = 0.0

    card = replace(StoredModel(released.HERE / "cards/local").card, preprocessing=Preprocessing())
    assert identity(replace(card, preprocessing=Later(), licence="MIT")) == identity(card)
    others = Later(sharpen=1.0), PillowPreprocessing(jpeg_quality=95), Preprocessing(input_size=225)
    assert len({identity(card), *(identity(replace(card, preprocessing=p)) for p in others)}) == 4


@pytest.mark.parametrize(
    ("part", "changes", "said"),
    [
        ("preprocessing", {"frame_size": "224"}, "preprocessing.frame_size is wrong: .* integer"),
        ("preprocessing", {"mean": [0.5, 0.5]}, "preprocessing.mean"),
        ("preprocessing", {"input-size": 320}, "input-size is not a field"),
        ("preprocessing", {"frame_size": 0, "input_size": 0}, "16 to 4096 pixels"),
        ("network", {"architecture": "keras"}, "network.architecture"),
        ("calibration", {"temperature": 0}, "above zero"),
        ("", {"classes": ["MEL", "MEL", "NV"]}, "different class names"),
    ],
)
def test_a_wrong_field_is_named_in_one_line(tmp_path, part, changes, said):
    folder = edited(released.restore("resnet", tmp_path), part, **changes)
    with pytest.raises(engine.InputError, match=f"^[^\n]*card.json: .*{said}[^\n]*$"):
        engine.load_model(folder)


@pytest.mark.parametrize("size", [0, 100])
def test_a_truncated_reference_is_named(tmp_path, photo, size):
    reference = released.restore("resnet", tmp_path) / "reference.safetensors"
    reference.write_bytes(reference.read_bytes()[:size])
    with pytest.raises(engine.InputError, match=r"reference\.safetensors is damaged"):
        engine.load_model(reference.parent).predict(photo)


def test_a_raised_input_takes_real_pixels_unless_it_was_trained_on_enlarged_ones(tmp_path, photo):
    folder = edited(released.restore("resnet", tmp_path), "preprocessing", input_size=384)
    assert engine.load_model(folder).subject(photo).frame.shape == (384, 384, 3)
    written = json.loads((folder / "card.json").read_text())["preprocessing"]
    edited(folder, training={"recipe": {"preprocessing": written}})
    assert engine.load_model(folder).card.geometry.frame == 160
