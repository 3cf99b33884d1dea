"""Users' text stays text."""

import re


def plain(text: str) -> str:
    """For Streamlit's Markdown: no links, images, emphasis, colours, emoji or formulas."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
    # Streamlit finds addresses and :icons: after unescaping, so those are broken up unseen.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)
