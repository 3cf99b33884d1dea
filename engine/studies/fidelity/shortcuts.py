"""Where the evidence lies, against the lesion's outline, and what artefacts do to each model."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.data.images import digest
from engine.data.preprocessing import Pixels
from engine.explain.heatmap import pixel_centres
from engine.masking.windows import Mask, sample_mask
from engine.networks.spec import LOCAL_INPUT
from engine.store.calibration import malignant_probability
from engine.studies.fidelity.artefacts import ARTEFACTS, with_artefact
from engine.studies.fidelity.cast import Cast, Viewing
from engine.studies.fidelity.definition import Column, Figures, Results, StudyTest, title_of
from engine.studies.fidelity.runner import Numbered, Study
from engine.studies.fidelity.sample import Measured, Sample, Summary, intervals, per_case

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
    most = max(len(model.card.classes) for model in cast.models.values())
    probabilities = np.zeros((len(cast.models), len(versions), most))
    for rows, model in zip(probabilities, cast.models.values(), strict=True):
        subjects = model.predict_together(map(model.subject, versions))
        rows[:, : len(model.card.classes)] = [subject.probabilities for subject in subjects]
    return {
        "evidence": evidence,
        "area": np.bincount(places.ravel(), minlength=len(ZONES)) / places.size,
        "probabilities": probabilities,  # (model, version, class), padded with 0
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
    for m, (role, model) in enumerate(cast.models.items()):
        classes = model.card.classes
        probabilities = measured["probabilities"][:, m, :, : len(classes)]
        predicted = probabilities.argmax(2)
        before_and_after = sample.among(classes).accuracies(predicted)
        before_and_after["malignant"] = sample.mean(malignant_probability(probabilities, classes))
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


def run(study: Study) -> Summary:
    def each(cases: Numbered) -> Iterator[Measured]:
        for position, case in cases:
            lesion = study.dataset.lesion_mask(case)
            assert lesion is not None
            yield measure(study.cast, study.dataset.photo(case), lesion, position)

    # No other test reads the masks, so only these pieces are tied to them.
    masks = digest("".join(study.outlined.cases["mask_digest"]).encode())[:12]
    measured = study.each(f"shortcuts-{masks}", study.outlined, each)
    return summarise(study.cast, study.outlined, measured)


def obstacle(study: Study) -> str:
    return "" if len(study.outlined.cases) else "no image left out of training has a mask"


def findings(results: Results, found: Figures) -> Iterator[str]:
    if (share := found["guides"][0]["on-lesion"][0]) is not None:
        yield (
            f"{title_of(results)} puts {share:.0%} of its support on the lesion or its border,"
            f" which cover {found['lesion_area'][0]:.0%} of the image."
        )
    worst = max(found["artefacts"], key=lambda row: row["changed"][0])
    yield (
        f"The artefact that matters most is {worst['artefact'].lower()}: drawn on, it changes"
        f" {worst['changed'][0]:.0%} of {results['models'][worst['role']]['title']}'s answers."
    )


TEST = StudyTest(
    name="shortcuts",
    run=run,
    findings=findings,
    obstacle=obstacle,
    columns={
        "on-lesion": Column(
            "shortcuts",
            "On the lesion",
            True,
            "The share of support on the lesion or its border. It tells where a map points, not"
            " whether it is true.",
        )
    },
)
