"""Tables for spreadsheets, in which text stays text."""

import pandas as pd


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def to_csv(table: pd.DataFrame, *, for_excel: bool = False) -> bytes:
    """`for_excel` adds the byte-order mark without which Excel misreads accents."""
    text = table.map(as_text).rename(columns=as_text).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig" if for_excel else "utf-8")


def to_latex(table: pd.DataFrame) -> bytes:
    return table.to_latex(index=False, escape=True).encode()
