"""What, in a card, makes a model the one that results and notes were stored for."""

import json
from dataclasses import asdict, fields
from typing import Any

from engine.store import migrations
from engine.store.card import Card


def identity(card: Card) -> bytes:
    """A field that cards gain counts only where it is not its default, so keys outlive it."""
    parts = {"network": asdict(card.network), "preprocessing": asdict(card.preprocessing)}
    text = migrations.first_identity(parts, card.classes, card.pooled_head)
    later: dict[str, Any] = {
        f"{part}.{field.name}": parts[part][field.name]
        for part, first_fields in migrations.FIRST_IDENTITY.items()
        for field in fields(getattr(card, part))
        if field.name not in first_fields and parts[part][field.name] != field.default
    }
    if "resampling" in parts["preprocessing"]:  # even its default is not OpenCV's resizing
        later["preprocessing.resampling"] = parts["preprocessing"]["resampling"]
    if card.options:
        later["options"] = card.options
    return (text + (json.dumps(later, sort_keys=True) if later else "")).encode()
