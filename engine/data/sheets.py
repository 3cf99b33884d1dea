"""Reading labels and metadata from CSV and Excel sheets."""

import csv
import io
import math
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from engine.data.labels import known_code, parse_label, squeeze
from engine.errors import InputError

# Dataverse's table has no extension.
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "ham10000_metadata", ".xlsx", ".xls", ".ods")
HEADER_SEARCH_CHARACTERS = 65536
MAX_WORKBOOK_BYTES = 500_000_000  # unpacked
MAX_ROWS = 1_000_000
HEADER_SEARCH_ROWS = 30

# Each field's column names, best first.
COLUMNS = {
    "image": "image image_id isic_id image_name filename image_file image_path file_path file"
    " path photo id name",
    "label": "dx diagnosis label class category ground_truth diagnosis_3 diagnosis_2 diagnosis_1",
    "split": "split subset partition",
    "lesion": "lesion_id lesion",
    "patient": "patient_id patient",
    "age": "age age_approx",
    "sex": "sex gender",
    "site": "localization anatom_site_general anatom_site_general_challenge anatom_site_1 site",
    "origin": "dataset source",
    "confirmed_by": "diagnosis_confirm_type dx_type",
    "skin_type": "fitzpatrick_skin_type skin_type",
    "credit": "attribution",
    "licence": "copyright_license",
}
_SPELLINGS = {field: [squeeze(name) for name in names.split()] for field, names in COLUMNS.items()}
_MARKS = {"true": 1, "yes": 1, "x": 1, "false": 0, "no": 0, "": 0}
_PADDING = " \t\r\n\0\xa0\u200b\ufeff\u3000"

Rows = Iterable[list[str]]


@dataclass(frozen=True)
class Record:
    place: str  # "labels.csv row 7"
    values: dict[str, str]  # only the fields that the row fills


@dataclass(frozen=True)
class Table:
    records: list[Record]
    # Rows that make no sense. They matter only if the table turns out to be about our images.
    faults: list[str]


@dataclass(frozen=True)
class Sheet:
    tables: list[Table]  # a workbook may have several
    doubt: str = ""  # why its text may be misread


class NotLabels(InputError):
    """A table that is about something else, or that cannot be opened to tell."""


class _Probabilities(NotLabels):
    """One such table leaves the others of its workbook in use."""


def read_sheet(content: bytes, name: str) -> Sheet:
    """The rows that name an image. Raises NotLabels for a file with no such table."""
    if not content:
        raise NotLabels(f"{name} is empty.")
    if name.lower().endswith((".xls", ".ods")):
        raise NotLabels(f"{name} is in a format that is not read; save it as .xlsx or .csv.")
    if name.lower().endswith(".xlsx"):
        return Sheet(_tables(_excel_rows(content, name), name))
    from bs4 import UnicodeDammit

    # In this order, and not by likelihood, by which sound UTF-8 can lose to a code page.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    tables = _tables(_text_rows(decoded.unicode_markup or "", name), name)
    if str(decoded.original_encoding).startswith("utf"):
        return Sheet(tables)
    return Sheet(
        tables,
        f"{name} is not UTF-8, and was read as {decoded.original_encoding}. If its letters come out"
        " wrong, save it as CSV UTF-8.",
    )


def _tables(candidates: Iterable[tuple[str, Rows]], name: str) -> list[Table]:
    tables = []
    refusal = NotLabels(
        f"{name} has no header with an image column (image, image_id, isic_id or filename)"
        " beside a label column (diagnosis, label, dx or one for each class)."
    )
    for place, rows in candidates:
        numbered = enumerate(rows, 1)
        try:
            top = (row for _, row in islice(numbered, HEADER_SEARCH_ROWS))
            if header := next(filter(_is_header, top), None):
                tables.append(_table(place, header, numbered))
        except _Probabilities as error:
            refusal = error
        except csv.Error as error:
            raise InputError(f"{name} is damaged ({error}).") from error
    if not tables:
        raise refusal
    return tables


def _text_rows(text: str, name: str) -> Iterator[tuple[str, Rows]]:
    head = text[:HEADER_SEARCH_CHARACTERS].splitlines()[:HEADER_SEARCH_ROWS]
    for delimiter in ",;\t|":
        if any(map(_is_header, csv.reader(head, delimiter=delimiter))):
            if text.count("\n") > 2 * MAX_ROWS:  # refuse before parsing what is far too long
                raise InputError(f"{name} has more than {MAX_ROWS:,} rows.")
            lines = io.StringIO(text, newline="")
            yield name, csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            return


def _excel_rows(content: bytes, name: str) -> Iterator[tuple[str, Rows]]:
    import openpyxl

    with _opening(name):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
    if unpacked > MAX_WORKBOOK_BYTES:
        raise NotLabels(f"{name} unpacks to over {MAX_WORKBOOK_BYTES / 1e6:.0f} MB.")
    with _opening(name):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in book.worksheets:
        yield f"{name} sheet {sheet.title}", _cells(sheet, name)


def _cells(sheet: Any, name: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record them wrongly
    with _opening(name):
        for row in sheet.iter_rows(values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]


@contextmanager
def _opening(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl has no exception of its own for a damaged file
        cause = " ".join(str(error).split())
        raise NotLabels(f"{name} is damaged or has a password ({cause}).") from error


def _columns(header: list[str]) -> tuple[dict[str, list[int]], dict[int, str]]:
    """Where each field may be found, and the one-hot class columns."""
    names = [squeeze(cell) for cell in header]
    fields = {
        field: [names.index(name) for name in spellings if name in names]
        for field, spellings in _SPELLINGS.items()
    }
    classes = {i: code for i, cell in enumerate(header) if (code := known_code(cell))}
    return {field: at for field, at in fields.items() if at}, classes if len(classes) > 1 else {}


def _is_header(row: list[str]) -> bool:
    fields, classes = _columns(row)
    return "image" in fields and bool(len(fields) > 1 or classes)


def _table(place: str, header: list[str], rows: Iterable[tuple[int, list[str]]]) -> Table:
    fields, classes = _columns(header)
    fields["image"] = fields["image"][:1]
    label_of, mark_of = cache(parse_label), cache(_mark)
    records, faults = [], []
    for number, row in rows:
        if row == header or not any(row):
            continue
        if number > MAX_ROWS:
            raise InputError(f"{place} has more than {MAX_ROWS:,} rows.")
        here = f"{place} row {number}"
        cells = [cell.strip(_PADDING) for cell in row] + [""] * (len(header) - len(row))
        if any(cells[len(header) :]):
            faults.append(f"{here} has more cells than the header; quote values with commas.")
        values = {field: cells[i] for field, at in fields.items() for i in at[::-1] if cells[i]}
        if "image" not in values:
            continue
        labels = {label_of(values.pop("label", ""))} - {""}
        marks = {code: mark_of(cells[i]) for i, code in classes.items()}
        if any(0 < mark < 1 for mark in marks.values()):
            raise _Probabilities(f"{here} holds probabilities, not labels.")
        for code, mark in marks.items():
            if mark not in (0, 1):
                faults.append(f"{here} has neither 0 nor 1 under {code}.")
        labels |= {code for code, mark in marks.items() if mark}
        # A row with two labels becomes two records, which the catalog finds contradictory.
        records += [Record(here, values | {"label": label}) for label in sorted(labels)]
        if not labels:
            records.append(Record(here, values))
    return Table(records, faults)


def _mark(cell: str) -> float:
    return _MARKS[cell.lower()] if cell.lower() in _MARKS else parse_number(cell)


def parse_number(cell: str) -> float:
    """With a decimal point or comma; NaN if it is no number. No value here reaches 1,000."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
