"""Finding cases, looking at their maps and taking notes. The pages use only the names below."""

from engine.masking.curves import Curve, Protocol
from engine.masking.fills import FILLS
from engine.review.collection import Collection, OpenCase
from engine.review.drafts import Drafts
from engine.review.filters import Filters, select
from engine.review.library import PHANTOMS, UPLOADS, Library
from engine.review.lineup import Lineup
from engine.review.maps import MapView
from engine.review.masking import HandMasking, SetCurves
from engine.review.report import render as render_report
from engine.review.sketch import Sketch
from engine.review.uploads import Uploads
from engine.store.notes import Topic

__all__ = [
    "FILLS",
    "PHANTOMS",
    "UPLOADS",
    "Collection",
    "Curve",
    "Drafts",
    "Filters",
    "HandMasking",
    "Library",
    "Lineup",
    "MapView",
    "OpenCase",
    "Protocol",
    "SetCurves",
    "Sketch",
    "Topic",
    "Uploads",
    "render_report",
    "select",
]
