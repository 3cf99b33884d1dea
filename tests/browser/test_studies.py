import shutil

import pandas as pd
from playwright.sync_api import expect

from engine.store import studies
from engine.store.evaluations import read_evaluation
from engine.store.formats import write_json
from engine.store.models import SHIPPED
from engine.studies.fidelity import findings, scorecard
from tests.support import run


def test_a_number_on_the_scorecard_leads_to_its_curve(clinic, visit):
    results = studies.read(SHIPPED / "studies" / "fidelity" / "shipped-models")
    visitor = visit(f"{clinic.url}/fidelity")
    assert findings.sentences(results)[0] in visitor.text().replace("\u2060", "")
    cell = visitor.page.get_by_label("CAM (ResNet-50): Insertion, independent judge")
    expect(cell).to_have_text(f"{scorecard.scores(results)['insertion-judge']['rival-cam'][0]:.2f}")
    cell.click()
    visitor.sees("Area shown")
    assert visitor.settings == {"show": "masking", "score": "insertion-judge", "guide": "rival-cam"}
    visitor.sees("under Data to see their pictures")
    for view, expected in {
        "Twenty patches": "Judged by MaLafFormer",
        "Key regions": "layout only",
        "Sanity checks": "Layers shuffled",
        "Planted mark": "blue dot",
        "The two streams": "Response to blur",
        "Shortcuts": "Dark corners",
    }.items():
        visitor.click(view)
        visitor.sees(expected)
    visitor.click("Scorecard")
    visitor.page.get_by_label("Random (baseline): Finds the mark").click()
    visitor.sees("Missed")
    visitor.page.wait_for_function(
        "[...document.images].filter(image => image.naturalWidth == 224).length == 8"
    )


def test_a_users_study_leads_to_its_cases_unless_blind(clinic, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("LESIONLENS_HOME", str(clinic.home))
    options = ["--out", tmp_path / "mine", "--images", 2, "--test", "shortcuts"]
    assert run("fidelity", "--data", clinic.data, *options).returncode == 0
    (name,) = (path.name for path in (clinic.home / "studies" / "fidelity").glob("mine-*"))
    address = f"{clinic.url}/fidelity?study={name}&show=shortcuts&guide=rival-cam"
    assert "case0" not in visit(f"{address}&blind=1").text()
    visitor = visit(address)
    visitor.page.locator(".tile").first.click()
    expect(visitor.pictures()).to_have_count(2)
    assert visitor.settings["panels"] == "resnet50:cam"


def test_what_was_measured_with_earlier_weights_stays_in_view(clinic, visit):
    folder = clinic.home / "evaluations" / "ect-bofm-00000000" / "earlier"
    shutil.copytree(SHIPPED / "ect-bofm" / "test", folder)
    study = clinic.home / "studies" / "fidelity" / "earlier"
    shutil.copytree(SHIPPED / "studies" / "fidelity" / "shipped-models", study)
    results, metrics = studies.read(study), read_evaluation(folder)
    results["models"]["model"]["key"] = metrics["model_key"] = "0" * 32
    write_json(study / studies.RESULTS, studies.FORMAT, results)
    write_json(folder / "metrics.json", 1, metrics)

    visitor = visit(f"{clinic.url}/results?on=earlier")
    visitor.sees("ECT-BoFM (earlier weights 00000000) by class")
    visitor.page.goto(f"{clinic.url}/fidelity?study=earlier")
    visitor.sees("This study measured earlier weights of ECT-BoFM")


def test_ablations_stand_beside_the_published_ones(clinic, visit):
    visitor = visit(f"{clinic.url}/results?show=ablations")
    for expected in ("within noise", "The protocols differ", "is not paired"):
        visitor.sees(expected)
    table = pd.read_csv(visitor.download(visitor.page.get_by_role("button", name="CSV").nth(2)))
    rows = studies.read(SHIPPED / "studies" / "ablation" / "ect-bofm")["variants"]
    assert list(table["Accuracy %, ours"]) == [
        round(100 * r["overall"]["accuracy"][0], 2) for r in rows
    ]
    assert len(table) == 9 and table["Accuracy %, published"][0] == 85.31
    visitor.choose("Grid", "malafformer")
    visitor.sees("4 of the paper's 4 variants")
    visitor.choose("Variant", "Swin + LAF")
    visitor.sees("As published for Swin-B + LAF")
