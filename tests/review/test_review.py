import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import cohen_kappa_score

import engine
from engine import InputError
from engine.data.images import encode
from engine.drawing import charts
from engine.evaluation import report
from engine.explain.heatmap import Heatmap, Target
from engine.progress import silent
from engine.review import patches, readouts, regions, summary
from engine.review.collection import Collection
from engine.review.filters import Filters, confusion_of, select
from engine.review.uploads import Uploads
from engine.store.models import LIVE
from engine.store.notes import Note, Notes
from engine.store.workspace import Workspace
from engine.tables import to_csv, to_latex
from tests.support import small_cnn, write_noise


@pytest.fixture
def collection(dataset):
    workspace = Workspace()
    return Collection("clinic", workspace.dataset(dataset), workspace.results, workspace.notes)


def note(reviewer, image, **fields):
    return Note(reviewer, image, f"case-{image}", "ect-bofm", "evidence", "key", **fields)


def test_filters_compute_what_they_need_and_select_the_right_cases(collection, ect):
    def ids(**filters):
        return set(collection.cases["id"][select(collection, Filters(**filters), ect, [ect])])

    assert ids(search="CASE02", sex="male", age=(50, 55)) == {"case020", "case022", "case024"}
    assert ids(search="L1") == {"case001", "case007"} and ids(search="(") == set()
    assert collection.results.count(ect.key) == 0
    answers = {
        r.id: ect.predict(collection.dataset.photo(r)) for r in collection.cases.itertuples()
    }
    labels = collection.cases.set_index("id")["label"]
    wrong = {name for name, answer in answers.items() if answer.predicted != labels[name]}
    sure = {name for name, answer in answers.items() if max(answer.probabilities.values()) >= 0.8}
    assert ids(outcome="wrong") == wrong and ids(outcome="right") == set(answers) - wrong
    assert ids(ready="mistakes") == wrong & sure and ids(confidence=(80, 100)) == sure
    assert ids(ready="missed") == {name for name in wrong if labels[name] == "MEL"}
    collection.notes.save(note("Ann", collection.row("case003").digest, verdict="agree"))
    assert ids(review="reviewed") == {"case003"} and len(ids(review="new")) == 29
    assert ids(review="disagree") == set()


def test_a_count_opens_exactly_its_cases(dataset, ect, tmp_path):
    # No longer marked as phantoms, and with noise among the melanomas, which is out of scope.
    folder, workspace = shutil.copytree(dataset, tmp_path / "plain"), Workspace()
    sheet = pd.read_csv(folder / "labels.csv")[["image", "diagnosis"]]
    sheet.to_csv(folder / "labels.csv", index=False)
    write_noise(folder / "case001.jpg")
    collection = Collection("plain", workspace.dataset(folder), workspace.results, Notes())
    collection.predict(ect, collection.cases.index)
    scored, classes = collection.scored(ect), ect.card.classes
    assert scored.cases["out_of_scope"][1]
    matrix = report.measure(scored, "unseen", ect.card.calibration)["confusion"]

    def counts(evaluated=None, **among):
        def count(**cell):
            return len(select(collection, Filters(**cell, **among), ect, [], evaluated=evaluated))

        return [[count(label=truth, predicted=guess) for guess in classes] for truth in classes]

    assert counts(selection="unseen") == matrix
    assert len(select(collection, Filters(ready="missed"), ect, [])) == sum(matrix[0][1:])
    evaluated = pd.Series({"case001": "DF", "case007": "DF", "case000": "MEL", "absent": "NV"})
    stored = confusion_of(collection, ect, evaluated)
    assert counts(evaluated) == stored and (stored[0][5], np.sum(stored)) == (2, 3)


def test_for_a_blind_reader_only_their_own_diagnoses_count_as_reviewed(collection, ect):
    first, second = collection.cases["digest"][:2]
    collection.notes.save(note("Ann", first, verdict="agree"))
    collection.notes.save_blind_diagnosis("Ann", first, "case000", "NV")
    collection.notes.save_blind_diagnosis("Bo", second, "case001", "NV")
    rows = select(collection, Filters(review="new"), ect, [], blind_reader="bo")
    assert list(collection.cases.index.difference(rows)) == [1]


def test_the_map_keeps_its_colours_and_hides_no_point():
    cases = pd.DataFrame({"label": ["MEL", "NV"], "x": [0, 1], "y": [0, 1]})
    whole, part = (charts.embedding(shown, ["MEL", "NV"], ()) for shown in (cases, cases[1:]))
    assert part.data[0].marker.color == whole.data[1].marker.color != whole.data[0].marker.color
    assert whole.layout.legend.itemclick is whole.layout.legend.itemdoubleclick is False


def test_evidence_outside_the_lesion(collection, ect):
    collection.predict(ect, collection.cases.index[:1])
    share = regions.outside_shares(collection, ect, collection.scored(ect).cases[:1], silent)[0]
    case = collection.open("case000")
    evidence = ect.explain(case.photo, "evidence", coarse=True).resized(225, 225).clip(0)
    inside = regions.on_frame(case.lesion_mask)
    assert share == pytest.approx(evidence[~inside].sum() / evidence.sum(), abs=1e-3)


def test_similar_patches_come_from_other_lesions(dataset, ect, tmp_path):
    folder, workspace = shutil.copytree(dataset, tmp_path / "d"), Workspace()
    Image.open(folder / "case001.jpg").save(folder / "lookalike.png")
    collection = Collection("d", workspace.dataset(folder), workspace.results, workspace.notes)
    collection.predict(ect, collection.cases.index)
    case = collection.open("case001")
    strongest = patches.strongest(case.subject(ect), Target(0), 3, 1)
    assert list(strongest.values()) == sorted(strongest.values(), reverse=True)
    matches, searched = patches.similar(case, ect, (12, 9), 5)
    assert searched == 29 and len({match.row.lesion for match in matches} - {"L1"}) == 5
    assert (matches[0].row.id, matches[0].similarity) == ("lookalike", pytest.approx(1, abs=1e-4))
    assert (matches[0].crop == patches.crop(case.photo, (12, 9), ect.card.preprocessing)).all()
    (folder / "lookalike.png").unlink()
    assert len(patches.similar(case, ect, (12, 9), 5)[0]) == 5


@pytest.mark.parametrize("aspect", [0.5, 1, 4 / 3, 2])
def test_a_round_brush_stays_round_on_the_photograph(aspect):
    mask = regions.rasterise(["b200.300.600"], aspect)
    rows, columns = np.nonzero(mask)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((67.5, 135), abs=0.7)
    assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == pytest.approx((45, 45 * aspect), abs=1.5)
    with pytest.raises(InputError):
        regions.rasterise(["b200.300"], aspect)


def test_agreement_with_a_region():
    region = regions.rasterise(["p.0.0.499.0.499.999.0.999"], 1)
    perfect = regions.agreement(Heatmap(region.astype("f4"), (0, 1)), region)
    assert (perfect.inside, perfect.auc, perfect.peak_inside) == (pytest.approx(1), 1, True)
    flat = regions.agreement(Heatmap(np.ones((225, 225), "f4"), (0, 1)), region)
    assert flat.inside == pytest.approx(flat.area) and flat.auc == 0.5
    with pytest.raises(InputError, match="shape"):
        regions.read_region(encode(np.zeros((100, 300), np.uint8)), "m.png", 4 / 3)


def test_simultaneous_reviewers_lose_nothing(tmp_path):
    def review(name):
        notes = Notes(tmp_path / "notes.sqlite")
        for image in range(10):
            notes.save(note(name, str(image), text="draft"))
            notes.save(note(name, str(image), text="'); DROP TABLE notes; --", tags=("ink",)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(review, "ABCD"))
    kept = Notes(tmp_path / "notes.sqlite").latest()
    assert len(kept) == 40 and {(n.text[-2:], n.tags) for n in kept} == {("--", ("ink",))}


def test_summaries():
    notes, answers = (
        Notes(),
        np.random.default_rng(0).choice(["agree", "disagree", "unsure"], (2, 20)),
    )
    for reviewer, verdicts in zip(("Ann", "Bo"), answers, strict=True):
        for image, verdict in enumerate(verdicts):
            notes.save(note(reviewer, str(image), verdict=str(verdict)))
    for label in ("MEL", "NV"):
        notes.save_blind_diagnosis("Cy", "0", "case-0", label)
    table = summary.notes_table(notes)
    assert table["blind_diagnosis"][table["reviewer"] == "Cy"].tolist() == ["MEL"]
    assert (
        summary.tally(table, ["reviewer"])["Agree"].tolist() == (answers == "agree").sum(1).tolist()
    )
    (kappa,) = summary.between_reviewers(table)["Cohen's kappa"]
    assert kappa == pytest.approx(cohen_kappa_score(*answers))
    with pytest.raises(InputError, match="name"):
        notes.save(note("  ", "0", text="unsigned"))


def test_exported_text_stays_text():
    table = pd.DataFrame({"text": ["=1+1", " @cmd", "a,\n_&"], "value": [-1.5, 0, 1]})
    assert to_csv(table).decode().split("\r\n")[1:4] == ["'=1+1,-1.5", "' @cmd,0.0", '"a,\n_&",1.0']
    assert rb"\_\&" in to_latex(table)


def test_uploads_reach_the_disk_only_when_saved(photo, ect, home, tmp_path):
    uploads = Uploads()
    first = uploads.add("../scan.jpg", encode(photo, "JPEG", comment=b"Secret"))
    assert uploads.add("../scan.jpg", encode(photo[::-1].copy())) != first
    case = uploads.collection.open(first)
    assert case.subject(ect).probabilities.sum() == pytest.approx(1)
    uploads.collection.notes.save(note("Ann", case.row.digest, text="mine"))
    assert not home.exists()

    workspace = Workspace()
    for _ in range(2):
        uploads.save(workspace.saved_uploads, workspace.notes)
    saved = workspace.dataset(workspace.saved_uploads)
    assert len(saved.cases) == 2 and case.row.digest in set(saved.cases["digest"])
    assert not any(b"Secret" in saved.content(row) for row in saved.cases.itertuples())
    assert [kept.text for kept in workspace.notes.latest(case.row.digest)] == ["mine"]


def test_a_note_on_replaced_weights_is_kept_and_marked(ect):
    notes = Notes()
    for key in ("key of an earlier release", ect.key):
        notes.save(Note("Ann", "image", "case", "ect-bofm", "evidence", key, verdict="agree"))
    old, new = (readouts.notes([note], {"ect-bofm": ect}) for note in notes.latest())
    assert "earlier weights" in old and "earlier weights" not in new


def test_a_model_that_crops_the_centre_is_listed_and_measured(collection, monkeypatch):
    wrapped = engine.wrap(small_cnn(), ["MEL", "NV", "BCC"], name="mine", size=56, resize=64)
    monkeypatch.setitem(LIVE, "mine", wrapped.stored)
    assert Workspace().models()["mine"] is Workspace().model("mine") is wrapped.stored
    collection.predict(wrapped, collection.cases.index[:1])
    cases = collection.scored(wrapped).cases[:1]
    row = next(cases.itertuples())
    heatmap = wrapped.explain(collection.dataset.photo(row), "cam")
    inside = regions.agreement(heatmap, collection.dataset.lesion_mask(row)).inside
    share = regions.outside_shares(collection, wrapped, cases, silent)[0]
    assert share == pytest.approx(1 - inside, abs=1e-3)
