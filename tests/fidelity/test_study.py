import copy
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest

import engine
from dashboard import library
from engine.explain import integrated_gradients, methods, occlusion, smoothgrad
from engine.masking.fills import FILLS
from engine.store import studies
from engine.store.models import SHIPPED
from engine.store.workspace import Workspace
from engine.studies.fidelity import (
    findings,
    key_regions,
    marks,
    masking,
    planted,
    sanity,
    scorecard,
)
from tests.support import ROOT, run, small_cnn


@pytest.fixture
def brief(monkeypatch):
    """The same code, with fewer steps of each kind."""
    monkeypatch.setattr(masking, "FULL", replace(masking.FULL, patches=(0, 2), fills=("mean",)))
    monkeypatch.setattr(sanity, "RANDOMISED", (1.0,))
    monkeypatch.setattr(planted, "TRAINING_IMAGES", 16)
    monkeypatch.setattr(integrated_gradients, "STEPS", 2)
    monkeypatch.setattr(smoothgrad, "COPIES", 2)
    monkeypatch.setattr(occlusion, "STRIDE", 32)
    few = {
        name: key_regions.CONDITIONS[name] for name in ("whole", "top-20", "cam", "random", "bare")
    }
    monkeypatch.setattr(key_regions, "CONDITIONS", few)


def test_a_study_runs_in_parts_and_resumes(dataset, tmp_path, brief):
    out = tmp_path / "mine"
    options = {"images": 2, "areas": [30], "epochs": 0.5, "pretrained": False}
    first = engine.study_fidelity(
        dataset, out, tests=["masking", "shortcuts"], quick=True, **options
    )
    assert list(first["tests"]) == ["masking", "shortcuts"]
    assert len(scorecard.scores(first)["deletion-judge"]) == 4
    (piece,) = out.glob("pieces/shortcuts-*-0.safetensors")
    written = piece.stat().st_mtime_ns
    results = engine.study_fidelity(dataset, out, **options)
    assert piece.stat().st_mtime_ns == written and len(results["tests"]) == 6
    assert results["tests"]["shortcuts"] == first["tests"]["shortcuts"]

    assert results["tests"]["masking"]["shares"] == [0, 0.3, 1]
    scores = scorecard.scores(results)
    assert list(scores) == list(scorecard.COLUMNS) and len(results["guides"]) == 16
    # What knows nothing of the model is unmoved by its weights, and random is its own reference.
    assert scores["randomised"]["sobel"][0] == 1 and scores["mirror"]["centre"][0] > 0.99
    assert scores["randomised"]["evidence"][0] < 0.9 and scores["deletion-judge"]["random"][0] == 0
    cases = studies.read_cases(out, "deletion-judge", "evidence")
    assert cases["value"].mean() == pytest.approx(scores["deletion-judge"]["evidence"][0], abs=1e-3)
    assert all(case >= "case024" for case in cases["id"])  # the test split
    assert len([said for said in findings.sentences(results) if "one side" not in said]) == 12
    *_, mine = studies.listed("fidelity", Workspace()).values()
    assert studies.read(mine) == results

    page = AppTest.from_file(ROOT / "dashboard" / "app.py", default_timeout=60)
    library.start(local=True)
    page.switch_page("views/fidelity.py").query_params.update(study=mine.name, show="key-regions")
    assert not page.run().exception and "their layout alone" in page.markdown[0].value
    page.session_state["place"].change({"show": "planted-mark"})
    assert not page.run().exception and len(page.get("image")) == 2
    unnamed = copy.deepcopy(results)  # as stored before 0.2.2
    del unnamed["tests"]["planted-mark"]["seeds"]
    for row in unnamed["tests"]["planted-mark"]["guides"]:
        del row["best"], row["hits"], row["drift"], row["distance"]
    studies.publish("fidelity", out, unnamed)
    assert not page.run().exception and not page.get("image") and page.get("plotly_chart")

    assert engine.study_fidelity(dataset, out, quick=True, **options) == results  # full ones stay
    with pytest.raises(engine.InputError, match="other images"):
        engine.study_fidelity(dataset, out, **options | {"images": 3})
    with pytest.raises(engine.InputError, match="other areas"):
        engine.study_fidelity(dataset, out, **options | {"areas": ()})


def small(name, classes, seed=0):
    return engine.wrap(small_cnn(len(classes), seed), classes, name=name, size=64)


def alone(data, out, *tests):
    options = {"rival": None, "judge": None, "images": 3, "quick": True, "tests": tests}
    return engine.study_fidelity(data, out, model=small("own", ["MEL", "NV", "BCC"]), **options)


def test_a_model_is_studied_alone_and_with_a_method_of_its_users(
    dataset, tmp_path, brief, monkeypatch
):
    def redness(subject, target):
        return subject.tensor[0, 0].cpu().numpy()

    first = alone(dataset, tmp_path / "first", "masking", "planted-mark")
    assert list(scorecard.scores(first)) == ["deletion-model", "insertion-model"]
    assert "judged its own" in " ".join(findings.sentences(first))

    monkeypatch.setattr(methods, "METHODS", dict(methods.METHODS))
    about = {"signed": False, "unit": "red", "reading": "Redder is brighter."}
    engine.register_method(engine.Method(name="red", title="Red", compute=redness, **about))
    with pytest.raises(engine.InputError, match="other methods"):
        alone(dataset, tmp_path / "first", "sanity")
    scores = scorecard.scores(alone(dataset, tmp_path / "second", "sanity"))
    assert scores["randomised"]["red"][0] == 1 > scores["randomised"]["cam"][0]


def test_models_whose_classes_differ_are_each_held_to_their_own(dataset, tmp_path, brief):
    judge = small_cnn(2, seed=2)
    judge[-1].bias.data[0] = 9  # it always answers NV, which is the studied model's second class
    cast = {
        "model": small("own", ["MEL", "NV", "BCC"]),
        "rival": small("rival", ["scar", "wart"], seed=1),
        "judge": engine.wrap(judge, ["NV", "MEL"], size=64),
    }
    tests = ["masking", "shortcuts"]
    results = engine.study_fidelity(dataset, tmp_path, images=3, tests=tests, quick=True, **cast)
    assert results["sample"]["classes"] == {"MEL": 1, "NV": 1, "BCC": 1}
    row = next(row for row in results["tests"]["masking"]["patches"] if row["judge"] == "judge")
    assert row["curves"]["accuracy"][0][0] == 0.5  # of the two cases that it has a class for
    changes = {
        row["role"]: row["accuracy"][0] for row in results["tests"]["shortcuts"]["artefacts"]
    }
    assert changes["rival"] is None and changes["judge"] == 0
    assert "from 50%" in " ".join(findings.sentences(results))


def test_new_masks_are_measured_and_a_truncated_piece_is_rebuilt(dataset, tmp_path, brief):
    data, out = shutil.copytree(dataset, tmp_path / "data"), tmp_path / "out"
    first = alone(data, out, "shortcuts")
    (piece,) = out.glob("pieces/*.safetensors")
    piece.write_bytes(piece.read_bytes()[:-40])
    assert alone(data, out, "shortcuts") == first
    assert first["tests"]["shortcuts"]["lesion_area"][0] < 0.6

    nearly_all = np.pad(np.full((220, 300), 255, np.uint8), 10)
    for mask in data.glob("*_segmentation.png"):
        Image.fromarray(nearly_all).save(mask)
    assert alone(data, out, "shortcuts")["tests"]["shortcuts"]["lesion_area"][0] > 0.9


def test_a_renamed_training_image_is_never_studied(real, tmp_path):
    data = tmp_path / "data"
    (data / "nv").mkdir(parents=True)
    shutil.copy(next((real / "isic2018").glob("*Training_Input/*0024306.jpg")), data / "nv/a.jpg")
    with pytest.raises(engine.InputError, match="new to every model"):
        engine.study_fidelity(data, tmp_path / "out")


def test_the_command(dataset, tmp_path):
    command = ["fidelity", "--data", dataset, "--out", tmp_path, "--images", 2, "--test"]
    assert "evidence maps correlate at" in run(*command, "streams").stdout
    assert "no test 'stream'" in run(*command, "stream").stderr
    assert "another model" in run(*command, "streams", "--judge", "ect-bofm").stderr
    assert "a percentage" in run(*command, "masking", "--area", 0.1).stderr


def test_a_study_from_before_areas_could_be_chosen_resumes(dataset, tmp_path):
    first = engine.study_fidelity(dataset, tmp_path, images=1, tests=["streams"])
    settings = json.loads((tmp_path / studies.SETTINGS).read_text())
    del settings["areas"], settings["methods"], settings["roles"]
    (tmp_path / studies.SETTINGS).write_text(json.dumps(settings))
    assert engine.study_fidelity(dataset, tmp_path, images=1, tests=["streams"]) == first


@pytest.mark.parametrize("name", ["results.json", "cases.parquet", "settings.json", "pieces"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(engine.InputError, match=name):
        studies.claim(tmp_path, {"data": "key"})
    assert [path.read_text() for path in tmp_path.glob(name)] == ["{}"]


def test_the_shipped_study_says_which_weights_it_measured(shipped):
    results = studies.read(SHIPPED / "studies" / "fidelity" / "shipped-models")
    # The README and docs/fidelity.md say that two of them are those of release 0.2.2.
    assert {m["name"]: m["key"] for m in results["models"].values()} == {
        "ect-bofm": "f057da40e8d3586971fd4c59edc587cd",
        "malafformer": "1f411e20ccdfef82a5acc1da1300225c",
        "resnet50": shipped["resnet50"].key,
    }
    library.start(local=True)
    page = AppTest.from_file(ROOT / "dashboard" / "app.py", default_timeout=60)
    page.switch_page("views/fidelity.py").run()
    assert any("earlier weights" in notice.value for notice in (*page.warning, *page.info))
    assert results["sample"]["images"] >= 500 and min(results["sample"]["classes"].values()) >= 30


def test_the_shipped_study_has_every_test_method_and_fill():
    results = studies.read(SHIPPED / "studies" / "fidelity" / "shipped-models")
    assert results["tests"].keys() == findings.TESTS.keys()
    assert results["tests"]["masking"]["fills"] == list(FILLS)
    assert results["tests"]["masking"]["counts"] == list(range(21))
    for column in scorecard.scores(results).values():
        assert column.keys() == results["guides"].keys()


def test_the_shipped_studys_phantoms_are_still_the_ones_that_it_measured():
    found = studies.read(SHIPPED / "studies" / "fidelity" / "shipped-models")["tests"][
        "planted-mark"
    ]
    places = [marks.planted(seed, marked=True)[1] for seed in found["seeds"]]
    for row in found["guides"]:
        assert list(map(marks.holds, row["best"], places)) == row["hits"]
        assert sum(row["hits"]) / len(places) == pytest.approx(row["found"][0])
