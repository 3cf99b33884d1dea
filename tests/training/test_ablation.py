from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.evaluation.predictions import Scored
from engine.store import studies
from engine.store.workspace import Workspace
from engine.studies.ablation import summary, tables
from engine.studies.ablation.grids import get_grid
from tests.support import run, write_dataset


@pytest.mark.parametrize(("name", "count"), [("ect-bofm", 9), ("malafformer", 4)])
def test_the_grids_are_the_papers(name, count):
    grid = get_grid(name)
    published = tables.published_table({"paper": grid.paper, "table": grid.table}).read()
    assert [variant.published_as for variant in grid.variants] == list(published["Model"])
    assert len({variant.recipe for variant in grid.variants}) == count
    assert len({(v.recipe.epochs, v.recipe.batch_size) for v in grid.variants}) == 1


def test_full_size_costs_match_the_paper():
    first, *_, last = get_grid("malafformer-paper").variants
    shared = replace(last.recipe, network=replace(last.recipe.network, laf=True))
    swin, both, grouped = (summary.cost(v, 7) for v in (first, replace(last, recipe=shared), last))
    # Equation 3's convolution for each group has an eighth of the weights of one across them all.
    assert both["parameters"] - grouped["parameters"] == (512**2 + 1024**2) * 7 // 8
    assert [swin["parameters"], both["parameters"]] == pytest.approx([86.8e6, 92.7e6], rel=0.01)
    assert [swin["multiply_adds"], both["multiply_adds"]] == pytest.approx([15.2e9, 15.4e9], 0.03)


def test_a_difference_is_paired_and_a_lucky_seed_is_within_noise():
    truth = np.arange(400) % 2
    cases = pd.DataFrame({"truth": np.array(["A", "B"])[truth], "lesion": ""})

    def right_on(count):
        answers = np.where(np.arange(400) < count, truth, 1 - truth)
        return Scored(cases, np.eye(2)[answers] * 0.8 + 0.1, ("A", "B"))

    runs = {"backbone": [300] * 3, "cti": [308] * 3, "ei": [290, 290, 380]}
    runs = {name: [right_on(count) for count in counts] for name, counts in runs.items()}
    _, steady, lucky = summary.compare(get_grid("ect-bofm").variants[:3], runs)
    assert steady["overall"]["accuracy"][1] < 0.75  # unpaired, the gain would be lost in noise
    assert steady["difference"]["accuracy"][0] == 0.02 and steady["difference"]["accuracy"][1] > 0
    assert lucky["difference"]["accuracy"][0] == 0.05 and lucky["difference"]["accuracy"][1] < 0


def test_a_grid_runs_resumes_and_refuses_other_settings(tmp_path):
    data, out = write_dataset(tmp_path / "data", 42, (120, 90)), tmp_path / "grid"
    options = {"epochs": 0.5, "batch_size": 6, "pretrained": False, "seeds": 1}
    first = engine.ablate("ect-bofm", data, out, variants=["mlpfusion"], **options)
    weights = out / "ect-bofm-backbone-0" / "weights.safetensors"
    written = weights.stat().st_mtime_ns
    results = engine.ablate("ect-bofm", data, out, variants=["mlpfusion", "splits"], **options)
    assert results["variants"] == first["variants"] and weights.stat().st_mtime_ns == written
    assert [row["images"] for row in results["variants"]] == [6, 6]
    assert [row["name"] for row in results["splits"]] == ["by-lesion", "by-image"]
    alone = engine.evaluate("ect-bofm-mlpfusion-0", data)["overall"]["macro_auc"]
    assert results["variants"][1]["overall"]["macro_auc"] == alone
    assert results in [studies.read(f) for f in studies.listed("ablation", Workspace()).values()]

    command = ["ablate", "ect-bofm", "--data", data, "--out", out, "--seeds", 1, "--no-pretrained"]
    command += ["--batch-size", 6, "--variant", "mlpfusion", "--epochs"]
    printed = run(*command, 0.5, "--variant", "splits").stdout
    variants, splits = printed.split("Split by lesion", 1)
    assert "Minus Backbone alone" in variants and "are paired" in variants
    assert "is not paired" in splits and "are paired" not in splits
    assert "holds a study with other recipe" in run(*command, 1).stderr
    with pytest.raises(engine.InputError, match="no variant 'both!'"):
        engine.ablate("ect-bofm", data, out, variants=["both!"], **options)
