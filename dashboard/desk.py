"""What belongs to one browser, in all its tabs and across reloads. None of it is on disk."""

import secrets
import threading
from typing import Any

from cachetools import LRUCache, TTLCache

from engine.review import Drafts, Library, SetCurves, Uploads

KEPT_HOURS = 12


class Desk:
    def __init__(self, library: Library) -> None:
        self.mark = secrets.token_hex(8)  # by which a page notices that its desk was lost
        self.reviewer = ""
        self._library, self.drafts = library, library.drafts()
        self.shown_anyway: set[str] = set()  # the digests of refused cases that it asked to see
        self.forget_uploads()
        # Apart, so that stepping through cases never pushes out a whole set's work.
        self.case_curves: LRUCache[Any, dict] = LRUCache(200)
        self.set_curves: LRUCache[Any, SetCurves] = LRUCache(32)
        self.lock = threading.Lock()

    def forget_uploads(self) -> None:
        self.uploads = Uploads()
        self.upload_drafts = self._library.drafts(self.uploads)

    def drafts_on(self, private: bool) -> Drafts:
        return self.upload_drafts if private else self.drafts


class Desks:
    def __init__(self, library: Library) -> None:
        self._library, self._lock = library, threading.Lock()
        self._desks: TTLCache[str, Desk] = TTLCache(10_000, KEPT_HOURS * 3600)

    def of(self, browser: str) -> Desk:
        with self._lock:
            # Storing it again restarts its time.
            desk = self._desks[browser] = self._desks.get(browser) or Desk(self._library)
            return desk
