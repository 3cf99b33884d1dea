import shutil
from dataclasses import replace

import pytest
from PIL import Image

from engine.drawing import viewer, words
from engine.model import Model
from engine.results import StoredEvaluations
from engine.review import Library, Lineup, Protocol, readouts, render_report
from engine.store.models import StoredModel
from tests.support import write_noise


@pytest.fixture
def collection(photo, tmp_path):
    write_noise(tmp_path / "mixed" / "noise.png")
    Image.fromarray(photo).save(tmp_path / "mixed" / "lesion.png")
    library = Library(True, None)
    return library.collection(library.open(tmp_path / "mixed"))


def test_a_refused_case_is_shown_only_to_who_asks_and_stays_flagged(collection, ect):
    lineup, shown = Lineup({ect.name: ect}, ect), collection.open("noise").anyway
    view = lineup.view("ect-bofm:cam", shown, shown.predicted(ect))
    assert "map" in view.panel() and shown.scene([viewer.PHOTO])["watermark"]
    curve = view.curve(ect, Protocol(patches=1))
    for said in (view.panel()["flag"], curve.flag, readouts.answers(shown, [ect])):
        assert "means nothing" in said

    refused = collection.open("noise")
    assert "map" not in lineup.view("ect-bofm:cam", refused, "MEL").panel()
    said = readouts.answers(refused, [ect])
    assert "needs a dermoscopic image" in said and "%" not in said


def test_an_unfamiliar_case_gets_its_answer_and_maps_with_a_notice(collection, ect):
    subject = collection.open("lesion").subject(ect)
    subject.prediction = replace(subject.prediction, out_of_scope="", unfamiliar=True)
    page = render_report(collection, ["lesion"], "List", Lineup({ect.name: ect}, ect)).decode()
    assert '"levels"' in page and "Melanoma" in page
    assert page.count(words.UNFAMILIAR.partition("'s")[2]) == 2  # under the map and the answer


def test_other_clinics_stand_beside_the_official_test_set(ect, tmp_path):
    folder = tmp_path / "own"
    shutil.copytree(ect.stored.folder, folder, ignore=shutil.ignore_patterns("*-*"))
    for name in ("acral-validation", "task2-test"):
        shutil.copytree(folder / "test", folder / name)
    model = Model(StoredModel(folder))
    found = StoredEvaluations(Library(True, None), [model])
    table, (official,) = found.headline(), found.on("test")
    assert list(found.titles) == ["test", "task2-test", "acral-validation"]
    assert list(table["Measured on"]) == list(found.titles.values())
    assert table["Melanoma AUC"][0].startswith(f"{official['per_class']['MEL']['auc'][0]:.3f}")
    model.card.training["data"]["train"]["sources"] = {"milk10k": 4000, "ours": 12}
    assert readouts.trained_on(model) == "MILK10k (4,000 images), ours (12 images)"
