import uuid

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from engine.data.labels import ISIC_2018
from engine.evaluation import metrics, papers
from engine.evaluation.calibration import fit_calibration
from engine.store import exposure
from engine.store.calibration import malignant_probability, softmax


def simulated(seed, count):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.standard_normal((count, 7)) + [1, 3, 0, 0, 1, -1, -1]
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(1)


@pytest.mark.parametrize("seed", range(4))
def test_metrics_equal_scikit_learns_with_ties_and_weights(seed):
    logits, truth = simulated(seed, 400)
    probabilities = softmax(logits.round())
    weights = metrics.resamples(np.arange(400) // 2)[seed]
    assert (weights[::2] == weights[1::2]).all() and weights.sum() == 400
    called, given = probabilities.argmax(1), {"sample_weight": weights}
    macro = given | {"average": "macro"}
    expected = {
        "accuracy": reference.accuracy_score(truth, called, **given),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, called, **given),
        "macro_precision": reference.precision_score(truth, called, **macro),
        "macro_f1": reference.f1_score(truth, called, **macro),
        "macro_auc": reference.roc_auc_score(truth, probabilities, multi_class="ovr", **given),
    }
    ours = metrics.overall(probabilities, truth, weights[None])
    assert {name: ours[name][0] for name in expected} == pytest.approx(expected)
    specificity = metrics.per_class(probabilities, truth, weights[None])["specificity"][0, 1]
    assert specificity == pytest.approx(reference.recall_score(truth != 1, called != 1, **given))


def test_a_class_with_no_cases_has_no_figures():
    probabilities, truth = (
        np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0.65, 0.35, 0]]),
        np.array([0, 1, 1]),
    )
    recall = metrics.per_class(probabilities, truth, metrics.resamples(np.arange(3)))["recall"]
    assert metrics.interval(recall[:, 2]) == [None] * 3
    figures = metrics.overall(probabilities, truth)
    assert figures["balanced_accuracy"][0] == 0.75 and figures["macro_auc"][0] == 1
    assert figures["calibration_error"][0] == pytest.approx((0.1 + 0.2 + 0.65) / 3)


def test_calibration_keeps_its_promises_on_new_cases():
    logits, truth = simulated(0, 20_000)
    calibration = fit_calibration(3 * logits, truth, ISIC_2018)
    assert calibration.temperature == pytest.approx(3, rel=0.03)
    logits, truth = simulated(1, 20_000)
    probabilities = calibration.probabilities(3 * logits)
    sets = calibration.prediction_sets(probabilities)
    assert [sets[truth == c, c].mean() for c in range(7)] == pytest.approx([0.9] * 7, abs=0.04)
    flagged = malignant_probability(probabilities, ISIC_2018) >= calibration.malignant_threshold
    assert flagged[np.isin(truth, [0, 2, 3])].mean() == pytest.approx(0.95, abs=0.01)


def test_exposure_follows_public_ids_and_content_but_not_private_names():
    def cases(*rows):
        table = pd.DataFrame(rows, columns=["id", "lesion", "fingerprint"], dtype="str")
        return table.assign(digest=[uuid.uuid4().hex for _ in rows])

    met = exposure.Exposure(
        {
            "train": exposure.remember(
                cases(("ISIC_0000001", "HAM_0000001", "a"), ("1", "7", "b"))
            ),
            "validation": exposure.remember(cases(("ISIC_0000002", "HAM_0000002", "c"))),
        }
    )
    expected = {
        ("ISIC_0000001_downsampled", "", None): "trained",
        ("renamed", "L", "b"): "trained",
        ("its sibling", "L", "x"): "same lesion",
        ("ISIC_0000009", "HAM_0000001", None): "same lesion",
        ("ISIC_0000008", "HAM_0000002", None): "validation lesion",
        ("1", "7", "y"): "unseen",
    }
    assert met.of(cases(*expected)).tolist() == list(expected.values())


def test_the_published_tables_agree_with_each_other():
    tables = {(t.paper, t.number): t.read().set_index("Model") for t in papers.TABLES}
    full = tables["ECT-BoFM", 5].iloc[-1].tolist()
    assert tables["ECT-BoFM", 1].loc["ECT-BoFM"].tolist() == full
    recalls = tables["MaLafFormer", 6].loc["MaLafFormer", "Recall"].astype(float)
    balanced = float(tables["MaLafFormer", 5].loc["MaLafFormer", "Balanced accuracy %"])
    assert 100 * recalls.mean() == pytest.approx(balanced, abs=0.05)
