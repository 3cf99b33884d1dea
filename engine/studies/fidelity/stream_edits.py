"""Whether ECT-BoFM's colour-texture and edge maps differ, and answer to what they are named for."""

import numpy as np

from engine.explain.cells import weigh
from engine.explain.heatmap import Floats, Target
from engine.explain.local_maps import paper_map
from engine.explain.subject import Subject
from engine.networks.spec import Stream
from engine.studies.fidelity import edits
from engine.studies.fidelity.similarity import correlation

STREAMS: tuple[Stream, ...] = ("cti", "ei")


def responses(subject: Subject, rng: np.random.Generator) -> dict[str, float]:
    """A response is the size of the change in a stream's map, relative to the map's own size."""
    target = Target(subject.prediction.predicted)

    def maps(of: Subject) -> dict[str, Floats]:
        papers = [paper_map(of, target, False, stream) for stream in STREAMS]
        return {"": weigh(of.prediction.cells, target), "paper_": np.stack(papers)}

    before = maps(subject)
    found = {
        "evidence_correlation": correlation(*before[""]),
        "paper_map_correlation": correlation(*before["paper_"]),
    }
    for name, edit in (("colour", edits.recoloured), ("blur", edits.blurred)):
        edited = subject.model.card.preprocessing.reduce(edit(subject.frame, rng))
        for family, after in maps(Subject(subject.model, edited)).items():
            for stream, old, new in zip(STREAMS, before[family], after, strict=True):
                change = np.linalg.norm(new - old) / np.linalg.norm(old)
                found[f"{family}{stream}_to_{name}"] = float(change)
    return found
