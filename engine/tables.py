"""Tables for spreadsheets, in which text stays text."""

import pandas as pd


def to_csv(table: pd.DataFrame, *, for_excel: bool = False) -> bytes:
    """A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe.

    `for_excel` adds the byte-order mark without which Excel misreads accents.
    """

    def as_text(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    text = table.map(as_text).rename(columns=as_text).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig" if for_excel else "utf-8")


def to_latex(table: pd.DataFrame) -> bytes:
    return table.to_latex(index=False, escape=True).encode()
