"""Which cases a model has met before. Only hashes of them travel with the model."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels

TRAINED, SAME_LESION, VALIDATED, UNSEEN = "trained", "same lesion", "validation", "unseen"
VALIDATED_LESION = "validation lesion"
UNTRAINED = (UNSEEN, VALIDATED, VALIDATED_LESION)
DESCRIPTIONS = {
    TRAINED: "was trained on this image",
    SAME_LESION: "was trained on another image of this lesion",
    VALIDATED: "used this image for validation",
    VALIDATED_LESION: "used another image of this lesion for validation",
}
# Other ids, such as "17", mean nothing outside their own dataset.
PUBLIC_IMAGE = r"(ISIC_\d{7})"
_PUBLIC_LESION = r"^((?:HAM|BCN|IL|MSK\d)_\d{7})$"


def fingerprint(frame: Pixels) -> str:
    """Of the reduced frame, so that an original, its copy and a renamed file are all known."""
    return hashlib.sha256(np.ascontiguousarray(frame).data).hexdigest()[:16]


def _hashes(names: Iterable[str]) -> NDArray[np.uint64]:
    joined = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(joined, "<u8")


def _image_keys(cases: pd.DataFrame) -> list[pd.Series]:
    return [cases["id"].str.extract(PUBLIC_IMAGE)[0], cases["digest"], cases["fingerprint"]]


def _lesion_key(cases: pd.DataFrame) -> pd.Series:
    return cases["lesion"].str.extract(_PUBLIC_LESION)[0]


def remember(cases: pd.DataFrame) -> NDArray[np.uint64]:
    """`cases` needs a `fingerprint` column."""
    return np.unique(_hashes(pd.concat([*_image_keys(cases), _lesion_key(cases)]).dropna()))


@dataclass(frozen=True)
class Exposure:
    keys: Mapping[str, NDArray[np.uint64]]  # "train" and "validation"

    def of(self, cases: pd.DataFrame) -> pd.Series:
        """One of the five states for each case; `fingerprint` may be missing for some."""
        keys = [*_image_keys(cases), _lesion_key(cases)]
        hashed = [(key.notna().to_numpy(), _hashes(key.dropna().tolist())) for key in keys]
        lesions = cases["lesion"]

        def met(role: str) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
            hits = np.zeros((len(keys), len(cases)), bool)
            for hit, (known, hashes) in zip(hits, hashed, strict=True):
                stored = self.keys[role]  # sorted
                hit[known] = stored.searchsorted(hashes, "right") > stored.searchsorted(hashes)
            image = np.asarray(hits[:-1].any(0))
            sibling = (lesions != "") & lesions.isin(lesions[image].unique())
            return image, image | hits[-1] | sibling.to_numpy()

        (trained, trained_lesion), (validated, validated_lesion) = met("train"), met("validation")
        states = np.select(
            [trained, validated, trained_lesion, validated_lesion],
            [TRAINED, VALIDATED, SAME_LESION, VALIDATED_LESION],
            UNSEEN,
        )
        return pd.Series(states, index=cases.index)
