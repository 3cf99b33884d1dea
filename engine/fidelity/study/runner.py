"""Each test as pieces of stored work, so that a study can stop, resume and be shared."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from engine.data.dataset import Dataset
from engine.fidelity import streams
from engine.fidelity.study import key_regions, masking, planted, sanity, shortcuts
from engine.fidelity.study.cast import Cast, Viewing
from engine.fidelity.study.sample import Measured, Sample, Summary, intervals
from engine.files import write_bytes
from engine.progress import Track, silent
from engine.store.shared_work import finish

CASES_A_PIECE = 25
Numbered = list[tuple[int, Any]]  # cases, each with its place in the sample


@dataclass(frozen=True)
class Study:
    cast: Cast
    dataset: Dataset
    tested: Sample
    outlined: Sample  # has lesion masks
    folder: Path
    epochs: float
    pretrained: bool
    track: Track
    areas: tuple[float, ...] = ()  # shares of the frame, in place of the design's
    quick: bool = False

    def masking(self) -> Summary:
        design = masking.QUICK if self.quick else masking.FULL
        design = replace(design, areas=(0.0, *self.areas, 1.0)) if self.areas else design

        def measure(cases: Numbered) -> Iterator[Measured]:
            for _, case in cases:
                yield masking.measure(
                    self.cast, Viewing(self.cast, self.dataset.photo(case)), design
                )

        measured = self._each("quick-" * self.quick + "masking", self.tested, measure)
        return masking.summarise(self.cast, self.tested, measured, design)

    def sanity(self) -> Summary:
        def measure(cases: Numbered) -> Iterator[Measured]:
            broken = sanity.randomised_casts(self.cast, seed=cases[0][0])
            for position, case in cases:
                photo = self.dataset.photo(case)
                yield sanity.measure(self.cast, broken, photo, position, self.quick)

        measured = self._each("quick-" * self.quick + "sanity", self.tested, measure)
        return sanity.summarise(self.cast, self.tested, measured)

    def streams(self) -> Summary:
        def measure(cases: Numbered) -> Iterator[Measured]:
            for position, case in cases:
                subject = self.cast.models["model"].subject(self.dataset.photo(case))
                found = streams.responses(subject, np.random.default_rng(position))
                yield {name: np.array(value) for name, value in found.items()}

        measured = self._each("streams", self.tested, measure)
        return Summary({name: intervals(self.tested.mean(v)) for name, v in measured.items()}, {})

    def shortcuts(self) -> Summary:
        def measure(cases: Numbered) -> Iterator[Measured]:
            for position, case in cases:
                lesion = self.dataset.lesion_mask(case)
                assert lesion is not None
                yield shortcuts.measure(self.cast, self.dataset.photo(case), lesion, position)

        measured = self._each("shortcuts", self.outlined, measure)
        return shortcuts.summarise(self.cast, self.outlined, measured)

    def planted_mark(self) -> Summary:
        work = partial(planted.measure, self.cast, self.epochs, len(self.tested.cases), self.track)
        return planted.summarise(self.cast, self._pieces({"planted": work}, silent, "")[0])

    def key_regions(self) -> Summary:
        regions = key_regions.KeyRegions(
            self.cast, self.dataset, self.tested, self.epochs, self.pretrained, self.track
        )
        guides = sorted({condition.guide for condition in key_regions.CONDITIONS.values()} - {""})
        choosing = {f"windows-{guide}": partial(regions.windows, guide) for guide in guides}
        chosen = dict(zip(guides, self._pieces(choosing, silent, ""), strict=True))
        runs = [
            (learner, name) for learner in key_regions.LEARNERS for name in key_regions.CONDITIONS
        ]

        def train(learner: str, name: str) -> Measured:
            condition, folder = key_regions.CONDITIONS[name], self.folder / f"{learner}-{name}"
            return regions.train(learner, condition, chosen.get(condition.guide, {}), folder)

        training = {"-".join(run): partial(train, *run) for run in runs}
        measured = dict(zip(runs, self._pieces(training, silent, ""), strict=True))
        return key_regions.summarise(self.tested, measured, self.epochs)

    def _each(
        self, test: str, sample: Sample, measure: Callable[[Numbered], Iterator[Measured]]
    ) -> Measured:
        """Every case's measurements, stacked."""
        cases = list(enumerate(sample.cases.itertuples()))

        def piece(start: int) -> Measured:
            rows = list(measure(cases[start : start + CASES_A_PIECE]))
            return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

        starts = range(0, len(cases), CASES_A_PIECE)
        work = {f"{test}-{start}": partial(piece, start) for start in starts}
        pieces = self._pieces(work, self.track, f"Measuring {test}")
        return {name: np.concatenate([each[name] for each in pieces]) for name in sorted(pieces[0])}

    def _pieces(
        self, work: Mapping[str, Callable[[], Measured]], track: Track, label: str
    ) -> list[Measured]:
        def store(path: Path, name: str) -> None:
            arrays = {key: np.ascontiguousarray(value) for key, value in work[name]().items()}
            write_bytes(path, safetensors.numpy.save(arrays))

        paths = {self.folder / f"{name}.safetensors": name for name in work}
        finish({path: partial(store, path, name) for path, name in paths.items()}, track, label)
        return [safetensors.numpy.load_file(path) for path in paths]
