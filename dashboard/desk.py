"""What belongs to one browser, in all its tabs and across reloads. None of it is on disk."""

import secrets
import threading
from typing import Any

from cachetools import LRUCache, TTLCache

from engine.review.drafts import Drafts
from engine.review.uploads import Uploads
from engine.store.notes import Notes

KEPT_HOURS = 12


class Desk:
    def __init__(self, notes: Notes) -> None:
        self.mark = secrets.token_hex(8)  # by which a page notices that its desk was lost
        self.reviewer = ""
        self.drafts = Drafts(notes)
        self.forget_uploads()
        # Apart, so that stepping through cases never pushes out a whole set's work.
        self.case_curves: LRUCache[Any, dict] = LRUCache(200)
        self.set_curves: LRUCache[Any, dict] = LRUCache(32)
        self.lock = threading.Lock()

    def forget_uploads(self) -> None:
        self.uploads = Uploads()
        self.upload_drafts = Drafts(self.uploads.notes)

    def drafts_on(self, private: bool) -> Drafts:
        return self.upload_drafts if private else self.drafts


class Desks:
    def __init__(self, notes: Notes) -> None:
        self._notes, self._lock = notes, threading.Lock()
        self._desks: TTLCache[str, Desk] = TTLCache(10_000, KEPT_HOURS * 3600)

    def of(self, browser: str) -> Desk:
        with self._lock:
            # Storing it again restarts its time.
            desk = self._desks[browser] = self._desks.get(browser) or Desk(self._notes)
            return desk
