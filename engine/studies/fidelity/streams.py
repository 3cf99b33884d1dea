"""Whether a local model's two streams answer to what they are named for."""

from collections.abc import Iterator

import numpy as np

from engine.explain.local_maps import BOTH_STREAMS
from engine.studies.fidelity.definition import Figures, Results, StudyTest
from engine.studies.fidelity.runner import Numbered, Study
from engine.studies.fidelity.sample import Measured, Summary, intervals


def run(study: Study) -> Summary:
    from engine.studies.fidelity.stream_edits import responses

    def measure(cases: Numbered) -> Iterator[Measured]:
        for position, case in cases:
            subject = study.cast.models["model"].subject(study.dataset.photo(case))
            found = responses(subject, np.random.default_rng(position))
            yield {name: np.array(value) for name, value in found.items()}

    measured = study.each("streams", study.tested, measure)
    return Summary({name: intervals(study.tested.mean(v)) for name, v in measured.items()}, {})


def obstacle(study: Study) -> str:
    model = study.cast.models["model"]
    return "" if BOTH_STREAMS.met_by(model.card) else f"{model.name} lacks two local streams"


def findings(results: Results, found: Figures) -> Iterator[str]:
    for family, name, alike in (
        ("", "evidence maps", found["evidence_correlation"][0]),
        ("paper_", "maps of the paper", found["paper_map_correlation"][0]),
    ):
        colour, blur = (
            found[f"{family}{first}_to_{edit}"][0] / found[f"{family}{second}_to_{edit}"][0]
            for edit, first, second in (("colour", "cti", "ei"), ("blur", "ei", "cti"))
        )
        yield (
            f"The colour-texture and edge {name} correlate at {alike:.2f}"
            + ", and are close to one map under two names" * (alike > 0.9)
            + f". The first responds {colour:.1f} times as much as the second to colour, and the"
            f" second {blur:.1f} times as much as the first to blur."
        )


TEST = StudyTest(name="streams", run=run, findings=findings, obstacle=obstacle)
