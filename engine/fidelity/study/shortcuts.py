"""Where the evidence lies, against the lesion's outline, and what artefacts do to each model."""

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.preprocessing import Pixels
from engine.evaluation.calibration import malignant_probability
from engine.explain.heatmap import pixel_centres
from engine.fidelity.artefacts import ARTEFACTS, with_artefact
from engine.fidelity.study.cast import Cast, Viewing
from engine.fidelity.study.sample import Measured, Sample, Summary, intervals, per_case
from engine.fidelity.windows import Mask, sample_mask
from engine.models.spec import LOCAL_INPUT

ZONES = ("Inside the lesion", "On its border", "Surrounding skin", "Corners")
ON_LESION = 2  # the first zones
BORDER = 6  # pixels of 225, on either side of the outline
CORNER = 1.1  # half-sides from the middle


def zones(lesion: Mask) -> NDArray[np.intp]:
    """(225, 225) indices into ZONES."""
    centres = pixel_centres(LOCAL_INPUT)
    mask = sample_mask(lesion, centres, centres).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * BORDER + 1,) * 2)
    far = np.hypot(centres[:, None] - 0.5, centres - 0.5) > CORNER / 2
    return np.select([cv2.erode(mask, disc) > 0, cv2.dilate(mask, disc) > 0, ~far], [0, 1, 2], 3)


def measure(cast: Cast, photo: Pixels, lesion: Mask, position: int) -> Measured:
    viewing, places, rng = Viewing(cast, photo), zones(lesion), np.random.default_rng(position)
    evidence = np.full((len(cast.guides), len(ZONES)), np.nan)
    for row, guide in zip(evidence, cast.guides.values(), strict=True):
        if guide.covers(position):
            heatmap = viewing.heatmap(guide, viewing.predicted(guide.role))
            row[:] = heatmap.shares(places, len(ZONES))
    versions = [photo, *(with_artefact(photo, lesion, name, rng) for name in ARTEFACTS)]
    probabilities = [
        [subject.probabilities for subject in model.predict_together(map(model.subject, versions))]
        for model in cast.models.values()
    ]
    return {
        "evidence": evidence,
        "area": np.bincount(places.ravel(), minlength=len(ZONES)) / places.size,
        "probabilities": np.array(probabilities),  # (model, version, class)
    }


def summarise(cast: Cast, sample: Sample, measured: Measured) -> Summary:
    def by_class(values: NDArray[np.floating]) -> dict[str, list]:
        present = {cast.classes[c]: int(c) for c in np.unique(sample.truth)}
        return {
            code: intervals(sample.mean(values, only))
            for code, only in ({"": None} | present).items()
        }

    guides, by_case = [], {}
    for g, name in enumerate(cast.guides):
        evidence = measured["evidence"][:, g]
        on_lesion = evidence[:, :ON_LESION].sum(1)
        by_case["on-lesion", name] = per_case(sample, on_lesion)
        guides.append(
            {"guide": name, "images": int(np.isfinite(on_lesion).sum())}
            | {"zones": by_class(evidence), "on-lesion": intervals(sample.mean(on_lesion))}
        )
    artefacts = []
    for m, role in enumerate(cast.models):
        probabilities = measured["probabilities"][:, m]
        predicted = probabilities.argmax(2)
        before_and_after = sample.accuracies(predicted)
        before_and_after["malignant"] = sample.mean(
            malignant_probability(probabilities, cast.classes)
        )
        changed = sample.mean((predicted != predicted[:, :1]).astype(float))
        artefacts += [
            {"role": role, "artefact": name, "changed": intervals(changed[:, a])}
            | {key: intervals(v[:, a] - v[:, 0]) for key, v in before_and_after.items()}
            for a, name in enumerate(ARTEFACTS, 1)
        ]
    figures = {
        "sample": sample.describe(),
        "zones": ZONES,
        "area": by_class(measured["area"]),
        "lesion_area": intervals(sample.mean(measured["area"][:, :ON_LESION].sum(1))),
        "guides": guides,
        "artefacts": artefacts,
    }
    return Summary(figures, by_case)
