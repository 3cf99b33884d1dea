import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from engine import InputError, check_dataset
from engine.data import images, labels, matching, overlays, sheets, sources
from engine.data.catalog import read_dataset
from engine.jobs.inputs import find_images
from engine.store.workspace import Workspace
from tests.support import ROOT, write_noise

EXPECTED = {"a": "MEL", "b": "NV", "é": "BCC"}


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(EXPECTED):
        write_noise(tmp_path / "data" / f"{name}.png", seed)
    return tmp_path / "data"


def found(path, column="label"):
    return read_dataset(path).cases.set_index("id")[column].to_dict()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "image,diagnosis\na,MEL\nb,NV\né,BCC\n",
        "Image ID;Label;Age\r\na.png;melanoma;4,5\r\nB.PNG; Nevus ;\r\n"
        "é.jpg;Basal Cell Carcinoma;7\r\n",
        "Clinic export, 2026\n\nfilename,dx\n\na,mel\n,\nb,nv\né,bcc\n,,\n",
        "sep=;\nimage;MEL;NV;BCC\na;1,0;0,0;0,0\nb;0,0;1,0;0,0\né;0;0;1\n",
        "image\tMEL\tNV\tBCC\na\tTRUE\tFALSE\t\nb\t\t1\t\né\t\t\t1.0\n",
        '"id","file","class"\n1,"C:\\scans\\a.png","MEL"\n2,"./b.png","NV"\n3,"é.png","BCC"',
    ],
)
def test_sheets_as_people_save_them(folder, text, encoding):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    assert found(folder) == EXPECTED


def test_a_workbook_with_a_title_and_a_stray_far_cell(folder):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Cases")
    for row in (
        ["Study"],
        [],
        ["Image", "Diagnosis", "Age"],
        *([k, v, 45] for k, v in EXPECTED.items()),
    ):
        sheet.append(row)
    sheet["XFD5000"].number_format = "0"
    book.save(folder / "labels.xlsx")
    assert found(folder) == EXPECTED and set(found(folder, "age").values()) == {"45"}


def test_ids_that_lost_their_zeros_in_excel(folder):
    for seed, name in enumerate(("007", "08", "8")):
        write_noise(folder / f"{name}.png", 5 + seed)
    (folder / "l.csv").write_text("image,dx\n7,MEL\n8,NV\n")
    assert [found(folder)[name] for name in ("007", "08", "8")] == ["MEL", "", "NV"]


def test_decimal_commas_in_ages(folder):
    (folder / "l.csv").write_text("image;age;sex\na;45,0;F\nb;2,5;unknown\n")
    assert found(folder, "age") == {"a": "45", "b": "2.5", "é": ""}
    assert found(folder, "sex") == {"a": "female", "b": "", "é": ""}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,dx\na,MEL\nb,NV\na.png,NV\n", "a is MEL in l.csv row 2, NV in l.csv row 4"),
        ("image,MEL,NV\na,1,1\n", "a is MEL in l.csv row 2, NV in l.csv row 2"),
        ("image,MEL,NV\na,#REF!,0\n", "row 2 has neither 0 nor 1 under MEL"),
        ("image,dx\na,melanoma, invasive\n", "l.csv row 2 has more cells"),
        ('image,dx\na,"MEL\nb,NV\n', "l.csv is damaged"),
    ],
)
def test_ambiguous_sheets_name_the_rows(folder, text, message):
    (folder / "l.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_dataset(folder)


def test_predictions_and_other_tables_are_not_labels(folder):
    (folder / "predictions.csv").write_text("image,MEL,NV\na,1,0\nb,0.3,0.7\n")
    (folder / "pixels.csv").write_text("pixel0,pixel1,label\n1,2,3\n")
    dataset = read_dataset(folder)
    assert set(dataset.cases["label"]) == {""} and len(dataset.findings.ignored_sheets) == 2


def test_an_unknown_diagnosis_is_kept_and_never_mapped(folder):
    (folder / "l.csv").write_text("image,dx\na,Melanoma metastasis\nb,SCC\né,actinic keratosis\n")
    given = found(folder)
    assert given == {"a": "melanoma metastasis", "b": "SCC", "é": "AK"}
    assert [labels.class_for(x, labels.ISIC_2018) for x in given.values()] == [None, None, "AKIEC"]
    assert labels.class_for("AKIEC", labels.ISIC_2019) is None


def test_class_folders_and_equal_names(tmp_path):
    paths = ["train/Melanoma/1.png", "train/nv/1.png", "test/nv/deep/2.png", "train/scar/3.png"]
    for seed, path in enumerate(paths):
        write_noise(tmp_path / "d" / path, seed)
    expected = {"train/Melanoma/1": "MEL", "train/nv/1": "NV", "2": "NV", "3": "scar"}
    assert found(tmp_path / "d") == expected
    assert found(tmp_path / "d", "split")["2"] == "test"
    (tmp_path / "d" / "l.csv").write_text("image,age\n1,50\n")
    with pytest.raises(InputError, match="row 2 could mean"):
        read_dataset(tmp_path / "d")
    (tmp_path / "d" / "l.csv").write_text("image,age\nnv/1.png,50\n")
    assert {k for k, age in found(tmp_path / "d", "age").items() if age} == {"train/nv/1"}


def test_a_row_never_labels_a_namesake_in_another_folder(tmp_path):
    write_noise(tmp_path / "d" / "monday" / "1.png")
    (tmp_path / "d" / "l.csv").write_text("path,dx\nmonday/1.png,NV\nfriday/1.png,MEL\n")
    dataset = read_dataset(tmp_path / "d")
    assert dataset.cases["label"].tolist() == ["NV"] and dataset.findings.missing == [
        "friday/1.png"
    ]


def test_zipped_challenge_files_and_their_unpacked_copies(tmp_path):
    name = "ISIC2018_Task3_Validation_Input"
    for seed in range(2):
        write_noise(tmp_path / "d" / name / f"ISIC_000000{seed}.jpg", seed)
    (tmp_path / "d" / name / "LICENSE.txt").write_text("CC BY-NC")
    shutil.make_archive(tmp_path / "d" / name, "zip", tmp_path / "d", name)
    with zipfile.ZipFile(tmp_path / "d" / "truth.zip", "w") as archive:
        archive.writestr(
            "t/truth.csv", "image,MEL,NV\nISIC_0000000,1.0,0.0\nISIC_0000001,0.0,1.0\n"
        )
        archive.writestr("__MACOSX/t/._truth.csv", b"\0\5")
    both = check_dataset(tmp_path / "d")
    shutil.rmtree(tmp_path / "d" / name)
    zipped = check_dataset(tmp_path / "d")
    for report in (both, zipped):
        assert report["classes"] == {"MEL": 1, "NV": 1} and report["splits"] == {"validation": 2}
        assert not report["ignored_sheets"]
    assert len(both["copies_left_out"]) == 2


def test_kaggle_with_its_second_copy(tmp_path):
    for part in ("HAM10000_images_part_1", "ham10000_images_part_1"):
        write_noise(tmp_path / "d" / part / "ISIC_0027419.jpg")
    text = "lesion_id,image_id,dx,dx_type\nHAM_0000001,ISIC_0027419,bkl,histo\n"
    (tmp_path / "d" / "HAM10000_metadata.csv").write_text(text)
    assert found(tmp_path / "d") == {"ISIC_0027419": "BKL"}


def test_check_reports_what_is_wrong(folder):
    (folder / "broken.jpg").write_bytes(b"not an image")
    (folder / "partial.zip").write_bytes(b"PK\3\4")
    (folder / "gone.png").symlink_to(folder / "nowhere")
    (folder / "loop").symlink_to(folder)
    shutil.copy(folder / "a.png", folder / "twin.png")
    rows = "a,MEL,L1,train\nb,NV,L1,test\ntwin,MEL,,test\nlost,NV,,test\n"
    (folder / "l.csv").write_text(f"image,dx,lesion_id,split\n{rows}")
    report = check_dataset(folder)
    assert (report["images"], report["classes"], report["unlabelled"]) == (
        4,
        {"MEL": 2, "NV": 1},
        1,
    )
    assert report["missing"] == ["lost"] and report["duplicates"] == [["a", "twin"]]
    assert sorted(m.split()[0] for m in report["unreadable"]) == [
        "broken.jpg",
        "gone.png",
        "partial.zip",
    ]
    shared = report["shared_between_splits"]
    assert (shared["images"], shared["lesions"]) == ([["a", "twin"]], [["a", "b"]])
    assert check_dataset(folder) == report


def test_utf_8_is_whole_wherever_a_character_falls(folder):
    for padding in range(3):
        filler = "z" * padding + "黑色素瘤" * 6000
        (folder / "l.csv").write_text(f"image,dx,remark\na,MEL,{filler}\nb,NV,\né,BCC,\n", "utf-8")
        assert found(folder) == EXPECTED and not read_dataset(folder).findings.notices()


def test_utf_8_is_never_taken_for_a_code_page(folder):
    (folder / "l.csv").write_text("image,dx\na,xc№x\n", "utf-8")
    assert found(folder)["a"] == "xc№x"


@pytest.mark.parametrize(
    ("label", "encoding"), [("znamię", "cp1250"), ("ťuk", "cp1250"), ("невус", "cp1251")]
)
def test_another_code_page_is_never_misread_in_silence(folder, label, encoding):
    (folder / "l.csv").write_text(f"image,dx\na,{label}\n", encoding)
    for _ in range(2):  # the second time from the index
        (notice,) = Workspace().dataset(folder).findings.notices()
        assert "l.csv is not UTF-8" in notice and "save it as CSV UTF-8" in notice


def test_numbers_that_went_through_pandas_are_the_same_ids(folder):
    write_noise(folder / "12.png", 7)
    (folder / "l.csv").write_text("image,patient,lesion\na,101.0,5.0\nb,101,5\n12.0,101.10,5.1\n")
    assert found(folder, "patient") == {"a": "101", "b": "101", "12": "101.10", "é": ""}
    assert found(folder, "lesion") == {"a": "5", "b": "5", "12": "5.1", "é": ""}


def test_unrelated_tables_stop_nothing(folder):
    (folder / "l.csv").write_text("image,dx\na,MEL\nb,NV\né,BCC\n", "utf-8")
    (folder / "locked.xlsx").write_bytes(b"\xd0\xcf\x11\xe0 as a password leaves it")
    with zipfile.ZipFile(folder / "odd.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    book = openpyxl.Workbook()
    for row in (["Name", "Category"], ["Gloves", "Supplies", "order more"]):
        book.active.append(row)
    book.save(folder / "budget.xlsx")
    assert found(folder) == EXPECTED
    ignored = read_dataset(folder).findings.ignored_sheets
    assert [cause.split()[0] for cause in ignored] == ["budget.xlsx", "locked.xlsx", "odd.xlsx"]


@pytest.mark.parametrize(
    "links",
    [
        {"Interesting": "MEL"},
        {"BCC": "MEL", "A": "scar", "MEL/up": "..", "MEL/out": "../.."},
        {"DF": "../elsewhere", "A": "DF"},
        {"DF": "NV/../.hidden"},
        {"DF": "A batch"},
    ],
)
def test_a_link_never_takes_a_diagnosis_away(tmp_path, links):
    expected = {"1": "MEL", "2": "NV", "3": "scar"}
    for name, label in expected.items():
        write_noise(tmp_path / "d" / label / f"{name}.png", int(name))
    if "DF" in links:
        write_noise(tmp_path / "d" / links["DF"] / "4.png", 4)
        expected["4"] = "DF"
    for name, target in links.items():
        (tmp_path / "d" / name).symlink_to(target)
    assert found(tmp_path / "d") == expected


def test_overlays_and_attribute_masks_are_not_cases(folder, photo):
    write_noise(folder / "a_attribute_pigment_network.png")
    (folder / "renamed.png").write_bytes(overlays.encode(photo))
    for path in (ROOT / "tests/jobs/written_by_0_2_2").glob("case000.*"):
        shutil.copy(path, folder)
    (folder / "a.png").write_bytes(images.encode(photo, compress_level=1))
    np.savez(folder / "a.npz", features=[1])
    zipped = Path(shutil.make_archive(folder, "zip", folder))
    for place in (folder, zipped):
        assert found(place).keys() == find_images(place, {}).keys() == EXPECTED.keys()


@pytest.mark.parametrize("member", ["./MEL/a.png", "MEL\\a.png", "/MEL/a.png"])
def test_zips_as_other_programs_write_them(folder, tmp_path, member):
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr(member, (folder / "a.png").read_bytes())
        archive.writestr("./.DS_Store", "")
    assert check_dataset(tmp_path / "d.zip")["classes"] == {"MEL": 1}


def test_a_pipe_is_named_and_never_opened(folder):
    for name in ("z.jpg", "z.zip", "z.csv"):
        os.mkfifo(folder / name)
    dataset = read_dataset(folder)
    assert len(dataset.cases) == 3 and len(dataset.findings.notices()) == 3


@pytest.mark.parametrize(
    "row", [("p{}/derm.jpg", "l.csv"), ("C:/all/p{}/derm", "l.csv"), ("derm", "p{}/l.csv")]
)
def test_namesakes_do_not_multiply_the_work(monkeypatch, row):
    calls, stem = [], matching.stem
    monkeypatch.setattr(matching, "stem", lambda path: (calls.append(path), stem(path))[1])
    finder = matching.ImageFinder([f"p{n}/derm.jpg" for n in range(500)])
    assert all(finder.find(*(part.format(n) for part in row)) == [n] for n in range(500))
    assert len(calls) < 20 * 500


def test_limits(folder, monkeypatch):
    monkeypatch.setattr(sources, "ALWAYS_UNPACKED", 1000)
    with zipfile.ZipFile(folder / "swollen.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.png", bytes(1_000_000))
    with (folder / "huge.jpg").open("wb") as sparse:
        sparse.truncate(300_000_000)
    swollen, huge = read_dataset(folder).findings.unreadable
    assert "would unpack" in swollen and "the limit is 200 MB" in huge
    monkeypatch.setattr(sheets, "MAX_ROWS", 3)
    (folder / "l.csv").write_text("image,dx\n" + "a,MEL\n" * 4)
    with pytest.raises(InputError, match="more than 3 rows"):
        read_dataset(folder)


def test_the_index_follows_a_change_that_keeps_size_and_date(folder):
    sheet = folder / "l.csv"
    sheet.write_text("image,dx\na,MEL\n")
    first, before = Workspace().dataset(folder), sheet.stat()
    assert Workspace().dataset(folder).cases.equals(first.cases)
    sheet.write_text("image,dx\na,BCC\n")
    os.utime(sheet, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Workspace().dataset(folder).cases["label"][0] == "BCC"


def test_real_downloads(real, tmp_path):
    isic2018 = read_dataset(real / "isic2018")
    assert isic2018.cases["split"].value_counts().to_dict() == {"train": 10015, "test": 1510}
    assert isic2018.findings.missing == ["ISIC_0034524", "ISIC_0035068"]
    assert isic2018.lesion_mask(isic2018.cases.iloc[0]).shape == (450, 600)
    assert set(found(real / "isic2019").values()) <= set(labels.ISIC_2019)
    assert found(real / "archive")["ISIC_0016351"] == "NV"
    shutil.copy(real / "archive-newer-columns.csv", tmp_path / "metadata.csv")
    write_noise(tmp_path / "ISIC_0074645.jpg")
    assert found(tmp_path) == {"ISIC_0074645": "MEL"}
