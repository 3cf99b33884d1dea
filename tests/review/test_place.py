import pytest

from dashboard.place import Place
from engine import InputError
from engine.data.images import encode
from engine.review import Sketch
from engine.review.library import PHANTOMS, SHARED, Library
from engine.review.uploads import Uploads


def test_a_page_and_a_case_are_found_as_they_were_left():
    place = Place("browse", {"page": "2", "map": "1", "sex": "male"})
    place.turn_to("masking")
    place.change({"case": "a", "mask": "w1.1", "mode": "paint"})
    place.change({"case": "b"})
    assert place.settings == {"sex": "male", "case": "b", "mode": "paint"}
    place.settings_of("", "a")["mask"] += "_w2.2"  # a stroke that arrives late
    place.turn_to("browse")
    place.change({"case": "a"})
    assert place.settings == {
        "page": "2",
        "map": "1",
        "sex": "male",
        "case": "a",
        "mask": "w1.1_w2.2",
    }
    place.change({"source": "other"})
    assert "mask" not in place.settings


def test_a_link_may_leave_its_case_to_be_filled_in():
    place = Place("masking", {"mask": "w1.1"})
    place.change({"case": "a"})
    assert place.settings == {"mask": "w1.1", "case": "a"}
    place.forget(keep=())
    place.change({"case": "a"})
    assert place.settings == {"case": "a"}


def test_replacing_a_drawing_can_be_undone():
    replaced = Sketch("w1.1_b80.5.5").replaced_by([(2, 2), (3, 3)])
    assert replaced.shapes == ["w2.2", "w3.3"]
    assert replaced.undone().shapes == ["w1.1", "b80.5.5"]
    with pytest.raises(InputError, match="no room"):
        Sketch("w1.1_" * 6000).with_step("w2.2")


def test_a_restart_finds_opened_datasets_but_never_serves_them_to_others(dataset, photo):
    uploads, first = Uploads(), Library(True, None)
    uploads.add("private.png", encode(photo))
    assert first.default_source() == PHANTOMS
    source, saved = first.open(dataset), first.keep(uploads)
    restarted = Library(True, None)
    assert restarted.default_source() == source
    assert [len(restarted.collection(name).cases) for name in (source, saved)] == [30, 1]

    served = Library(False, None)
    for private in (source, saved):
        with pytest.raises(InputError, match="not open here"):
            served.collection(private)
    assert served.keep(uploads) == SHARED and list(served.sources()) == [SHARED]
