"""No command replaces a file that LesionLens did not write."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import engine
from engine import InputError
from engine.review import report
from engine.store import evaluations, outputs, runs
from engine.store.workspace import Workspace
from tests.jobs.test_store import disk_full_beyond

# The report is cut off after its heading.
RELEASED = Path(__file__).with_name("written_by_0_2_2")
EVALUATION = "evaluations/resnet50-8c6b89aa/clinic-test-15fbfac1"
JOBS = {
    "predict": lambda data, out, m: engine.predict_files(data / "case000.jpg", m, out / "p.csv"),
    "explain": lambda data, out, m: engine.explain_files(data / "case000.jpg", m, "gradcam", out),
    "evaluate": lambda data, out, m: engine.evaluate(m, data, out=out),
    "report": lambda data, out, _: report.write_report(data, out / "r.html", cases=["case000"]),
    "ablate": lambda data, out, _: engine.ablate("ect-bofm", data, out),
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


@pytest.fixture
def resnet(shipped):
    return shipped["resnet50"]


@pytest.mark.parametrize(
    ("job", "name", "content"),
    [
        ("predict", "p.csv", "image,my_score\r\na,0.123456\r\n"),
        ("predict", "p.csv", "image,MEL,NV\r\na,1.0,0.0\r\n"),
        ("predict", "p.csv", "image,MEL,NV\r\na,0.25,0.75\r\n"),
        ("predict", "p.csv", "image,MEL,NV\r\na,0.123456789,0.876543211\r\n"),
        ("predict", "p.csv", "image,MEL,NV,remark\r\na,0.123456,0.876544,biopsy\r\n"),
        ("predict", "p.flags.csv", "country,flag\r\n"),
        ("explain", "case000.gradcam.png", "a drawing"),
        ("explain", "case000.gradcam.npz", "features"),
        ("evaluate", "metrics.json", '{"format": 1, "accuracy": 0.9}'),
        ("evaluate", "predictions.csv", "image,dx\na,MEL\n"),
        ("report", "r.html", "<title>My thesis on LesionLens</title>"),
        ("ablate", "settings.json", '{"format": 1}'),
        ("ablate", "results.json", "{}"),
        ("ablate", "ect-bofm-cti-2/weights.safetensors", "a month of training"),
    ],
)
def test_a_strangers_file_is_named_before_any_work(dataset, tmp_path, job, name, content):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(content.encode())
    with pytest.raises(InputError, match=f"{theirs.name} is in the way"):
        JOBS[job](dataset, tmp_path / "out", "a model that would fail to load")
    assert contents(tmp_path) == {theirs: content.encode()}


@pytest.mark.parametrize("job", ["predict", "explain", "evaluate"])
def test_our_own_output_is_replaced_whichever_version_wrote_it(dataset, released, resnet, job):
    out = released / EVALUATION if job == "evaluate" else released
    before = contents(released)
    for _ in range(2):
        JOBS[job](dataset, out, resnet)
    assert contents(released) != before and contents(released).keys() <= before.keys()


def test_reports_and_runs_of_either_version_are_ours(dataset, released, monkeypatch):
    outputs.check(runs.files(released / "run"))
    monkeypatch.setattr(report, "_section", lambda *_: {"data": {}})
    for _ in range(2):
        assert report.write_report(dataset, released / "report.html", cases=["case000"]) == 1
    assert "</html>" in (released / "report.html").read_text()


def test_an_overlay_that_someone_drew_on_is_theirs(dataset, released):
    overlay = released / "case000.gradcam.png"
    Image.open(overlay).rotate(90).save(overlay)
    with pytest.raises(InputError, match=r"gradcam\.png is in the way"):
        JOBS["explain"](dataset, released, "resnet50")


def test_a_second_run_is_refused_and_a_claim_leaves_nothing(dataset, tmp_path, resnet):
    out = tmp_path / "new" / "out"
    with outputs.claim(evaluations.files(out)), pytest.raises(InputError, match="Another run"):
        JOBS["evaluate"](dataset, out, resnet)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("metrics", "predictions"), [(20_000, 10), (10, 20_000)])
def test_a_full_disk_keeps_the_earlier_evaluation(released, metrics, predictions):
    before = contents(released)
    with disk_full_beyond(10_000), pytest.raises(OSError):
        evaluations.save_evaluation(released / EVALUATION, {"x": "x" * metrics}, bytes(predictions))
    assert contents(released) == before


def test_evaluations_made_with_earlier_weights_stay_listed(home, resnet):
    shutil.copytree(RELEASED / "evaluations", home / "evaluations")
    workspace = Workspace()
    (home / "evaluations" / "resnet50-2-0123abcd" / "another-model").mkdir(parents=True)
    stored = workspace.model("resnet50")
    stored.key = "f" * 32
    current = workspace.evaluation_folder(stored, home, "test")
    current.mkdir(parents=True)
    shipped = [stored.folder / "test", stored.folder / "task2-test"]
    assert workspace.evaluations(stored) == [*shipped, current, home / EVALUATION]
    measured = evaluations.read_evaluation(home / EVALUATION)
    assert measured["model_key"].startswith("8c6b89aa") and measured["counts"]["images"] == 6
    assert evaluations.read_predictions(home / EVALUATION).shape == (6, 7)


def test_a_very_long_name_is_explained_with_the_rest(dataset, tmp_path, resnet):
    (tmp_path / "in").mkdir()
    for name in ("a" * 250, "a" * 249 + "b"):
        shutil.copy(dataset / "case000.jpg", tmp_path / "in" / f"{name}.jpg")
    written = engine.explain_files(tmp_path / "in", resnet, "gradcam", tmp_path / "out").written
    assert len({path for path in written.values() if path.exists()}) == 2


def test_damaged_caches_are_rebuilt(dataset, home, resnet):
    expected = engine.evaluate(resnet, dataset)["overall"]
    moved = shutil.copytree(home, home.with_name("damaged"))
    for path in (moved / "cache").rglob("*.*"):
        path.write_bytes(path.read_bytes()[:50])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LESIONLENS_HOME", str(moved))
        assert engine.evaluate(resnet, dataset)["overall"] == expected
    assert len(pd.read_parquet(next(moved.rglob("*.parquet")))) == 30


@pytest.mark.parametrize("entry", ["{", json.dumps({"format": 1}), '{"format": 1, "folder": 3}'])
def test_a_damaged_model_entry_is_named_and_stops_nothing(home, caplog, entry):
    (home / "models").mkdir(parents=True)
    (home / "models" / "mine.json").write_text(entry)
    assert "ect-bofm" in Workspace().models() and "mine.json is damaged" in caplog.text
