import argparse
import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from PIL import Image
from torch import nn
from torchvision import transforms

import engine
from engine.data.preprocessing import Preprocessing
from engine.inference.inspection import inspected
from engine.networks.spec import NetworkSpec
from engine.store import weights
from engine.store.card import Card, Layer
from scripts.sweep_timm import random_network, try_family
from tests.models.test_cards import edited

NAME, CLASSES = "test_resnet", ["MEL", "NV", "BKL"]


@pytest.fixture(scope="module")
def network():
    return random_network(NAME)


@pytest.fixture
def bring(tmp_path):
    def bring(content, *arguments, **options):
        torch.save(content, tmp_path / "model.pth")
        given = arguments or (NAME, CLASSES)
        stored = engine.import_model(tmp_path / "model.pth", *given, tmp_path / "out", **options)
        return engine.load_model(stored.folder)

    return bring


def under(prefix, network):
    return {prefix + key: value for key, value in network.state_dict().items()}


def squashing(side, mean=(0.5,) * 3, std=(0.5,) * 3, method=Image.BILINEAR):
    steps = transforms.Resize((side, side), method), transforms.ToTensor()
    return transforms.Compose([*steps, transforms.Normalize(mean, std)])


@torch.no_grad()
def assert_same_answers(model, network, transform, photo):
    logits = network.eval()(transform(Image.fromarray(photo))[None])[0]
    expected = logits.softmax(0) if len(logits) > 1 else torch.cat([-logits, logits]).sigmoid()
    assert 0.001 < expected.max() < 0.999
    np.testing.assert_allclose(
        list(model.predict(photo).probabilities.values()), expected, atol=1e-4
    )


def with_optimiser(network):
    optimiser = torch.optim.Adam(network.parameters(), lr=0)
    network(torch.zeros(1, 3, 32, 32)).sum().backward()
    optimiser.step()
    extras = {"optimizer": optimiser.state_dict(), "best": np.float64(0.8), "loss": nn.L1Loss()}
    return extras | {"model_state_dict": network.state_dict()}


def with_head(name):
    return lambda n: {k.replace("net.fc.", name): v for k, v in under("net.", n).items()}


SAVED = {
    "DataParallel": lambda n: under("module.", n),
    "compiled": lambda n: under("module._orig_mod.", n),
    "Lightning": lambda n: {
        "state_dict": under("model.", n) | {"criterion.weight": torch.ones(3)},
        "hyper_parameters": {"lr": 0.001},
    },
    "with the optimiser": with_optimiser,
    "head with dropout": with_head("net.fc.1."),
    "head beside the backbone": with_head("head."),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_checkpoint_gives_its_own_probabilities(bring, network, photo, how):
    assert_same_answers(bring(SAVED[how](network)), network, squashing(160), photo)


def test_timms_script_records_the_architecture_and_size(bring, network, photo, caplog):
    caplog.set_level("INFO")
    saved = {"arch": NAME, "args": argparse.Namespace(model=NAME, img_size=96)}
    model = bring(saved | {"state_dict": network.state_dict()}, None, CLASSES)
    assert_same_answers(model, network, squashing(96), photo)
    assert "96 pixels a side (recorded)" in caplog.text and "square (assumed)" in caplog.text


def test_a_single_output_is_the_second_classs_sigmoid(bring, photo):
    network = random_network(NAME)
    network.reset_classifier(1)
    model = bring(network.state_dict(), NAME, ["benign", "malignant"])
    assert_same_answers(model, network, squashing(160), photo)
    maps = [model.explain(photo, "cam", code).values for code in model.card.classes]
    np.testing.assert_allclose(maps[0], -maps[1], atol=1e-6)


def test_two_copies_of_the_weights_need_a_choice(bring, network, photo):
    average = random_network(NAME)
    average.fc.bias.data += torch.tensor([1, 0, 0])
    saved = under("model.", network) | under("ema.", average)
    with pytest.raises(engine.InputError, match=r"'model' or 'ema'.*--prefix"):
        bring(saved)
    assert_same_answers(bring(saved, prefix="ema"), average, squashing(160), photo)


class Copier:
    """Unpickled in the usual way, it copies a file."""

    def __init__(self, target):
        self.target = str(target)

    def __reduce__(self):
        return shutil.copy, (__file__, self.target)


@pytest.mark.parametrize(
    ("saved", "said"),
    [
        (lambda n: n, r"pickled module.*state_dict\(\)"),
        (lambda n: {"model": n, "epoch": 3}, "pickled module"),
        (lambda n: [1, 2], "no state dict"),
        (lambda n: under("", n) | {"temperature": torch.ones(1)}, "also has temperature"),
        (
            lambda n: with_head("net.fc.2.")(n) | {"net.fc.0.weight": torch.eye(9)},
            "lacks fc.weight",
        ),
        (lambda n: timm.create_model(NAME, num_classes=7).state_dict(), r"fc.weight is \(7, "),
        (lambda n: under("", n) | {"fc.bias": torch.full((3,), torch.nan)}, "not finite"),
    ],
)
def test_what_cannot_be_accounted_for_is_refused_in_one_line(bring, network, tmp_path, saved, said):
    with pytest.raises(engine.InputError, match=f"^[^\n]*{said}[^\n]*$"):
        bring(saved(network))
    assert not (tmp_path / "out").exists()


def test_nothing_that_a_checkpoint_names_is_run(bring, network, tmp_path):
    assert bring({"state_dict": network.state_dict(), "hook": Copier(tmp_path / "ran")})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["card.json", "weights.safetensors"])
def test_a_file_in_the_way_is_kept(bring, network, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(engine.InputError, match=name):
        bring(network.state_dict())
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


def test_torchvisions_architectures(bring, photo):
    torch.manual_seed(0)
    network = torchvision.models.mnasnet0_5(num_classes=3)
    for module in network.modules():
        module.momentum = 1.0
    network(torch.randn(4, 3, 96, 96))
    network.classifier[1].weight.data /= 30
    model = bring(network.state_dict(), None, CLASSES, torchvision="mnasnet0_5", size=96)
    usual = squashing(96, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    assert_same_answers(model, network, usual, photo)
    renamed = {"last": {"module": "since.renamed", "layout": "channels first"}, "earlier": None}
    for each in (model, engine.load_model(edited(model.stored.folder, layers=renamed))):
        assert each.explain(photo, "cam").values.shape == (3, 3)
    assert model.explain(photo, "gradcam-earlier").values.shape == (6, 6)


def test_the_refusal_says_whose_names_they_are(bring):
    state = torchvision.models.efficientnet_b0(num_classes=3).state_dict()
    with pytest.raises(engine.InputError, match="give --torchvision efficientnet_b0"):
        bring(state, "efficientnet_b0", CLASSES)


def test_a_timm_folder_gives_its_size_crop_and_order(network, photo, tmp_path):
    recorded = {"input_size": [3, 128, 128], "mean": [0.4] * 3, "std": [0.3] * 3, "crop_pct": 0.9}
    recorded |= {"interpolation": "bicubic"}
    config = {"architecture": NAME, "label_names": ["bkl", "mel", "nv"], "pretrained_cfg": recorded}
    (tmp_path / "config.json").write_text(json.dumps(config))
    safetensors.torch.save_file(network.state_dict(), tmp_path / "model.safetensors")
    with pytest.raises(engine.InputError, match="contradicts the recorded order, bkl,mel,nv"):
        engine.import_model(tmp_path / "model.safetensors", NAME, CLASSES, tmp_path / "out")
    model = engine.load_model(engine.import_model(tmp_path, out=tmp_path / "out").name)
    assert model.card.classes == ("BKL", "MEL", "NV")
    for pixels in (photo, photo[:, 100:333]):
        assert_same_answers(model, network, timm.data.create_transform(**recorded), pixels)


def test_a_card_cannot_make_timm_read_files(bring, network, photo):
    folder = edited(bring(network.state_dict()).stored.folder, options={"checkpoint_path": "x.pth"})
    with pytest.raises(engine.InputError, match="may not hold checkpoint_path"):
        engine.load_model(folder).predict(photo)


@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_a_transformers_folder(photo, tmp_path, kind):
    library = pytest.importorskip("transformers")
    torch.manual_seed(0)
    labels = {"id2label": dict(enumerate(CLASSES))}
    if kind == "vit":
        sizes = {"hidden_size": 24, "intermediate_size": 32, "num_attention_heads": 2}
        config = library.ViTConfig(num_hidden_layers=3, image_size=64, **sizes, **labels)
        processor = library.ViTImageProcessorPil(size={"height": 64, "width": 64})
    else:
        config = library.ResNetConfig(hidden_sizes=[16] * 3, depths=[1] * 3, **labels)
        processor = library.ConvNextImageProcessorPil(size={"shortest_edge": 64}, crop_pct=0.875)
    network = library.AutoModelForImageClassification.from_config(config).eval()
    network.save_pretrained(tmp_path), processor.save_pretrained(tmp_path)
    model = engine.load_model(engine.import_model(tmp_path, out=tmp_path / "out").name)
    with torch.no_grad():
        expected = network(**processor(Image.fromarray(photo), return_tensors="pt")).logits[0]
    np.testing.assert_allclose(model.subject(photo).prediction.logits, expected, atol=1e-5)
    assert model.card.layers.last and model.card.layers.earlier
    assert model.card.pooled_head == (kind == "resnet")


@pytest.mark.parametrize(
    ("name", "last", "earlier"),
    [("xcit_nano_12_p16_224", 14, 14), ("pit_ti_224", 7, 14)],
)
def test_a_family_with_class_tokens_gives_real_grids(tmp_path, name, last, earlier):
    found = try_family(name, tmp_path)
    assert "needs a model with a pooled linear head" in found["cam"]
    for method, side in (("gradcam", last), ("gradcam-earlier", earlier)):
        assert found[method] == (side, side)


def test_shared_weights_are_stored():
    shared = torch.ones(3)
    assert weights.unpack(weights.pack({"a": shared, "b": shared}, True)).keys() == {"a", "b"}


def test_tokens_that_are_not_in_the_images_order_are_not_taken_for_a_grid():
    # Hiera keeps its tokens window by window until its last stage.
    options = {"embed_dim": 8, "stages": (1, 1, 2, 2)}
    card = Card(NetworkSpec("timm", "hiera_tiny_224"), Preprocessing(), tuple(CLASSES))
    network = timm.create_model("hiera_tiny_224", num_classes=3, **options)
    nn.init.normal_(network.get_classifier().weight)
    declared = network.feature_info[-2]["module"]
    classifier = inspected(card, network)
    assert classifier.card.layers.last and classifier.card.layers.earlier != Layer(
        declared, "tokens"
    )
    assert classifier.adapter.trace().alignment(Layer(declared, "tokens")) < 0.2
