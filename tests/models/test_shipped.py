import numpy as np
import pandas as pd
import pytest
import skimage.data

from engine import predict_files, robustness, stream_responses
from engine.data.catalog import read_dataset
from engine.data.labels import ISIC_2018
from engine.evaluation.metrics import overall
from engine.inference.guard import NOT_SKIN, shipped_guard, thumbnail
from engine.store.evaluations import read_evaluation
from engine.store.models import SHIPPED

FLOORS = {"ect-bofm": 0.935, "malafformer": 0.965, "resnet50": 0.95}


def test_the_size_budget():
    sizes = [path.stat().st_size for path in SHIPPED.rglob("*") if path.is_file()]
    assert sum(sizes) < 95e6 and max(sizes) < 50e6


@pytest.mark.parametrize("name", FLOORS)
def test_the_card_and_metrics_belong_to_these_weights(shipped, name):
    model, measured = shipped[name], read_evaluation(SHIPPED / name / "test")
    assert measured["model_key"] == model.key and measured["counts"]["images"] == 1510
    assert measured["overall"]["macro_auc"][0] >= FLOORS[name]
    assert model.card.classes == ISIC_2018 and model.card.preprocessing.seen == (0, 1)
    assert model.card.training["data"]["split_by"] in ("lesion", "patient")
    elsewhere = [read_evaluation(path.parent) for path in (SHIPPED / name).glob("*/metrics.json")]
    assert len(elsewhere) > 1 and {other["model_key"] for other in elsewhere} == {model.key}
    assert "non-commercial" in model.card.licence and model.card.training["commit"]


@pytest.mark.parametrize("name", FLOORS)
def test_pictures_that_are_not_dermoscopy_are_out_of_scope(shipped, photo, name):
    page = np.dstack([skimage.data.page()] * 3)
    pictures = {
        "portrait": skimage.data.astronaut(),
        "face": skimage.data.astronaut()[70:170, 180:275],
        "cup": skimage.data.coffee(),
        "page": page,
        "yellowed page": (page * [1, 0.95, 0.8]).astype(np.uint8),
        "blank": np.full((300, 400, 3), (220, 170, 160), np.uint8),
    }
    assert [
        k for k, pixels in pictures.items() if not shipped[name].predict(pixels).out_of_scope
    ] == []


@pytest.mark.parametrize("name", FLOORS)
def test_the_shipped_figures_follow_from_the_real_images(shipped, real, name):
    stored = pd.read_csv(SHIPPED / name / "test" / "predictions.csv", index_col="image")
    for image, answer in predict_files(real / "originals", shipped[name]).answers.items():
        np.testing.assert_allclose(
            list(answer.probabilities.values()), stored.loc[image], atol=2e-3
        )
    (table,) = (real / "isic2018").glob("*Test_GroundTruth/*.csv")
    truth = pd.read_csv(table, index_col="image").loc[stored.index].to_numpy().argmax(1)
    measured = read_evaluation(SHIPPED / name / "test")["overall"]
    for metric, values in overall(stored.to_numpy(), truth).items():
        assert values[0] == pytest.approx(measured[metric][0], abs=1e-4)


def test_the_streams_do_not_swap_when_the_image_is_turned(ect, real):
    def maps(pixels, target):
        methods = ("evidence-cti", "evidence-ei")
        return np.stack([ect.explain(pixels, m, target, coarse=True).values for m in methods])

    alike = []
    for path in sorted((real / "isic2018").glob("*Training_Input/*.jpg"))[:12]:
        frame, target = ect.subject(path).frame, ect.predict(path).predicted
        turned = maps(frame[::-1, ::-1].copy(), target)[:, ::-1, ::-1]
        alike.append(np.corrcoef(maps(frame, target).reshape(2, -1), turned.reshape(2, -1))[:2, 2:])
    (cti, crossed), (_, ei) = np.median(alike, axis=0)
    assert min(cti, ei) > crossed + 0.25


def test_the_streams_answer_to_their_names(ect, real):
    found = stream_responses(ect, real / "isic2018", most=40)
    assert found["cti_to_colour"] > 1.2 * found["ei_to_colour"]
    assert found["ei_to_blur"] > 1.2 * found["cti_to_blur"]
    assert found["evidence_correlation"] < 0.5
    assert robustness(ect, real / "isic2018", most=20)["600×450, Lanczos"]["same_class"] >= 0.9


def test_dermoscopy_from_another_clinic_is_answered_even_where_it_is_unfamiliar(shipped, real):
    dataset = read_dataset(real / "acral")
    cases = dataset.cases.sample(80, random_state=0)
    answers = shipped["resnet50"].predict([dataset.photo(case) for case in cases.itertuples()])
    assert np.mean([bool(answer.out_of_scope) for answer in answers]) <= 0.04
    assert np.mean([answer.unfamiliar for answer in answers]) > 0.1


def test_the_guard_gives_a_picture_one_verdict_whatever_its_company(photo):
    guard, cat = shipped_guard(), skimage.data.chelsea()
    grey = np.repeat(photo[..., :1], 3, axis=2)
    together = guard.refusals([photo, cat, grey, cat])
    assert together == ["", NOT_SKIN, "it is greyscale", NOT_SKIN]
    assert guard.judge(guard.describe([thumbnail(cat)])) == guard.refusals([cat]) == [NOT_SKIN]
