"""Running the fidelity study."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from engine.data.dataset import Dataset
from engine.devices import tensor_float_32
from engine.errors import InputError
from engine.evaluation import report
from engine.evaluation.predictions import predict_missing, scored, truths
from engine.explain import methods
from engine.model import Model, load_model
from engine.progress import Track, silent
from engine.store import exposure, studies
from engine.store.workspace import Workspace
from engine.studies.fidelity.cast import Cast, Role
from engine.studies.fidelity.registry import TESTS
from engine.studies.fidelity.runner import Study
from engine.studies.fidelity.sample import Sample, Summary, balanced_choice

log = logging.getLogger(__name__)
# Raise it when all tests measure differently, so that old pieces are not mixed with new ones.
REVISION = 1


def study_fidelity(
    data: Path | str,
    out: Path | str,
    *,
    model: Model | str = "ect-bofm",
    rival: Model | str | None = "resnet50",
    judge: Model | str | None = "malafformer",
    images: int = 500,
    tests: Sequence[str] = (),
    quick: bool = False,
    areas: Sequence[float] = (),
    epochs: float = 2,
    pretrained: bool = True,
    track: Track = silent,
) -> dict[str, Any]:
    """Run some or all of TESTS, or carry on. The results hold every test finished in `out`.

    `rival` and `judge` may have other classes than `model`, or be None.
    `quick` makes masking and the sanity checks light enough for a CPU.
    `areas` are the percentages of the frame at which deletion and insertion are measured.
    `epochs` and `pretrained` are for the two tests that train.
    """
    if unknown := [name for name in tests if name not in TESTS]:
        raise InputError(f"There is no test {unknown[0]!r}. Choose {', '.join(TESTS)}.")
    if images < 1 or not 0 < epochs < math.inf:
        raise InputError("The images and the epochs must be above zero.")
    if not all(1 <= area <= 99 for area in areas):
        raise InputError("An area is a percentage of the frame, from 1 to 99.")
    shares = tuple(sorted({area / 100 for area in areas}))
    named: dict[Role, Model | str | None] = {"model": model, "rival": rival, "judge": judge}
    cast = Cast({r: m if isinstance(m, Model) else load_model(m) for r, m in named.items() if m})
    cast.check()
    out = Path(out)
    studies.check(out)
    dataset = Workspace().dataset(data, track)
    dataset.findings.warn()
    tested, outlined = _samples(cast, dataset, images, track)
    models = {
        role: {"title": m.title, "name": m.name, "key": m.key} for role, m in cast.models.items()
    }
    settings: dict[str, Any] = {
        "models": [each["key"] for each in models.values()],
        "data": dataset.key,
    }
    settings |= {"images": [list(sample.cases["digest"]) for sample in (tested, outlined)]}
    settings |= {"areas": shares or None, "budget": [epochs, pretrained], "revision": REVISION}
    # Pieces hold a row for each guide, so they fit only a study with the same methods.
    added = [guide.method for guide in cast.guides.values() if guide.name in methods.added()]
    settings["methods"] = [[method.name, method.settings] for method in added] or None
    settings["roles"] = None if len(cast.models) == len(named) else list(cast.models)
    studies.claim(out, settings)

    folder = out / studies.PIECES
    study = Study(cast, dataset, tested, outlined, folder, epochs, pretrained, track, shares)
    summaries: dict[str, Summary] = {}
    for name, test in TESTS.items():
        # Of a test that was finished both ways, the full one is reported.
        done = [way for way in (False, True) if _marker(study, name, way).exists()]
        if not (ways := done + [quick] * (name in (tests or TESTS))):
            continue
        chosen = replace(study, quick=all(ways))
        if obstacle := test.obstacle(chosen):
            log.warning("Left out %s: %s.", name, obstacle)
            continue
        with tensor_float_32():
            summaries[name] = test.run(chosen)
        _marker(study, name, all(ways)).touch()
    results = {
        "dataset": Path(data).absolute().name,
        "models": models,
        "guides": {
            name: {"title": cast.title(guide), "role": guide.role, "method": guide.method.name}
            for name, guide in cast.guides.items()
        },
        "sample": tested.describe(),
        "tests": {name: summary.figures for name, summary in summaries.items()},
    }
    studies.publish("fidelity", out, results, _case_table(summaries).to_parquet(compression="zstd"))
    return studies.read(out)


def _marker(study: Study, test: str, quick: bool) -> Path:
    return study.folder / f"{'quick-' * quick}{test}.finished"


def _samples(cast: Cast, dataset: Dataset, most: int, track: Track) -> tuple[Sample, Sample]:
    """Cases that no model has met, and cases with masks that no model was trained on."""
    results, selection = Workspace().results, report.default_selection(dataset.cases)

    def choose() -> list[pd.DataFrame]:
        unseen = ~dataset.cases["id"].isin(unreadable)
        outlined = unseen & (dataset.cases["mask_file"] != "")
        truth = truths(dataset.cases, cast.classes)
        for model in cast.models.values():
            cases = scored(model, dataset.cases, results).cases.assign(truth=truth)
            unseen &= report.wanted(cases, selection)
            outlined &= cases["exposure"].isin(exposure.UNTRAINED) & (cases["truth"] != "")
        return [balanced_choice(cases[kept], most) for kept in (unseen, outlined)]

    # A renamed or resized training image is recognised only once it has been decoded.
    unreadable: dict[str, str] = {}
    checked: set[str] = set()
    while len(new := (chosen := pd.concat(choose()))[~chosen["id"].isin(checked)]):
        for model in cast.models.values():
            unreadable |= predict_missing(model, dataset, new, results, track)
        checked |= set(new["id"])
    tested, outlined = choose()
    if tested.empty:
        raise InputError(
            "The dataset has no images of the model's classes that are new to every model."
        )
    return Sample(tested, cast.classes), Sample(outlined, cast.classes)


def _case_table(summaries: dict[str, Summary]) -> pd.DataFrame:
    rows = [
        (measure, guide, *case, round(value, 3))
        for summary in summaries.values()
        for (measure, guide), values in summary.by_case.items()
        for case, value in values.items()
    ]
    return pd.DataFrame(rows, columns=["measure", "guide", "id", "digest", "value"])
