"""Each benchmark runs in a process and a workspace of its own, so that peak memory is its own."""

import json
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from typing import Annotated, Any

import typer
from tabulate import tabulate

STANDARD = {
    "dense": "peers",
    "masking": "peers",
    "gradcam": "peers",
    "train": "training",
    "precompute": "pipeline",
    "fidelity": "fidelity",
    "shipped": "pipeline",
}
ON_REQUEST = {"data": "pipeline", "precision": "limits", "browser": "browser", "load": "browser"}
ALL = STANDARD | ON_REQUEST


def measure(name: str) -> list[dict[str, Any]]:
    os.dup2(2, 1)  # standard output is for the table alone
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LESIONLENS_HOME"] = f"{scratch}/home"
        benchmark = getattr(import_module(f"scripts.benchmarks.{ALL[name]}"), name)
        return [vars(row) for row in benchmark(scratch)]


def main(
    only: Annotated[list[str] | None, typer.Option(help=", ".join(ALL))] = None,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    if unknown := set(only or ()) - ALL.keys():
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose {', '.join(ALL)}.")
    rows = []
    for name in only or STANDARD:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows += pool.submit(import_module("scripts.benchmarks.__main__").measure, name).result()
    for row in rows:
        row["speedup"] = row["peer_seconds"] and row["peer_seconds"] / row["seconds"]
    print(json.dumps(rows, indent=1) if as_json else tabulate(rows, "keys", floatfmt=".4g"))


if __name__ == "__main__":
    typer.run(main)
