"""One visitor's photographs. They, their results and their notes live in memory only."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.data import images
from engine.data.catalog import stem
from engine.data.dataset import Dataset, Findings, case_table
from engine.errors import InputError
from engine.files import write_bytes
from engine.review.collection import Collection
from engine.store.notes import Notes
from engine.store.results import Results

MAX_SESSION_BYTES = 500_000_000


@dataclass(frozen=True, eq=False)
class _InMemory(Dataset):
    contents: dict[str, bytes] = field(default_factory=dict)

    def content(self, case: Any) -> bytes:
        return self.contents[case.id]


class Uploads:
    max_file_bytes = 100_000_000

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._digests: dict[str, str] = {}
        self._results, self.notes = Results(), Notes()
        self.collection: Collection | None = None

    def add(self, name: str, content: bytes) -> str:
        """Keep the pixels and nothing else of a file. Returns the new case's id."""
        bare = images.encode(images.decode(content, name), compress_level=1)
        digest = images.digest(bare)
        for case_id, known in self._digests.items():
            if known == digest:
                return case_id
        if len(bare) + sum(map(len, self._contents.values())) > MAX_SESSION_BYTES:
            raise InputError(
                f"{name} would take your uploads past {MAX_SESSION_BYTES / 1e6:.0f} MB."
            )
        case_id = stem(name) if stem(name) not in self._contents else f"{stem(name)}-{digest[:6]}"
        self._contents[case_id], self._digests[case_id] = bare, digest
        cases = case_table([{"id": i, "file": i, "digest": d} for i, d in self._digests.items()])
        dataset = _InMemory(Path(), cases, Findings(), self._contents)
        self.collection = Collection("your uploads", dataset, self._results, self.notes)
        return case_id

    def save(self, folder: Path, notes: Notes) -> int:
        """Write the photographs as PNG files, and copy their notes and pins to `notes`."""
        for case_id, content in self._contents.items():
            name = re.sub(r"[^\w-]+", "_", case_id)[:60]
            write_bytes(folder / f"{name}-{self._digests[case_id][:8]}.png", content)
        notes.absorb(self.notes)
        return len(self._contents)
