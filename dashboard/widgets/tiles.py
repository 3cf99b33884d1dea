"""Cases as gallery tiles."""

from typing import Any

from dashboard import visit
from engine.review import Collection, readouts


def tile(collection: Collection, row: Any) -> dict[str, Any]:
    """`row` is one of the collection's scored cases."""
    names = {"value": visit.reference(row), "title": visit.name_of(row)}
    return names | readouts.tile(collection, row, visit.is_blind())
