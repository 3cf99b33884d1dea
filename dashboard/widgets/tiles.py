"""Cases as gallery tiles."""

from typing import Any

from dashboard import visit
from dashboard.text import percent
from dashboard.viewer.panels import as_uri
from engine.data.labels import clinical_name
from engine.data.phantoms import SYNTHETIC
from engine.errors import InputError
from engine.review.collection import Collection
from engine.store import exposure

_EXPOSURES = {
    exposure.TRAINED: "Trained on",
    exposure.SAME_LESION: "Trained on this lesion",
    exposure.VALIDATED: "Validation lesion",
    exposure.VALIDATED_LESION: "Validation lesion",
}


def tile(collection: Collection, row: Any) -> dict[str, Any]:
    """`row` is one of the collection's scored cases."""
    flags, lines = ["Synthetic"] * (row.origin == SYNTHETIC), []
    item = {"value": visit.reference(row), "title": visit.name_of(row), "flags": flags}
    try:
        item["picture"] = as_uri(collection.thumbnail(row))
    except InputError as error:
        return item | {"flags": ["Unreadable"], "lines": [] if visit.is_blind() else [str(error)]}
    if visit.is_blind():
        return item
    if row.label:
        lines.append(clinical_name(row.label))
    if row.out_of_scope:
        flags.append("Out of scope")
    elif row.known:
        mark = "" if not row.truth else "✓ " if row.truth == row.predicted else "✗ "
        lines.append(f"{mark}Model: {clinical_name(row.predicted)} {percent(row.confidence)}")
    if row.label and not row.truth:
        flags.append("The model has no such class")
    if row.exposure in _EXPOSURES:
        flags.append(_EXPOSURES[row.exposure])
    return item | {"lines": lines}
