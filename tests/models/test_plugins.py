import shutil
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import engine
from engine.cli.commands import app
from engine.explain import methods
from engine.store.models import LIVE
from tests.models.test_cards import edited

PLUGIN = """
import engine
from tests.support import small_cnn

def gradient_times_input(subject, target):
    image = subject.tensor.clone().requires_grad_()
    subject.score(target, image).sum().backward()
    return (image.grad * image)[0].sum(0).detach().cpu().numpy()

def build():
    about = {"title": "Gradient × input", "signed": True, "unit": "logits", "reading": "Yes."}
    engine.register_method(engine.Method(name="gxi", compute=gradient_times_input, **about))
    return engine.wrap(small_cnn(), ["MEL", "NV", "BCC"], name="mine", size=48)

def bare():
    return small_cnn()
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "my_plugin.py").write_text(PLUGIN, "utf-8")
    monkeypatch.setattr(methods, "METHODS", dict(methods.METHODS))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path / "my_plugin.py"
    LIVE.clear()
    sys.modules.pop("my_plugin", None)


def test_a_command_reaches_the_model_and_method_that_a_function_makes(plugin, dataset, tmp_path):
    command = ["explain", dataset / "case000.jpg", "--out", tmp_path, "--model", "mine"]
    given = ["--plugin", f"{plugin}:build", *map(str, command), "--method", "gxi"]
    assert CliRunner().invoke(app, given, catch_exceptions=False).exit_code == 0
    with np.load(tmp_path / "case000.gxi.npz") as written:
        assert written["map"].shape == (48, 48) and written["model"] == "mine"


def test_neither_a_models_name_nor_its_card_runs_code(plugin, tmp_path, photo, ect):
    with pytest.raises(engine.InputError, match="no model"):
        engine.load_model(f"{plugin}:build")
    folder = shutil.copytree(ect.stored.folder, tmp_path / "model")
    edited(folder, "network", architecture="wrapped", backbone=f"{plugin}:build")
    with pytest.raises(engine.InputError, match="cannot be built from its name"):
        engine.load_model(folder).predict(photo)
    assert "my_plugin" not in sys.modules


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("{}", "not FILE.py:FUNCTION"),
        ("{}:absent", "no function absent"),
        ("{}:bare", "must return engine.wrap"),
        ("absent.py:build", "no file absent.py"),
    ],
)
def test_a_plugin_that_cannot_be_used_is_named(plugin, name, said):
    with pytest.raises(engine.InputError, match=said):
        engine.load_plugin(name.format(plugin))


def test_an_added_method_cannot_take_a_built_in_name():
    with pytest.raises(engine.InputError, match="LesionLens's own"):
        engine.register_method(methods.METHODS["cam"])
