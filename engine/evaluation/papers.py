"""The two papers' tables. These figures are as published; nothing here was measured by us."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

_BY_IMAGE = (
    " The split is by image, so photographs of one lesion can be on both sides; such figures run"
    " higher than, and cannot be compared with, ours on the official test set."
)
_OFFICIAL = "Swin-B and peers, 100 epochs on a GPU, scored on the official ISIC 2018 test set."


@dataclass(frozen=True)
class PublishedTable:
    paper: str
    number: int
    title: str
    protocol: str

    def read(self) -> pd.DataFrame:
        name = f"{self.paper.lower()}-{self.number}.csv"
        return pd.read_csv(Path(__file__).with_name("published") / name, dtype="str")


TABLES = (
    PublishedTable("ECT-BoFM", 5, "Ablation", "ISIC 2018 training images, 1:1:1." + _BY_IMAGE),
    PublishedTable("ECT-BoFM", 1, "Comparison, 1:1:1", "ISIC 2018 training images." + _BY_IMAGE),
    PublishedTable("ECT-BoFM", 3, "Comparison, 3:1:1", "ISIC 2018 training images." + _BY_IMAGE),
    PublishedTable(
        "ECT-BoFM", 2, "Comparison, validation set", "Scored on ISIC 2018's 193 validation images."
    ),
    PublishedTable("ECT-BoFM", 4, "Comparison, ISIC 2019", "Eight classes, 3:1:1." + _BY_IMAGE),
    PublishedTable("MaLafFormer", 3, "Ablation", _OFFICIAL + " Mean and spread of three seeds."),
    PublishedTable("MaLafFormer", 4, "Ablation by class", _OFFICIAL + " One seed."),
    PublishedTable("MaLafFormer", 5, "Comparison", _OFFICIAL),
    PublishedTable("MaLafFormer", 6, "Comparison by class", _OFFICIAL),
)
