"""Tables for spreadsheets and papers, in which text stays text and figures are numbers."""

import re
from decimal import Decimal

import pandas as pd

_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?"
# A figure as `evaluation.report` words it, or as a paper gives a mean and its spread.
_FIGURE = re.compile(
    rf"(?:(?P<value>{_NUMBER})|–)?"
    rf"(?: \((?P<low>{_NUMBER}) to (?P<high>{_NUMBER})\)| ± (?P<spread>{_NUMBER}))?"
    r"(?:, (?P<reading>within noise))?"
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the end of a row, LaTeX would take either as an argument.
    | {"[": "{[}", "*": "{*}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"−": "$-$", "±": r"$\pm$", "×": r"$\times$", "≤": r"$\leq$", "≥": r"$\geq$"}
)


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def to_csv(table: pd.DataFrame, *, for_excel: bool = False) -> bytes:
    """`for_excel` adds the byte-order mark without which Excel misreads accents."""
    text = table.map(as_text).rename(columns=as_text).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8-sig" if for_excel else "utf-8")


def figures_to_csv(table: pd.DataFrame, dataset: str = "") -> bytes:
    """A table as it is shown, with a column for each number of a figure.

    "0.8 (0.7 to 0.9)" under AUC becomes `AUC`, `AUC, low` and `AUC, high`.
    """
    numeric = pd.concat([table[[]], *(_split(column) for _, column in table.items())], axis=1)
    return to_csv(numeric.assign(Dataset=dataset) if dataset else numeric, for_excel=True)


def _split(column: pd.Series) -> pd.DataFrame:
    matches = [_FIGURE.fullmatch(str(cell)) for cell in column]
    figures = [match.groupdict("") for match in matches if match]
    if len(figures) < len(column):
        return column.to_frame()
    parts: dict[object, list[object]] = {}
    for part in _FIGURE.groupindex:
        cells = [figure[part] for figure in figures]
        if part == "value" or any(cells):
            title = column.name if part == "value" else f"{column.name}, {part}"
            # Decimal keeps the digits as they are shown.
            parts[title] = [Decimal(c) if re.fullmatch(_NUMBER, c) else c for c in cells]
    return pd.DataFrame(parts, column.index)


def to_latex(table: pd.DataFrame, dataset: str = "") -> bytes:
    """A `tabular` that needs the booktabs package."""
    escaped = table.fillna("").map(_escape).rename(columns=_escape)
    source = f"% Dataset: {_escape(dataset)}\n" if dataset else ""
    return (source + escaped.to_latex(index=False, escape=False)).encode()


def _escape(cell: object) -> str:
    return " ".join(str(cell).split()).translate(_LATEX)
