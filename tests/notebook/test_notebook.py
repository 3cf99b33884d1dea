import io
import json
import pickle
import shutil
import sys
import tempfile
from dataclasses import replace

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from PIL import Image

import engine
from engine.data import colour, images
from engine.drawing import words
from engine.model import read_photo
from tests.support import ROOT, small_cnn

CHART = "application/vnd.plotly.v1+json"


def drawn(result):
    return json.dumps(result.outputs(), ensure_ascii=False).replace("&#39;", "'")


def test_the_example_runs_and_its_results_display_themselves(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    cells = json.loads((ROOT / "examples" / "tour.ipynb").read_text())["cells"]
    shell, kinds = InteractiveShell.instance(), []
    try:
        for cell in (cell for cell in cells if cell["cell_type"] == "code"):
            assert cell["outputs"] == []
            with capture_output() as captured:
                shell.run_cell("".join(cell["source"])).raise_error()
            assert "Traceback" not in captured.stdout + captured.stderr
            kinds.append([set(output.data) - {"text/plain"} for output in captured.outputs])
    finally:
        InteractiveShell.clear_instance()
    assert shell.user_ns["cases"]["predicted"].count() == 6
    html, chart = {"text/html"}, {CHART}
    assert kinds == [[html], [html], [chart], [], [html, chart, chart, chart]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_pil_image_is_read_as_its_file_is(kind, photo):
    image, exif, file = Image.fromarray(photo), Image.Exif(), io.BytesIO()
    exif[0x0112] = 6  # lying on its side
    if kind != "JPEG":
        image.putalpha(Image.fromarray(np.tri(*photo.shape[:2], dtype=np.uint8) * np.uint8(255)))
    image.save(file, kind, exif=exif, icc_profile=colour.profile_for(12))
    opened, expected = Image.open(file), images.decode(file.getvalue(), "file")
    assert expected.shape[:2] == photo.shape[1::-1]
    for _ in range(2):  # the caller's image is not changed by the first reading
        np.testing.assert_array_equal(read_photo(opened), expected)


def test_lists_of_any_images_give_lists(ect, photo, tmp_path):
    Image.fromarray(photo).save(tmp_path / "a.png")
    given = [photo, Image.fromarray(photo), tmp_path / "a.png", photo[::-1]]
    answers, alone = ect.predict(given), ect.predict(photo)
    same = [a.probabilities == pytest.approx(alone.probabilities, abs=1e-5) for a in answers]
    assert same == [True, True, True, False] and len(answers.outputs()) == 4
    first, second = ect.explain(given[:2], "evidence", "MEL", coarse=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).values, second.values)
    for bad, cause in ((Image.fromarray(photo).convert("L"), "greyscale"), ([3], "not int")):
        with pytest.raises(engine.InputError, match=cause):
            ect.predict(bad)


def test_what_is_displayed_names_its_model_and_class_and_carries_its_flag(ect, photo):
    noise = np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8)
    subject, why = ect.subject(noise), ect.explain(noise, "evidence", "MEL", "NV", coarse=True)
    curve = engine.masking_curve(subject, subject, "evidence", engine.Protocol(patches=1))
    for result in (ect.predict(noise), why, curve):
        assert "ECT-BoFM" in drawn(result) and "Out of scope: it " in drawn(result)
    assert "for Melanoma rather than Melanocytic nevus" in drawn(why) and "logits" in drawn(why)
    unfamiliar = replace(ect.predict(photo), out_of_scope="", unfamiliar=True)
    assert words.UNFAMILIAR in drawn(unfamiliar) and "Out of scope" not in drawn(unfamiliar)


def test_a_class_name_stays_text(photo):
    model = engine.wrap(small_cnn(2), ["</script><img src=x>", "other"], name="mine", size=64)
    for result in (model.predict(photo), model.explain(photo, "cam", model.card.classes[0])):
        assert "src=x" in drawn(result) and "<img" not in drawn(result)


def test_a_dataset_is_one_table(dataset, ect, tmp_path):
    folder = tmp_path / "few"
    folder.mkdir()
    for name in ("case000.jpg", "case001.jpg", "labels.csv"):
        shutil.copy(dataset / name, folder)
    (folder / "case002.jpg").write_bytes((dataset / "case002.jpg").read_bytes()[:2000])
    cases = engine.read_cases(folder, ect)
    case, answer = cases.loc["case001"], ect.predict(cases["path"]["case001"])
    assert (case.label, case.age, case.sex, case.exposure) == ("MEL", 31, "female", "unseen")
    assert case.predicted == answer.predicted
    assert case.p_MEL == pytest.approx(answer.probabilities["MEL"], abs=1e-5)
    assert np.stack(cases["embedding"].dropna()).shape == (2, 64)
    assert "damaged" in cases["unreadable"]["case002"] and cases["predicted"].isna().sum() == 1
    assert "predicted" not in engine.read_cases(folder)
