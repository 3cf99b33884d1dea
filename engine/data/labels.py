"""Diagnoses: their codes, their clinical names, and how ISIC 2018 and 2019 relate."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

ISIC_2018 = ("MEL", "NV", "BCC", "AKIEC", "BKL", "DF", "VASC")
ISIC_2019 = ("MEL", "NV", "BCC", "AK", "BKL", "DF", "VASC", "SCC")
MALIGNANT = frozenset({"MEL", "BCC", "AKIEC", "AK", "SCC"})

NAMES = {
    "MEL": "Melanoma",
    "NV": "Melanocytic nevus",
    "BCC": "Basal cell carcinoma",
    "AKIEC": "Actinic keratosis / Bowen's",
    "BKL": "Benign keratosis",
    "DF": "Dermatofibroma",
    "VASC": "Vascular lesion",
    "AK": "Actinic keratosis",
    "SCC": "Squamous cell carcinoma",
    "UNK": "None of the others",
}

# Only names that the ISIC challenges define as part of a class, and their spellings.
_SYNONYMS = {
    "MEL": "malignant melanoma|melanoma invasive|invasive melanoma|melanoma in situ|melanoma nos",
    "NV": "nevus|nevi|naevus|naevi|melanocytic nevi|melanocytic naevus|melanocytic naevi",
    "AKIEC": "bowen's disease|intraepithelial carcinoma|squamous cell carcinoma in situ"
    "|actinic keratosis / bowen's disease|actinic keratoses and intraepithelial carcinoma"
    "|actinic keratosis / intraepithelial carcinoma",
    "BKL": "benign keratosis-like lesion|benign keratosis-like lesions|pigmented benign keratosis"
    "|seborrheic keratosis|seborrhoeic keratosis|solar lentigo|lichen planus-like keratosis"
    "|lichenoid keratosis",
    "VASC": "vascular lesions|vascular|angioma|hemangioma|angiokeratoma|pyogenic granuloma",
    "AK": "actinic keratoses|solar or actinic keratosis",
    "SCC": "squamous cell carcinoma nos|squamous cell carcinoma invasive",
}
_NO_LABEL = {"", "na", "nan", "none", "null", "unknown", "unlabeled", "unlabelled"}


def squeeze(text: str) -> str:
    """Drop case, spaces and punctuation, which people vary freely."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


_CODES = {
    squeeze(spelling): code
    for code, name in NAMES.items()
    for spelling in (code, name, *_SYNONYMS.get(code, code).split("|"))
}


def known_code(text: str) -> str | None:
    return _CODES.get(squeeze(text))


def parse_label(text: str) -> str:
    """A code if the text names a known class, "" if it is empty, else the text in lower case."""
    if squeeze(text) in _NO_LABEL:
        return ""
    return known_code(text) or " ".join(text.lower().split())


def clinical_name(label: str) -> str:
    return NAMES.get(label, label)


def class_for(label: str, classes: Sequence[str]) -> str | None:
    """The model's class that covers a label, if one certainly does.

    ISIC 2019 divides 2018's AKIEC into AK and SCC. Every AK is an AKIEC. But its SCC also has
    invasive carcinomas, which AKIEC lacks, and an AKIEC may be either, so those stay unmapped.
    """
    if label in classes:
        return label
    return "AKIEC" if label == "AK" and "AKIEC" in classes else None


def reconcile(labels: set[str]) -> str | None:
    """The one label that several sources agree on, or None if they contradict each other."""
    if len(labels) > 1 and (coded := labels & NAMES.keys()):
        labels = labels - {"malignant" if coded <= MALIGNANT else "benign"}
    if labels in ({"AKIEC", "AK"}, {"AKIEC", "SCC"}):
        return "AKIEC"
    return next(iter(labels)) if len(labels) == 1 else None


def ordered(labels: Iterable[str]) -> tuple[str, ...]:
    """The challenge's order for its classes; any others follow alphabetically."""
    present = set(labels) - {""}
    known = ISIC_2018 if "AKIEC" in present else ISIC_2019
    return (*(code for code in known if code in present), *sorted(present - set(known)))
