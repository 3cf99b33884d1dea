import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from engine import InputError
from engine.review import Lineup, readouts, regions, summary
from engine.review.collection import Collection
from engine.review.drafts import Drafts
from engine.store.notes import Note, Notes
from engine.store.workspace import Workspace

RELEASED = Path(__file__).with_name("released") / "notes-0.2.2.sqlite"
MELANOMA = Note("Ben", "f0", "case-a", "ect-bofm", "evidence", "key", text="rim", target="MEL")


def test_notes_written_by_0_2_2_open_whole(tmp_path, ect):
    path = Path(shutil.copy(RELEASED, tmp_path))
    with ThreadPoolExecutor(4) as pool:  # as when a server and a command start together
        notes, *_ = pool.map(Notes, [path] * 4)
    full, lower_case, empty = notes.latest()
    assert (full.reviewer, full.verdict, full.plausibility) == ("Ben", "disagree", "implausible")
    assert (full.tags, full.text, full.target) == (("hair", "ink"), "Süß, =1+1", "")
    assert regions.decode_region(full.region).mean() == pytest.approx(0.5, abs=0.01)
    assert (lower_case.text, empty.reviewer) == ("typed in lower case", "Ann")
    assert notes.blind_diagnosis("BEN", "f0") == "MEL"
    assert notes.lists() == {"Friday": {"f1": "case-b", "f0": "case-a"}}
    assert "(earlier weights), class not recorded" in readouts.notes([full], {"ect-bofm": ect})
    assert summary.notes_table(notes)["reviewer"].nunique() == 2

    notes.save(replace(full, target="MEL"))
    notes.withdraw("Ann", empty.topic)
    assert [note.target for note in Notes(path).latest()] == ["", "", "MEL"]


def test_each_class_and_contrast_has_its_own_note():
    notes = Notes()
    for target, versus in (("MEL", ""), ("NV", ""), ("MEL", "NV")):
        notes.save(replace(MELANOMA, target=target, versus=versus, plausibility="plausible"))
    notes.save(replace(MELANOMA, reviewer=" BEN ", text="again"))
    kept = [(note.reviewer, note.target, note.versus, note.text) for note in notes.latest()]
    assert kept == [
        ("Ben", "NV", "", "rim"),
        ("Ben", "MEL", "NV", "rim"),
        ("Ben", "MEL", "", "again"),
    ]
    notes.save(replace(MELANOMA, reviewer="Ann", target="BCC", plausibility="plausible"))
    assert summary.between_reviewers(summary.notes_table(notes)).empty
    with pytest.raises(InputError, match="empty"):
        notes.save(replace(MELANOMA, text=" \n"))


def test_a_second_spelling_gets_no_second_blind_diagnosis():
    notes = Notes()
    notes.save_blind_diagnosis("Ben", "f0", "case-a", "MEL")
    notes.save_blind_diagnosis("ben", "f0", "case-a", "NV")
    assert notes.blind_diagnoses()["diagnosis"].tolist() == ["MEL"]


def test_a_draft_changes_only_what_was_edited():
    drafts, topic = Drafts(Notes()), MELANOMA.topic
    drafts.notes.save(replace(MELANOMA, region=b"drawn"))
    drafts.edit(topic, text="edited")
    assert drafts.note("Ann", topic).text == "edited" and not drafts.note("Ann", topic).region
    with pytest.raises(InputError, match="name"):
        drafts.save("", topic, "case-a")
    drafts.save("ben", topic, "case-a")
    (saved,) = drafts.notes.latest()
    assert (saved.text, saved.region, drafts.is_unsaved("Ben", topic)) == (
        "edited",
        b"drawn",
        False,
    )
    drafts.withdraw("Ben", topic)
    assert drafts.notes.latest() == [] and drafts.note("Ben", topic).answers == saved.answers


def test_a_note_is_presented_with_the_map_that_it_is_about(dataset, ect):
    workspace = Workspace()
    collection = Collection("clinic", workspace.dataset(dataset), workspace.results, Notes())
    case = collection.open("case001")
    note = replace(MELANOMA, image=case.row.digest, model_key=ect.key, versus="DF")
    collection.notes.save(note)
    collection.notes.save(replace(note, model_key="earlier", method="cti"))
    views = Lineup({ect.name: ect}, ect).brief_views(case)
    assert [view.topic for view in views[1:]] == [note.topic]
