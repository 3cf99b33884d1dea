import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import engine
from engine.cli import main
from engine.data.labels import ISIC_2018
from tests.support import ROOT


@pytest.fixture
def call(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lesionlens", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def test_predict_writes_a_submission_and_skips_nothing_silently(call, dataset, tmp_path, ect):
    for folder, name, source in (("a", "x", 0), ("b", "x", 1), ("b", "=SUM(1)", 2)):
        (tmp_path / "in" / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(dataset / f"case00{source}.jpg", tmp_path / "in" / folder / f"{name}.jpg")
    (tmp_path / "in" / "broken.jpg").write_bytes(b"")
    Image.new("RGB", (300, 200), "white").save(tmp_path / "in" / "blank.png")
    status, _, said = call(
        "predict", tmp_path / "in", "--model", "ect-bofm", "--out", tmp_path / "p.csv"
    )
    table = pd.read_csv(tmp_path / "p.csv", index_col="image")
    assert tuple(table) == ISIC_2018 and set(table.index) == {"a/x", "b/x", "'=SUM(1)", "blank"}
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    expected = list(ect.predict(dataset / "case001.jpg").probabilities.values())
    np.testing.assert_allclose(table.loc["b/x"], expected, atol=1e-4)
    assert status == 1 and "broken.jpg is not a JPEG" in said and "blank is out of scope" in said
    flags = pd.read_csv(tmp_path / "p.flags.csv", index_col="image")["flag"]
    assert (flags["blank"], flags["broken"]) == ("out of scope", "unreadable")


def test_predict_never_writes_over_a_sheet_of_labels(call, dataset, tmp_path):
    sheet = shutil.copy(dataset / "labels.csv", tmp_path)
    status, _, said = call("predict", dataset / "case000.jpg", "--out", sheet)
    assert status == 1 and "labels.csv is in the way" in said
    assert (tmp_path / "labels.csv").read_bytes() == (dataset / "labels.csv").read_bytes()
    for _ in range(2):
        assert call("predict", dataset / "case000.jpg", "--out", tmp_path / "again.csv")[0] == 0


@pytest.mark.parametrize(
    ("model", "method", "side"),
    [("ect-bofm", "evidence", 225), ("ect-bofm", "cti", 225), ("resnet50", "gradcam", 7)],
)
def test_explain_writes_an_overlay_and_the_raw_map(call, photo, tmp_path, model, method, side):
    exif = Image.Exif()
    exif[0x010E] = "Secret patient"
    Image.fromarray(photo).save(tmp_path / "scan.1.jpg", exif=exif)
    command = ["explain", tmp_path / "scan.1.jpg", "--model", model, "--method", method]
    assert call(*command, "--out", tmp_path / "out")[0] == 0
    overlay = tmp_path / "out" / f"scan.1.{method}.png"
    assert Image.open(overlay).size == (600, 450) and b"Secret" not in overlay.read_bytes()
    saved = np.load(overlay.with_suffix(".npz"))
    assert saved["map"].shape == (side, side)
    assert saved["target"] == saved["classes"][saved["logits"].argmax()]
    if model == "ect-bofm":
        assert saved["cells"].shape == (2, 7, 25, 25)
        total = saved["cells"].mean((2, 3)).sum(0) + saved["bias"]
        np.testing.assert_allclose(total, saved["logits"], atol=1e-4)


def test_evaluate_and_check(call, dataset, tmp_path):
    status, printed, _ = call(
        "evaluate", "--data", dataset, "--model", "ect-bofm", "--out", tmp_path
    )
    assert status == 0 and "6 images measured" in printed and "Specificity" in printed
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 6
    assert np.sum(json.loads((tmp_path / "metrics.json").read_text())["confusion"]) == 6
    found = json.loads(call("data", "check", dataset, "--json")[1])
    assert (found["images"], found["classes"]["MEL"], found["masks"]) == (30, 5, 30)
    assert "30 images" in call("data", "check", dataset)[1]
    assert "evidence" in call("models")[1]


def test_a_label_prints_on_a_console_that_lacks_its_letters(call, dataset, tmp_path, monkeypatch):
    (tmp_path / "d").mkdir()
    shutil.copy(dataset / "case000.jpg", tmp_path / "d")
    (tmp_path / "d" / "l.csv").write_text("image,dx\ncase000,znamię\n", "utf-8")
    console = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", console)
        assert call("data", "check", tmp_path / "d")[0] == 0
    assert rb"znami\u0119" in console.buffer.getvalue()


def test_every_unreadable_image_is_counted(call, dataset, tmp_path, ect):
    data = tmp_path / "d"
    (data / "test" / "MEL").mkdir(parents=True)
    shutil.copy(dataset / "case000.jpg", data / "test" / "MEL")
    for name in ("test/MEL/gone.jpg", "unlabelled.jpg"):
        (data / name).symlink_to("nowhere")
    for name in ("empty", "its twin"):
        (data / "test" / "MEL" / f"{name}.jpg").touch()
    status, printed, _ = call("precompute", "--data", data, "--model", ect.name, "--method", "cam")
    assert status == 1 and "1 cases are ready; 4 could not be read" in printed
    done = engine.precompute(data, [ect], ["cam"], split="test")
    assert done.unreadable.keys() == {"gone", "empty", "its twin"}
    assert engine.evaluate(ect, data)["counts"]["left_out_unreadable"] == 3


def test_a_diagnosis_without_a_class_stays_out_of_the_metrics(dataset, tmp_path, ect):
    for i, label in enumerate(["MEL", "NV", "SCC", "scar"]):
        (tmp_path / "d" / label).mkdir(parents=True)
        shutil.copy(dataset / f"case00{i}.jpg", tmp_path / "d" / label)
    counts = engine.evaluate(ect, tmp_path / "d")["counts"]
    assert (counts["images"], counts["left_out_no_such_class"]) == (2, 2)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict {tmp}/absent --out {tmp}/p.csv", "does not exist"),
        ("predict {data} --model nobody --out {tmp}/p.csv", "no model 'nobody'"),
        ("predict {data} --out {tmp}", ".csv file"),
        ("predict {data}/labels.csv --out {tmp}/p.csv", "not a JPEG"),
        ("predict {data}", "Missing option"),
        ("explain {data} --method magic --out {tmp}", "no method 'magic'"),
        ("explain {data} --class wart --out {tmp}", "no class 'wart'"),
        ("explain {data}/case000.jpg --out {data}/labels.csv", "labels.csv"),
        ("evaluate --data {data} --cases some", "no selection"),
        ("evaluate --data {data} --cases validation", "Nothing to measure"),
        ("precompute --data {data} --method magic", "no method"),
        ("precompute --data {data} --split tomorrow", "no split"),
        ("train magic --data {data} --out {tmp}", "no recipe"),
        ("train timm:magic --data {data} --out {tmp}", "no model called"),
        ("train ect-bofm --data {data} --out {tmp} --epochs 0", "above zero"),
        ("train ect-bofm --data {data} --out {tmp} --split 80/20", "such as 3:1:1"),
        ("report --data {data} --out {tmp}/r.html --case nobody", "no case"),
        ("serve --data {tmp}/absent --port 0", "--port"),
        ("data download everything", "no download"),
    ],
)
def test_bad_input_is_one_line_and_a_failure(call, dataset, tmp_path, command, cause):
    status, _, said = call(*(word.format(data=dataset, tmp=tmp_path) for word in command.split()))
    assert status != 0 and said.count("\n") == 1 and cause in said


def test_what_is_imported_when():
    script = """if True:
        import sys, engine.cli
        assert not {"torch", "pandas", "numpy"} & sys.modules.keys()
        import engine.review.filters, engine.jobs.check
        assert "torch" not in sys.modules
        import engine.training.run
        assert not {"streamlit", "captum", "platformdirs"} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
