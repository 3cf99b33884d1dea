"""Reading labels and metadata from CSV and Excel sheets."""

import csv
import io
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

import charset_normalizer

from engine.data.labels import known_code, parse_label, squeeze
from engine.errors import InputError

# Dataverse's table has no extension.
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "ham10000_metadata", ".xlsx", ".xls", ".ods")
HEAD_BYTES = 65536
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


class NotLabels(InputError):
    """A table that is about something else."""


def read_sheet(read: Callable[[int | None], bytes], name: str) -> list[Record]:
    """The rows that name an image. `read` gives a file's first bytes or, for None, all of them.

    Raises NotLabels for a table with no such rows, having read only the head of a text file.
    """
    if name.lower().endswith((".xls", ".ods")):
        raise NotLabels(f"{name} is in a format that is not read; save it as .xlsx or .csv.")
    tables = _excel_tables if name.lower().endswith(".xlsx") else _text_tables
    records, found = [], False
    try:
        for place, rows in tables(read, name):
            numbered = enumerate(rows, 1)
            for _, row in islice(numbered, HEADER_SEARCH_ROWS):
                if _is_header(row):
                    records += _records(place, row, numbered)
                    found = True
                    break
    except (csv.Error, zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise InputError(f"{name} is damaged ({error}).") from error
    if not found:
        raise NotLabels(
            f"{name} has no header with an image column (image, image_id, isic_id or filename)"
            " beside a label column (diagnosis, label, dx or one for each class)."
        )
    return records


def _lines(content: bytes) -> io.StringIO:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1).best()
    return io.StringIO(str(text), newline="")


def _text_tables(read: Callable[[int | None], bytes], name: str) -> Iterator[tuple[str, Rows]]:
    head = list(islice(_lines(read(HEAD_BYTES)), HEADER_SEARCH_ROWS))
    for delimiter in ",;\t|":
        if any(map(_is_header, csv.reader(head, delimiter=delimiter))):
            content = read(None)
            if content.count(b"\n") > 2 * MAX_ROWS:  # refuse before parsing what is far too long
                raise InputError(f"{name} has more than {MAX_ROWS:,} rows.")
            lines = _lines(content)
            yield name, csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            return


def _excel_tables(read: Callable[[int | None], bytes], name: str) -> Iterator[tuple[str, Rows]]:
    import openpyxl

    content = io.BytesIO(read(None))
    if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_WORKBOOK_BYTES / 1e6:.0f} MB.")
    for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs record them wrongly
        rows = sheet.iter_rows(values_only=True)
        yield (
            f"{name} sheet {sheet.title}",
            (["" if c is None else str(c) for c in row] for row in rows),
        )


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


def _records(place: str, header: list[str], rows: Iterable[tuple[int, list[str]]]) -> list[Record]:
    fields, classes = _columns(header)
    fields["image"] = fields["image"][:1]
    label_of, mark_of = cache(parse_label), cache(_mark)
    records = []
    for number, row in rows:
        if row == header or not any(row):
            continue
        if number > MAX_ROWS:
            raise InputError(f"{place} has more than {MAX_ROWS:,} rows.")
        here = f"{place} row {number}"
        cells = [cell.strip(_PADDING) for cell in row] + [""] * (len(header) - len(row))
        if any(cells[len(header) :]):
            raise InputError(f"{here} has more cells than the header; quote values with commas.")
        values = {field: cells[i] for field, at in fields.items() for i in at[::-1] if cells[i]}
        if "image" not in values:
            continue
        labels = {label_of(values.pop("label", ""))} - {""}
        marks = {code: mark_of(cells[i]) for i, code in classes.items()}
        if any(0 < mark < 1 for mark in marks.values()):
            raise NotLabels(f"{here} holds probabilities, not labels.")
        for code, mark in marks.items():
            if mark not in (0, 1):
                raise InputError(f"{here} has neither 0 nor 1 under {code}.")
        labels |= {code for code, mark in marks.items() if mark}
        # A row with two labels becomes two records, which the catalog finds contradictory.
        records += [Record(here, values | {"label": label}) for label in sorted(labels)]
        if not labels:
            records.append(Record(here, values))
    return records


def _mark(cell: str) -> float:
    return _MARKS[cell.lower()] if cell.lower() in _MARKS else parse_number(cell)


def parse_number(cell: str) -> float:
    """With a decimal point or comma; NaN if it is no number. No value here reaches 1,000."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
