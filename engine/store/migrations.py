"""All that is known of older formats.

A card of format 1 needs no change: it lacks only fields that have defaults.
"""

from collections.abc import Mapping
from typing import Any

# The fields that format 1 made a model's key from. Users' notes are stored under those keys.
FIRST_IDENTITY = {
    "network": ("architecture", "backbone", "streams", "fusion", "mfma", "laf"),
    "preprocessing": ("frame_size", "jpeg_quality", "input_size", "fit", "mean", "std"),
}

# For each format of the notes, the statements that turn it into the next.
NOTES = {
    # Format 1 did not record which class a map was for. That is left empty, never guessed.
    1: (
        "ALTER TABLE notes ADD COLUMN target TEXT DEFAULT ''",
        "ALTER TABLE notes ADD COLUMN versus TEXT DEFAULT ''",
        "ALTER TABLE notes ADD COLUMN withdrawn INTEGER DEFAULT 0",
    ),
}


def first_identity(
    parts: Mapping[str, Mapping[str, Any]], classes: tuple[str, ...], pooled_head: bool
) -> str:
    """Those fields, spelt as format 1 spelt them."""
    network, preprocessing = (
        ", ".join(f"{name}={_literal(parts[part][name])}" for name in names)
        for part, names in FIRST_IDENTITY.items()
    )
    rest = f"{_literal(classes)}, {pooled_head}"
    return f"(NetworkSpec({network}), Preprocessing({preprocessing}), {rest})"


def _literal(value: Any) -> str:
    """A string, a number, None or a sequence of them, as a literal of Python."""
    return repr(tuple(value) if isinstance(value, list) else value)


def study_settings(saved: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """A setting that studies gained after this one began was not used in it."""
    return dict.fromkeys(wanted) | saved


def study_results(results: dict[str, Any]) -> dict[str, Any]:
    """Before 0.2.2, the planted mark did not record how far each map points beside it."""
    for row in results.get("tests", {}).get("planted-mark", {}).get("guides", []):
        row.setdefault("drift", [])
    return results


def run_settings(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 called logit adjustment `lean`, and its paper recipes strayed from the papers."""
    recipe = saved["recipe"]
    if "logit_adjustment" not in recipe:
        recipe["logit_adjustment"] = recipe.pop("lean", 0.0)
        saved["recipe_corrected"] = recipe["name"].endswith("-paper")
    return saved
