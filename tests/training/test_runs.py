import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import engine
from engine.data.preprocessing import Preprocessing
from engine.data.splits import SplitPlan
from engine.evaluation.predictions import scored
from engine.progress import silent
from engine.store import runs, weights
from engine.store.calibration import softmax
from engine.store.runs import read_history, read_settings
from engine.store.workspace import Workspace
from engine.training.data import prepare
from engine.training.recipe import departures
from tests.support import (
    COMMAND,
    ROOT,
    free_port,
    plain_network,
    wait_until,
    write_dataset,
    write_noise,
)

OPTIONS = {"epochs": 5, "batch_size": 6, "pretrained": False}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("training") / "data", 36, (120, 90))


def test_a_killed_run_resumes_to_the_same_model(data, tmp_path):
    recipe = engine.get_recipe("ect-bofm", **OPTIONS)
    whole = engine.train(recipe, data, tmp_path / "whole")
    losses = read_history(whole.folder)["training_loss"]
    assert len(losses) == 5 and losses.iloc[-1] < losses.iloc[0]

    out = tmp_path / "killed"
    command = [*COMMAND, "train", "ect-bofm", "--data", data, "--out", out]
    command += ["--epochs", "5", "--batch-size", "6", "--no-pretrained"]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ, stderr=subprocess.DEVNULL) as process:
        wait_until((out / "history.csv").exists)
        process.send_signal(signal.SIGSTOP)  # or it might finish first
        try:
            with pytest.raises(engine.InputError, match="Another run is writing"):
                engine.train(recipe, data, out)
        finally:
            process.kill()
    assert not (out / "card.json").exists()
    resumed = engine.train(recipe, data, out)
    if not torch.cuda.is_available():  # CUDA's kernels are not bitwise repeatable
        assert resumed.weights() == whole.weights()

    with pytest.raises(engine.InputError, match="another recipe"):
        engine.train(engine.get_recipe("ect-bofm", **OPTIONS, seed=1), data, out)

    # It is known by name, and knows what it has met though these ids are nobody's but ours.
    model, workspace = engine.load_model("killed"), Workspace()
    dataset = workspace.dataset(data)
    cases = scored(model, dataset.cases, workspace.results).cases
    assert (cases["exposure"] == "unseen").equals(cases["split"] == "test")
    assert cases.groupby("lesion")["exposure"].nunique().max() == 1
    validated = engine.evaluate(model, data, cases="validation")["counts"]["images"]
    assert validated == model.card.training["data"]["validation"]["images"]
    counts = engine.evaluate(model, data, cases="unseen")["counts"]
    assert counts["images"] == 6
    assert counts["left_out_trained_on"] == model.card.training["data"]["train"]["images"]


@pytest.mark.parametrize("name", [path.name for path in runs.files(ROOT)])
def test_a_strangers_file_is_named_before_the_data_are_read(tmp_path, name):
    (tmp_path / name).write_text('{"format": 1}')
    with pytest.raises(engine.InputError, match=f"{name} is in the way"):
        engine.train("ect-bofm", tmp_path / "no such data", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: '{"format": 1}'}


def test_a_lost_history_comes_back_and_a_cut_checkpoint_is_named(data, tmp_path):
    recipe = engine.get_recipe("timm:test_resnet", **OPTIONS | {"epochs": 1})
    engine.train(recipe, data, tmp_path)
    history = (tmp_path / "history.csv").read_bytes()
    for lost in (["history.csv"], ["history.csv", "card.json"]):
        for name in lost:
            (tmp_path / name).unlink()
        engine.train(recipe, data, tmp_path)
        assert (tmp_path / "history.csv").read_bytes() == history
    (tmp_path / "card.json").unlink()
    for size in (100_000, 10_000, 0):
        os.truncate(tmp_path / "checkpoint.pt", size)
        with pytest.raises(engine.InputError, match=r"checkpoint\.pt is damaged"):
            engine.train(recipe, data, tmp_path)


def test_a_diverging_run_stops_and_keeps_its_checkpoint(data, tmp_path, monkeypatch):
    from engine.training.objective import Objective

    forward = Objective.forward

    def failing(self, batch):
        return forward(self, batch) * (torch.nan if (tmp_path / "history.csv").exists() else 1)

    monkeypatch.setattr(Objective, "forward", failing)
    with pytest.raises(engine.InputError, match="not finite"):
        engine.train(engine.get_recipe("ect-bofm", **OPTIONS), data, tmp_path)
    kept = torch.load(tmp_path / "checkpoint.pt")
    assert kept["progress"]["step"] and all(t.isfinite().all() for t in kept["objective"].values())


def test_any_timm_model_trains_and_explains(data, tmp_path, photo):
    recipe = engine.get_recipe("timm:test_resnet", **OPTIONS | {"epochs": 1})
    engine.train(recipe, data, tmp_path / "ect-bofm")
    model = engine.load_model("ect-bofm-2")  # a shipped model's name is never taken over
    assert model.card.network.backbone == "test_resnet"
    assert model.explain(photo, "cam").values.shape == (5, 5)


def test_a_student_follows_its_teacher_and_never_one_that_knows_its_validation(data, tmp_path):
    recipe = engine.get_recipe("timm:test_resnet", **OPTIONS | {"epochs": 1})
    teacher = engine.train(recipe, data, tmp_path / "teacher", register=False)
    frames = prepare(Workspace().dataset(data), recipe, silent).train.frames

    def mean_probabilities(stored):
        model = engine.load_model(stored.folder)
        return softmax(np.stack([model.subject(f).prediction.logits for f in frames])).mean(0)

    # The teacher is made sure of one class, which the labels give no reason for.
    state = weights.unpack(teacher.weights())
    state["fc.bias"][0] += 8
    (teacher.folder / "weights.safetensors").write_bytes(weights.pack(state, quantise=False))
    recipe = replace(recipe, epochs=4, learning_rate=1e-2)
    alone = engine.train(recipe, data, tmp_path / "alone", register=False)
    taught = replace(recipe, teacher=str(teacher.folder))
    student = engine.train(taught, data, tmp_path / "student", register=False)
    assert mean_probabilities(student)[0] > mean_probabilities(alone)[0] + 0.3
    assert student.card.training["recipe"]["teacher"] == "teacher"
    assert student.card.training["taught_by"] == teacher.card.training
    assert not Workspace().runs().keys() & {"teacher", "student"}
    with pytest.raises(engine.InputError, match="validation images"):
        engine.train(replace(taught, split=SplitPlan(0.5)), data, tmp_path / "leaky")


def test_a_network_that_could_not_be_stored_is_refused_before_training(data, tmp_path):
    recipe = engine.get_recipe("timm:test_resnet", **OPTIONS, preprocessing=Preprocessing(64, 95))
    with pytest.raises(engine.InputError, match="only enlarge"):
        engine.train(recipe, data, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_paper_run_of_format_1_carries_on_as_it_began(data, tmp_path):
    corrected = engine.get_recipe("timm:test_resnet", **OPTIONS | {"epochs": 1})
    corrected = replace(corrected, name="any-paper", decay_everything=True, logit_adjustment=0.3)
    fit = replace(corrected.preprocessing, mean=(0.4, 0.4, 0.4))
    earlier = replace(corrected, preprocessing=fit, drop_path=0.1, decay_everything=False)
    trained = engine.train(earlier, data, tmp_path, register=False).weights()
    settings = json.loads((tmp_path / "run.json").read_text()) | {"format": 1}
    settings["recipe"]["lean"] = settings["recipe"].pop("logit_adjustment")
    del settings["recipe"]["decay_everything"]
    (tmp_path / "run.json").write_text(json.dumps(settings))
    (tmp_path / "card.json").unlink()
    stored = engine.train(corrected, data, tmp_path, register=False)
    assert stored.weights() == trained and stored.card.preprocessing == fit


def test_the_settings_of_a_released_run_name_the_same_recipe():
    saved = read_settings(ROOT / "tests" / "jobs" / "written_by_0_2_2" / "run")["recipe"]
    options = {name: saved[name] for name in OPTIONS}
    assert departures(saved) == engine.get_recipe(saved["name"], **options).departures()


def test_a_model_has_met_what_the_one_it_started_from_has(data, tmp_path, ect):
    start = str(ect.stored.folder / "weights.safetensors")
    recipe = engine.get_recipe("ect-bofm-streams", epochs=0.2, batch_size=6, initial_weights=start)
    with pytest.raises(engine.InputError, match="--weights"):
        engine.train("ect-bofm-streams", data, tmp_path)
    stored = engine.train(recipe, data, tmp_path)
    assert np.isin(ect.stored.exposure.keys["train"], stored.exposure.keys["train"]).all()
    assert stored.card.licence == ect.card.licence
    before, after = (plain_network(engine.load_model(f)).backbone for f in (ect.name, tmp_path))
    assert torch.equal(before.layer3[0].bn1.running_var, after.layer3[0].bn1.running_var)


def test_isic_2019_trains_with_its_eight_classes(tmp_path):
    classes, folder = ["MEL", "NV", "BCC", "AK", "BKL", "DF", "VASC", "SCC"], tmp_path / "isic2019"
    (folder / "ISIC_2019_Training_Input").mkdir(parents=True)
    ids = [f"ISIC_{9000000 + i}" for i in range(32)]
    for i, name in enumerate(ids):
        write_noise(folder / "ISIC_2019_Training_Input" / f"{name}.jpg", i)
    truth = pd.DataFrame(
        np.eye(9)[np.arange(32) % 8], pd.Index(ids, name="image"), [*classes, "UNK"]
    )
    truth.to_csv(folder / "ISIC_2019_Training_GroundTruth.csv")
    recipe = engine.get_recipe("timm:test_resnet", **OPTIONS | {"epochs": 1}).with_split("2:1:1")
    stored = engine.train(recipe, folder, tmp_path / "run")
    assert sorted(stored.card.classes) == sorted(classes)
    counts = engine.evaluate(stored.name, folder)["counts"]
    assert (counts["images"], counts["left_out_trained_on"]) == (8, 16)


def test_a_small_validation_split_is_a_test_set_unless_it_is_joined(data):
    dataset = Workspace().dataset(data)
    dataset.cases.loc[20, "split"] = "validation"
    for joined in (False, True):
        recipe = engine.get_recipe("ect-bofm", join_validation=joined)
        prepared = prepare(dataset, recipe, silent)
        assert 20 not in prepared.train.cases.index
        assert (20 in prepared.validation.cases.index) == joined


def test_logit_adjustment_favours_rare_classes_and_changes_nothing_else(tmp_path, photo):
    data = write_dataset(tmp_path / "data", 27, (120, 90))
    recipe, logits = engine.get_recipe("timm:test_resnet", **OPTIONS | {"epochs": 1}), []
    for tau in (0.0, 0.5):
        stored = engine.train(replace(recipe, logit_adjustment=tau), data, tmp_path / str(tau))
        logits.append(engine.load_model(stored.folder).subject(photo).prediction.logits)
    counts = np.log(list(stored.card.training["data"]["train"]["classes"].values()))
    assert np.ptp(counts) > 0
    np.testing.assert_allclose(logits[1] - logits[0], -0.5 * (counts - counts.mean()), atol=0.02)


def test_a_run_from_before_a_setting_existed_still_opens(data, tmp_path):
    recipe = engine.get_recipe("timm:test_resnet", **OPTIONS | {"epochs": 1})
    weights = engine.train(recipe, data, tmp_path, register=False).weights()
    settings = json.loads((tmp_path / "run.json").read_text())
    del settings["recipe"]["mixup"], settings["recipe"]["augmentation"]["erase"]
    (tmp_path / "run.json").write_text(json.dumps(settings))
    (tmp_path / "card.json").unlink()
    assert engine.train(recipe, data, tmp_path, register=False).weights() == weights


TWO_PROCESSES = """
import sys, torch, engine
from engine.training.loop import Trainer
step = Trainer.step
def recorded(self, batch):
    step(self, batch)
    weights = torch.cat([weight.detach().flatten() for weight in self.objective.parameters()])
    torch.save((weights, batch["images"]), f"{sys.argv[2]}-{self.team.rank}.pt")
Trainer.step = recorded
recipe = engine.get_recipe("ect-bofm", epochs=1, batch_size=6, pretrained=False, sam_from=0.0)
engine.train(recipe, sys.argv[1], sys.argv[2])
"""


def test_two_processes_stay_in_step_under_psam(data, tmp_path):
    (tmp_path / "script.py").write_text(TWO_PROCESSES)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    settings = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(ROOT)}
    command = [*launch, tmp_path / "script.py", data, tmp_path / "run"]
    subprocess.run(command, env=settings, check=True, timeout=300)
    (weights, images), (other_weights, other_images) = (
        torch.load(tmp_path / f"run-{rank}.pt") for rank in range(2)
    )
    assert torch.equal(weights, other_weights)
    assert len(images) == 3 and not torch.equal(images, other_images)
    assert engine.load_model("run").card.training["hardware"].endswith("× 2")
