"""Users' text stays text."""

import re


def plain(text: str) -> str:
    """For Streamlit's Markdown: no links, images, emphasis, colours, emoji or formulas."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
    # Streamlit finds addresses and :icons: after unescaping, so those are broken up unseen.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)


def percent(probability: float) -> str:
    """Never a flat 0 or 100, which no model has earned."""
    return (
        "<1%" if probability < 0.005 else ">99%" if probability >= 0.995 else f"{probability:.0%}"
    )
