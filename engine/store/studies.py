"""Ablations and fidelity studies: a folder's settings, and the results that the dashboard lists."""

import json
import os
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from engine.data.images import digest
from engine.errors import InputError
from engine.files import write_bytes
from engine.store import migrations, outputs
from engine.store.formats import read_json, write_json
from engine.store.models import SHIPPED
from engine.store.workspace import Workspace

FORMAT = 1
SETTINGS, RESULTS, CASES = "settings.json", "results.json", "cases.parquet"
PIECES = "pieces"
Kind = Literal["ablation", "fidelity"]


def check(folder: Path) -> None:
    """Refuse a folder in which a study would replace a file of the user's.

    No lock is held, since several runs may share a study: each piece has its own.
    """
    outputs.check(outputs.vouched_for(folder / SETTINGS, outputs.json_with("data"), RESULTS, CASES))
    if (folder / PIECES).exists() and not (folder / SETTINGS).exists():
        raise InputError(f"{folder / PIECES} is in the way; move it, or choose another place.")


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Record a new study's settings, or check that the one in `folder` has these very ones."""
    check(folder)
    path = folder / SETTINGS
    if not path.exists() or not path.stat().st_size:
        write_json(path, FORMAT, settings)
    wanted = json.loads(json.dumps(settings))
    saved = migrations.study_settings(read_json(path, FORMAT), wanted)
    if other := [name for name in wanted if saved[name] != wanted[name]]:
        raise InputError(f"{folder} holds a study with other {other[0]}; choose another folder.")


def publish(kind: Kind, folder: Path, results: dict[str, Any], cases: bytes | None = None) -> None:
    """Write the results into `folder`, and a copy into the workspace."""
    name = f"{folder.resolve().name}-{digest(os.fsencode(folder.resolve()))[:6]}"
    for place in (folder, Workspace().home / "studies" / kind / name):
        if cases is not None:
            write_bytes(place / CASES, cases)
        write_json(place / RESULTS, FORMAT, results)


def listed(kind: Kind, workspace: Workspace) -> dict[str, Path]:
    """Folders by name, the shipped ones first."""
    return {
        path.parent.name: path.parent
        for root in (SHIPPED, workspace.home)
        for path in sorted(root.glob(f"studies/{kind}/*/{RESULTS}"))
    }


def read(folder: Path) -> dict[str, Any]:
    return migrations.study_results(read_json(folder / RESULTS, FORMAT))


def read_cases(folder: Path, measure: str, guide: str) -> pd.DataFrame:
    """The `id`, `digest` and `value` of each case behind one figure."""
    return pd.read_parquet(
        folder / CASES, filters=[("measure", "=", measure), ("guide", "=", guide)]
    )
