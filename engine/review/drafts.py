"""Notes that are being written."""

from dataclasses import replace
from typing import Any

from engine.store.notes import Note, Notes, Topic


class Drafts:
    """A draft is only the fields that were edited, laid over the reviewer's saved note.

    So it outlasts a change of name, and saving it never touches a field that was left alone.
    """

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self._edits: dict[Topic, dict[str, Any]] = {}

    def edit(self, topic: Topic, **fields: Any) -> None:
        self._edits[topic] = self._edits.get(topic, {}) | fields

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
