"""What the commands print."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from engine.progress import Item


def say(message: str) -> None:
    """One line on standard error. A file's name cannot smuggle control characters into it."""
    print("".join(c if c.isprintable() else " " for c in message), file=sys.stderr)


def track(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    from rich import console, markup, progress

    terminal = console.Console(stderr=True)
    if terminal.is_terminal:
        yield from progress.track(items, markup.escape(label), total or None, console=terminal)
        return
    for done, item in enumerate(items, 1):  # a log file gets a line for each tenth of long work
        yield item
        if total >= 1000 and done * 10 // total > (done - 1) * 10 // total:
            say(f"{label}: {done:,} of {total:,}")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from tabulate import tabulate

    print(tabulate(list(rows), header, disable_numparse=True), end="\n\n")


def evaluation(measured: dict[str, Any]) -> None:
    from engine.evaluation.report import TITLES, describe_counts, figure

    print(describe_counts(measured["counts"]), end="\n\n")
    overall = measured["overall"].items()
    table(["", "Value (95% interval)"], ([TITLES[name], figure(value)] for name, value in overall))
    names = list(next(iter(measured["per_class"].values())))
    rows = zip(measured["per_class"].items(), measured["confusion"], strict=True)
    table(
        ["Class", "Images", *(TITLES[name] for name in names)],
        (
            [code, str(sum(counts)), *(figure(values[name], interval=False) for name in names)]
            for (code, values), counts in rows
        ),
    )
    print(f"Stored in {measured['folder']}")


def ablation(results: dict[str, Any]) -> None:
    from engine.studies.ablation import tables

    print(tables.protocol(results), end="\n\n")
    for rows, caption in (
        (results["variants"], tables.noise(results)),
        (results["splits"], tables.splitting(results)),
    ):
        for frame in (tables.measured(rows), tables.differences(rows)):
            if len(frame):
                table(list(frame.columns), frame.to_numpy().tolist())
        if len(rows) > 1:
            print(caption, end="\n\n")


def fidelity(results: dict[str, Any]) -> None:
    from engine.studies.fidelity import findings, scorecard

    card = scorecard.table(results, interval=False)
    table([name.replace(" ", "\n") for name in card.columns], card.to_numpy().tolist())
    print(*findings.sentences(results), sep="\n", end="\n\n")


def dataset(found: dict[str, Any]) -> None:
    print(
        f"{found['images']:,} images, {found['lesions']:,} lesion ids, {found['masks']:,} masks\n"
    )
    classes = found["classes"] | {"(no label)": found["unlabelled"]}
    table(["Class", "Images"], ([label, f"{n:,}"] for label, n in classes.items() if n))
    if found["splits"]:
        table(["Split", "Images"], ([split, f"{n:,}"] for split, n in found["splits"].items()))
    lists = {
        "Named in a sheet but missing": found["missing"],
        "Unreadable": found["unreadable"],
        "Identical images": found["duplicates"],
        "Second copies left out": found["copies_left_out"],
        "Sheets not used": found["ignored_sheets"],
        "Sheets that may be misread": found["doubtful_sheets"],
    } | {f"{k.title()} in two splits": v for k, v in found["shared_between_splits"].items()}
    for title, entries in lists.items():
        print(f"{title}: {len(entries):,}")
        for entry in entries[:5]:
            print(f"  {entry if isinstance(entry, str) else ', '.join(entry)}")
        if len(entries) > 5:
            print("  … (--json lists them all)")
