"""Notes that are being written."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from engine.masking.windows import Mask
from engine.review import regions
from engine.store.notes import MAX_TEXT, PLAUSIBILITY, TAGS, VERDICTS, Note, Notes, Topic


class Drafts:
    """A draft is only the fields that were edited, laid over the reviewer's saved note.

    So it outlasts a change of name, and saving it never touches a field that was left alone.
    """

    verdicts, plausibility, tags, max_text = VERDICTS, PLAUSIBILITY, TAGS, MAX_TEXT

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self._edits: dict[Topic, dict[str, Any]] = {}

    def edit(self, topic: Topic, **fields: Any) -> None:
        self._edits[topic] = self._edits.get(topic, {}) | fields

    def answer(self, topic: Topic, answers: Mapping[str, Any]) -> None:
        """Edit what a browser has sent, dropping any answer that was not on offer."""
        tags = tuple(tag for tag in answers.get("tags", ()) if tag in TAGS)
        checked: dict[str, Any] = {"text": str(answers.get("text", "")), "tags": tags}
        for name, offered in (("verdict", VERDICTS), ("plausibility", PLAUSIBILITY)):
            checked[name] = answers[name] if answers.get(name) in offered else ""
        self.edit(topic, **{name: value for name, value in checked.items() if name in answers})

    def region(self, reviewer: str, topic: Topic) -> Mask:
        return regions.decode_region(self.note(reviewer, topic).region)

    def add_to_region(self, reviewer: str, topic: Topic, shape: str, aspect: float) -> None:
        before = regions.on_frame(self.region(reviewer, topic))
        self.edit(topic, region=regions.encode_region(before | regions.rasterise([shape], aspect)))

    def import_region(self, topic: Topic, content: bytes, name: str, aspect: float) -> None:
        self.edit(topic, region=regions.encode_region(regions.read_region(content, name, aspect)))

    def note(self, reviewer: str, topic: Topic) -> Note:
        """What saving would store."""
        return replace(self._saved(reviewer, topic), **self._edits.get(topic, {}))

    def is_unsaved(self, reviewer: str, topic: Topic) -> bool:
        return self.note(reviewer, topic) != self._saved(reviewer, topic)

    def topics(self, reviewer: str, image: str) -> list[Topic]:
        """Those of the reviewer's notes and drafts on an image."""
        saved = [note.topic for note in self.notes.by(reviewer, image)]
        edited = [topic for topic in list(self._edits) if topic.image == image]
        return list(dict.fromkeys(saved + [t for t in edited if self.is_unsaved(reviewer, t)]))

    def save(self, reviewer: str, topic: Topic, case_id: str) -> None:
        self.notes.save(replace(self.note(reviewer, topic), reviewer=reviewer, case_id=case_id))
        self.discard(topic)

    def discard(self, topic: Topic) -> None:
        self._edits.pop(topic, None)

    def withdraw(self, reviewer: str, topic: Topic) -> None:
        """What the note said becomes a draft, so that a slip of the hand costs nothing."""
        said = self.note(reviewer, topic).answers
        self.notes.withdraw(reviewer, topic)
        self.edit(topic, **said)

    def _saved(self, reviewer: str, topic: Topic) -> Note:
        blank = Note(reviewer="", case_id="", **topic._asdict())
        return self.notes.own(reviewer, topic) or blank
