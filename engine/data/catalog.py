"""Opening a download as it is: images, with the labels and metadata that lie beside them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from engine.data import images, overlays, sheets, sources
from engine.data.dataset import MASK_COLUMNS, Dataset, Findings, case_table
from engine.data.labels import known_code, parse_label, reconcile, squeeze
from engine.data.matching import ISIC_ID, ImageFinder, comparable, is_isic_id, stem
from engine.data.sources import Source
from engine.errors import InputError
from engine.progress import Track, silent

_MASK_ENDING = "_segmentation"
_ANNOTATION = re.compile(rf"({_MASK_ENDING}|_superpixels)\.\w+$|_attribute_[a-z_]+\.png$")
_SPLITS = {"train": "train", "val": "validation", "tes": "test"}
_SPLIT_FOLDER = re.compile(
    r"(?:isic.*_)?(train|val|tes)(?:ing|id|idation|t|ting)?(?:_input|_images)?(?:\.zip)?",
    re.IGNORECASE,
)
_UNKNOWN = {"unknown", "na", "n/a", "nan", "null", "none", "-"}

Case = dict[str, str]
Claims = dict[int, list[tuple[str, str]]]  # case number: (label, where it was given)


def read_dataset(path: Path, track: Track = silent) -> Dataset:
    """Index a folder or a zip. docs/data.md lists the layouts."""
    folder, stamps = sources.walk(path)
    findings = Findings()
    found = sources.expand(folder, stamps, findings.unreadable)
    cases = _find_cases(folder, found, findings, track)
    if all("cause" in case for case in cases):
        raise InputError(next(iter(findings.unreadable), f"{path} holds no images."))
    _attach_masks(folder, found, cases, findings)
    claims = _folder_labels(cases)
    _read_sheets(folder, found, cases, claims, findings)
    _settle_labels(cases, claims)
    # Unreadable files came this far to get labels, so that an evaluation can count them.
    findings.unread_cases.extend(
        {fact: case.get(fact, "") for fact in ("id", "label", "split", "cause")}
        for case in cases
        if "cause" in case
    )
    return Dataset(folder, case_table([case for case in cases if "cause" not in case]), findings)


def is_photo(folder: Path, source: Source) -> bool:
    name = source.path.lower()
    if not name.endswith(images.SUFFIXES) or _ANNOTATION.search(name):
        return False
    return not overlays.is_overlay(folder, source)


def unique_ids(paths: list[str]) -> list[str]:
    """The file's name where that is unique; otherwise its path, then its extension too."""
    ids = [stem(path.rpartition("/")[2]) for path in paths]
    for longer in (stem, str):
        counts = Counter(map(comparable, ids))
        ids = [
            longer(p) if counts[comparable(i)] > 1 else i for i, p in zip(ids, paths, strict=True)
        ]
    return ids


def _find_cases(folder: Path, found: list[Source], findings: Findings, track: Track) -> list[Case]:
    cases, seen = [], set()
    photos = [source for source in found if is_photo(folder, source)]
    for source in track(photos, len(photos), "Indexing"):
        *parents, name = stem(source.path).split("/")
        # The root's own name counts only for an official folder: a user's may be called "test".
        named = [folder.name] * folder.name.startswith("ISIC") + parents
        split = next(filter(None, map(_split_of, reversed(named))), "")
        case = {"file": source.file, "member": source.member, "path": source.path, "split": split}
        try:
            digest = images.digest(sources.read(folder, source))
        except InputError as error:
            findings.unreadable.append(str(error))
            cases.append(case | {"cause": str(error)})
            continue
        identity = (name, digest, split, (parents and known_code(parents[-1])) or None)
        if ISIC_ID.fullmatch(name) and identity in seen:
            findings.copies.append(source.path)
            continue
        seen.add(identity)
        cases.append(case | {"digest": digest})
    for case, case_id in zip(cases, unique_ids([case["path"] for case in cases]), strict=True):
        case["id"] = case_id
    return cases


def _attach_masks(folder: Path, found: list[Source], cases: list[Case], findings: Findings) -> None:
    """A mask belongs to the image beside it or, failing that, to the only one of its name."""
    masks = {
        stem(source.path).removesuffix(_MASK_ENDING): source
        for source in found
        if stem(source.path).endswith(_MASK_ENDING)
    }
    by_name = {path.rpartition("/")[2]: source for path, source in masks.items()}
    for case in cases:
        if mask := masks.get(stem(case["path"])) or by_name.get(case["id"]):
            try:
                digest = images.digest(sources.read(folder, mask))
            except InputError as error:
                findings.unreadable.append(str(error))
            else:
                case.update(zip(MASK_COLUMNS, (*mask, digest), strict=True))


def _split_of(name: str) -> str:
    match = _SPLIT_FOLDER.fullmatch(name)
    return _SPLITS[match[1].lower()] if match else ""


def _folder_labels(cases: list[Case]) -> Claims:
    """A folder is a class if it, or a folder beside it, is named after a known diagnosis."""
    members = defaultdict(list)
    for number, case in enumerate(cases):
        members[case["path"].rpartition("/")[0]].append(number)
    chains = {
        name: [PurePosixPath(name), *PurePosixPath(name).parents][:-1] for name in members if name
    }
    class_levels = {
        folder.parent
        for chain in chains.values()
        for folder in chain
        if known_code(folder.name) or folder.name.lower() in ("benign", "malignant")
    }
    claims: Claims = defaultdict(list)
    for name, chain in chains.items():
        folder = next((folder for folder in chain if folder.parent in class_levels), None)
        if folder and not _split_of(folder.name) and (label := parse_label(folder.name)):
            for number in members[name]:
                claims[number].append((label, f"folder {folder}"))
    return claims


def _read_sheets(
    folder: Path, found: list[Source], cases: list[Case], claims: Claims, findings: Findings
) -> None:
    finder, missing = ImageFinder([case["path"] for case in cases]), set()
    for source, table in _tables(folder, found, findings):
        meant = [finder.find(record.values["image"], source.path) for record in table.records]
        if table.faults and any(meant):
            raise InputError(table.faults[0])
        if table.faults:  # it names none of the images, so it is about something else
            findings.ignored_sheets.append(table.faults[0])
            continue
        for record, matches in zip(table.records, meant, strict=True):
            name = record.values["image"]
            if not matches:
                missing.add(name)
            if len(matches) > 1 and not is_isic_id(name):
                files = " and ".join(cases[n]["path"] for n in matches[:2])
                raise InputError(f"{record.place} could mean {files}; give the path in the sheet.")
            for number in matches:
                _apply(record, cases[number], claims[number])
    findings.missing.extend(sorted(missing))


def _tables(
    folder: Path, found: list[Source], findings: Findings
) -> Iterator[tuple[Source, sheets.Table]]:
    for source in found:
        if not source.path.lower().endswith(sheets.SUFFIXES):
            continue
        try:
            content = sources.read(folder, source)
        except InputError as error:
            findings.ignored_sheets.append(str(error))
            continue
        try:
            sheet = sheets.read_sheet(content, source.path)
        except sheets.NotLabels as error:
            if not source.path.lower().endswith(".txt"):  # mostly licences
                findings.ignored_sheets.append(str(error))
            continue
        if sheet.doubt:
            findings.doubtful_sheets.append(sheet.doubt)
        yield from ((source, table) for table in sheet.tables)


def _apply(record: sheets.Record, case: Case, claims: list[tuple[str, str]]) -> None:
    for field, value in record.values.items():
        if field == "label":
            claims.append((value, record.place))
        elif field != "image" and not case.get(field) and value.lower() not in _UNKNOWN:
            case[field] = _tidy(field, value)


def _tidy(field: str, value: str) -> str:
    if field == "split":
        return _split_of(value) or value.lower()
    if field == "age":
        return value if math.isnan(age := sheets.parse_number(value)) else f"{age:g}"
    if field in ("patient", "lesion"):  # pandas writes 101.0 once a column has a gap
        return re.sub(r"^(\d+)[.,]0$", r"\1", value)
    if field == "sex":
        return {"m": "male", "f": "female"}.get(word := squeeze(value), word)
    return value.lower() if field == "site" else value


def _settle_labels(cases: list[Case], claims: Claims) -> None:
    conflicts = []
    for number, given in claims.items():
        label = reconcile({label for label, _ in given}) if given else ""
        if label is None:
            said = ", ".join(f"{label} in {place}" for label, place in given)
            conflicts.append(f"{cases[number]['id']} is {said}")
        cases[number]["label"] = label or ""
    if conflicts:
        more = f"; and {len(conflicts) - 5} more" if len(conflicts) > 5 else ""
        raise InputError(f"Contradictory labels: {'; '.join(conflicts[:5])}{more}.")
