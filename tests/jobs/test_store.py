import contextlib
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess

import numpy as np
import pytest

import engine
from engine.explain import methods
from engine.explain.heatmap import Target
from engine.files import write_bytes
from engine.inference.classifier import Classifier
from engine.store import weights
from engine.store.models import SHIPPED
from engine.store.notes import Note, Notes
from engine.store.workspace import Workspace
from tests.support import COMMAND, ROOT, wait_until


@pytest.fixture
def few(dataset, tmp_path):
    (tmp_path / "few").mkdir()
    for i in range(3):
        shutil.copy(dataset / f"case00{i}.jpg", tmp_path / "few")
    return tmp_path / "few"


@pytest.fixture
def passes(monkeypatch):
    """How many images have gone through a network."""
    counted, outputs = [], Classifier.outputs
    monkeypatch.setattr(Classifier, "outputs", lambda s, x: (counted.extend(x), outputs(s, x))[1])
    return counted


@contextlib.contextmanager
def disk_full_beyond(size):
    previous, limits = (
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, previous)


def test_results_follow_content_and_weights_but_not_names(few, dataset, passes, tmp_path, ect):
    def computed(model):
        passes.clear()
        engine.precompute(few, [model], ["cam"])
        return len(passes)

    assert [computed(ect), computed(ect)] == [3, 0]
    (few / "case000.jpg").rename(few / "renamed.jpg")
    assert computed(ect) == 0
    shutil.copy(dataset / "case009.jpg", few / "case001.jpg")
    assert computed(ect) == 1
    copy = shutil.copytree(SHIPPED / "ect-bofm", tmp_path / "copy")
    assert computed(engine.load_model(copy)) == 0
    state = weights.unpack(ect.stored.weights())
    state["classifier.bias"][0] += 1
    (copy / "weights.safetensors").write_bytes(weights.pack(state, quantise=True))
    assert computed(engine.load_model(copy)) == 3


def test_a_file_that_changes_while_open_is_never_stored_under_its_old_key(few, dataset):
    opened = Workspace().dataset(few)
    shutil.copy(dataset / "case009.jpg", few / "case000.jpg")
    with pytest.raises(engine.InputError, match="has changed"):
        opened.photo(opened.cases.iloc[0])


def test_a_killed_precompute_resumes_and_stores_the_right_maps(few, dataset, ect, passes):
    (few / "broken.jpg").write_bytes(b"")
    workspace = Workspace()
    command = [*COMMAND, "precompute", "--data", few, "--model", "ect-bofm"]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: workspace.results.count(ect.key) == 3)
        process.kill()
    done = engine.precompute(few, [ect])
    assert (done.cases, list(done.unreadable), len(passes)) == (3, ["broken"], 0)
    opened = workspace.dataset(few)
    case = opened.cases.iloc[-1]
    subject = ect.subject(opened.photo(case), case.digest, workspace.results)
    target, method = Target(subject.prediction.predicted), methods.METHODS["overall"]
    stored = methods.display_map(subject, method, target).values
    assert "dense" not in vars(subject)
    assert (stored[:, -17:] == stored[:, -1:]).all()  # padding is never drawn
    raw = methods.without_padding(methods.heatmap(subject, method, target), method).values
    assert np.abs(stored - raw).max() < 0.0051 * np.ptp(raw)
    assert not methods.is_ready(subject, method, Target((target.index + 1) % 7))


def test_a_full_disk_loses_nothing_saved(tmp_path, few, ect):
    write_bytes(tmp_path / "out" / "checkpoint", b"good")
    notes = Notes(tmp_path / "notes.sqlite")
    notes.save(Note("Ann", "image", "case", "m", "cam", "key", text="first"))
    with disk_full_beyond(100_000):
        with pytest.raises(OSError, match="checkpoint"):
            write_bytes(tmp_path / "out" / "checkpoint", bytes(200_000))
        with pytest.raises(engine.InputError, match="not saved"):
            notes.save(Note("Ann", "image", "case", "m", "cam", "key", region=bytes(200_000)))
        with pytest.raises(engine.InputError, match="not saved"):
            engine.precompute(few, [ect], ["cam"])
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [b"good"]
    assert [note.text for note in Notes(tmp_path / "notes.sqlite").latest()] == ["first"]
    assert engine.precompute(few, [ect], ["cam"]).cases == Workspace().results.count(ect.key) == 3


def test_newer_formats_are_refused(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "notes.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(engine.InputError, match="newer LesionLens"):
        Notes(tmp_path / "notes.sqlite")
    (tmp_path / "card.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(engine.InputError, match="newer LesionLens"):
        engine.load_model(tmp_path)


NOTES_IN_FORMAT_1 = """
CREATE TABLE notes (reviewer TEXT, image TEXT, case_id TEXT, model TEXT, method TEXT,
    model_key TEXT, verdict TEXT, plausibility TEXT, tags TEXT, text TEXT, region BLOB, saved TEXT);
CREATE TABLE blind_diagnoses (
    reviewer TEXT, image TEXT, case_id TEXT, diagnosis TEXT, saved TEXT, UNIQUE (reviewer, image));
CREATE TABLE pins (list TEXT, image TEXT, case_id TEXT, UNIQUE (list, image));
INSERT INTO notes VALUES ('Ann', 'f0', 'a', 'ect-bofm', 'cti', 'k', 'agree', 'unsure', '["ink"]',
    'Süß', x'89', '2027-01-02T09:00:00+00:00');
INSERT INTO blind_diagnoses VALUES ('Ann', 'f0', 'a', 'MEL', '2027-01-02T09:00:00+00:00');
INSERT INTO pins VALUES ('Friday', 'f0', 'a');
PRAGMA user_version = 1;
"""


def test_notes_in_format_1_open_whole(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "notes.sqlite")) as db:
        db.executescript(NOTES_IN_FORMAT_1)
    notes = Notes(tmp_path / "notes.sqlite")
    answers = "agree", "unsure", ("ink",), "Süß", b"\x89", "2027-01-02T09:00:00+00:00"
    assert notes.latest() == [Note("Ann", "f0", "a", "ect-bofm", "cti", "k", *answers)]
    assert (notes.blind_diagnosis("Ann", "f0"), notes.lists()) == ("MEL", {"Friday": {"f0": "a"}})
