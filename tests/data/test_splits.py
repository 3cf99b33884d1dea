import numpy as np
import pandas as pd
import pytest

from engine.data.splits import SplitPlan, assign_roles


def random_cases(seed, count=600):
    rng = np.random.default_rng(seed)
    lesions = rng.integers(0, 350, count)
    return pd.DataFrame(
        {
            "id": [f"c{i}" for i in range(count)],
            "digest": [f"d{i}" for i in rng.integers(0, 20 * count, count)],
            "label": np.array(["NV", "NV", "NV", "MEL", "DF"])[lesions % 5],
            "lesion": [f"L{n}" if rng.random() < 0.9 else "" for n in lesions],
            "patient": [f"P{n // 2}" if rng.random() < 0.3 else "" for n in lesions],
        }
    )


@pytest.mark.parametrize("seed", range(8))
def test_nothing_related_is_on_two_sides_and_order_does_not_matter(seed):
    cases, plan = random_cases(seed), SplitPlan(0.2, 0.2, seed=seed)
    roles = assign_roles(cases, plan)
    for column in ("lesion", "patient", "digest"):
        known = cases[column] != ""
        assert roles[known].groupby(cases[column][known]).nunique().max() == 1
    assert roles.value_counts(normalize=True)["train"] == pytest.approx(0.6, abs=0.08)
    assert (roles.groupby(cases["label"]).nunique() == 3).all()
    assert assign_roles(cases.sample(frac=1, random_state=seed), plan).sort_index().equals(roles)


def test_the_papers_split_by_image_does_share_lesions():
    cases = random_cases(0)
    roles = assign_roles(cases, SplitPlan(0.2, 0.2, by_image=True))
    assert (roles.groupby(cases["lesion"]).nunique() > 1).sum() > 50


def test_a_rare_class_gives_enough_validation_lesions():
    ids = [f"c{i}" for i in range(1073)]
    labels = ["DF"] * 73 + ["NV"] * 1000
    cases = pd.DataFrame({"id": ids, "digest": ids, "lesion": ids, "patient": "", "label": labels})
    held = cases["label"][assign_roles(cases, SplitPlan(min_validation_groups=20)) == "validation"]
    assert held.value_counts().to_dict() == {"NV": 100, "DF": 20}
