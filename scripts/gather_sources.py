"""Lay out the five sources of the shipped models as datasets of the seven classes.

    python scripts/gather_sources.py DOWNLOADS OUT

DOWNLOADS holds the folders that docs/models.md lists. OUT gets links to their images, and a sheet
for each that says which to use, under which class and with which lesion.
"""

import sys
from pathlib import Path

import pandas as pd

from engine.data.labels import ISIC_2018, class_for, parse_label

# The Archive's words that the ISIC 2018 classes cover, beyond those that LesionLens reads itself.
ALSO = {"Melanoma metastasis": "MEL", "Benign soft tissue proliferations - Vascular": "VASC"}
KEPT = ["isic_id", "label", "lesion_id", "patient_id", "attribution", "image_type"]


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype="str").fillna("")


def seven_classes(diagnoses: pd.Series) -> pd.Series:
    """Empty where the diagnosis is none of them, such as an invasive SCC or a plain "benign"."""
    return diagnoses.map(lambda text: ALSO.get(text) or class_for(parse_label(text), ISIC_2018))


def write(folder: Path, images: list[Path], sheet: pd.DataFrame) -> None:
    folder.mkdir(parents=True)
    for path in images:
        (folder / path.name).symlink_to(path.resolve())
    sheet.filter(KEPT).to_csv(folder / "labels.csv", index=False)


def gather(downloads: Path, out: Path) -> None:
    out.mkdir(parents=True)
    (out / "isic2018").symlink_to((downloads / "isic2018").resolve())

    ham = read(downloads / "isic2018" / "HAM10000_metadata.csv").set_index("image_id")
    sheet = ham.assign(isic_id=ham.index, label=seven_classes(ham["dx"]))
    write(out / "ham10000", sorted((downloads / "ham10000").glob("*.jpg")), sheet)

    task2 = downloads / "isic2018-task2"
    sheet = read(task2 / "metadata.csv")
    sheet["label"] = seven_classes(sheet["diagnosis"])
    write(out / "isic2018-task2", sorted(task2.glob("*_Input.zip")), sheet)

    sheet = read(downloads / "acral" / "metadata.csv")
    finest = sheet["diagnosis_3"].where(sheet["diagnosis_3"] != "", sheet["diagnosis_2"])
    sheet["label"] = seven_classes(finest).where(sheet["image_type"] == "dermoscopic")
    # The download holds a few of MILK10k's images, which may repeat an ISIC 2018 test lesion.
    sheet.loc[sheet["attribution"] == "MILK study team", "label"] = ""
    write(out / "acral", [downloads / "acral" / "images.zip"], sheet)

    milk = downloads / "milk10k"
    sheet = read(milk / "metadata.csv")
    sheet["label"] = seven_classes(sheet["diagnosis_3"])
    repeats = read(downloads / "milk10k-in-isic2018.csv")
    of_test = repeats["milk10k"][repeats["part"] == "test"]
    repeats = repeats.assign(lesion=repeats["isic2018"].map(ham["lesion_id"])).dropna()
    lesions = repeats.groupby("milk10k")["lesion"]
    # An image that matches two lesions could lie on both sides of the split.
    doubtful = lesions.nunique().loc[lambda count: count > 1].index
    own_lesions = sheet["lesion_id"]
    sheet["lesion_id"] = sheet["isic_id"].map(lesions.first()).fillna(own_lesions)
    sheet = sheet[~own_lesions.isin(own_lesions[sheet["isic_id"].isin([*of_test, *doubtful])])]
    sheet = sheet.dropna()
    dermoscopic = sheet["image_type"] == "dermoscopic"
    # The clinical photographs teach the guard what to refuse.
    for name, rows in (("milk10k", sheet[dermoscopic]), ("milk10k-clinical", sheet[~dermoscopic])):
        write(out / name, [milk / f"{image}.jpg" for image in rows["isic_id"]], rows)


if __name__ == "__main__":
    gather(*map(Path, sys.argv[1:]))
