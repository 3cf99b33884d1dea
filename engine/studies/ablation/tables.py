"""An ablation's results as tables of text, for the terminal and the dashboard."""

from typing import Any

import pandas as pd

from engine.evaluation import papers
from engine.evaluation.report import HEADLINE, TITLES, figure, figure_or_noise

Rows = list[dict[str, Any]]


def protocol(results: dict[str, Any]) -> str:
    recipe, seeds, epochs = results["recipe"], results["seeds"], results["recipe"]["epochs"]
    ours, theirs = len(results["variants"]), len(published_table(results).read())
    return (
        f"Measured here: the {recipe['network']['backbone']} backbone, {epochs:g}"
        f" epoch{'s' * (epochs != 1)} in batches of {recipe['batch_size']},"
        f" {seeds} seed{'s' * (seeds > 1)}, on {results['variants'][0]['images']:,} test"
        f" images of {results['dataset']} whose lesions no variant has met."
        f" {ours} of the paper's {theirs} variants were run."
    )


def noise(results: dict[str, Any]) -> str:
    if results["seeds"] > 1:
        return "The 95% intervals are paired, and resample both lesions and seeds."
    return (
        "The 95% intervals are paired and resample lesions. With one seed they leave out the luck"
        " of training, so even a difference that is not marked may not repeat."
    )


def splitting(results: dict[str, Any]) -> str:
    return (
        f"The baseline, split {results['split_ratio']} and measured on its own test part."
        " The two parts hold different images, so this interval is not paired."
    )


def measured(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame(
        {"Variant": row["title"]}
        | {TITLES[name]: figure(row["overall"][name]) for name in HEADLINE}
        | {"Parameters, M": f"{row['parameters'] / 1e6:.2f}"}
        | {"Multiply-adds, G": f"{row['multiply_adds'] / 1e9:.2f}"}
        for row in rows
    )


def differences(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame(
        {f"Minus {rows[0]['title']}": row["title"]}
        | {TITLES[name]: figure_or_noise(row["difference"][name]) for name in HEADLINE}
        for row in rows[1:]
    )


def published_table(results: dict[str, Any]) -> papers.PublishedTable:
    wanted = results["paper"], results["table"]
    return next(table for table in papers.TABLES if (table.paper, table.number) == wanted)


def beside_published(results: dict[str, Any]) -> pd.DataFrame:
    """Every figure of the paper's table, with ours before it. Both are percentages."""
    theirs, rows = published_table(results).read().set_index("Model"), results["variants"]
    columns = {"Variant": [row["title"] for row in rows]}
    for name, title in TITLES.items():
        if (column := f"{title} %") in theirs:
            ours = [row["overall"][name][0] for row in rows]
            columns[f"{column}, ours"] = ["–" if v is None else f"{100 * v:.2f}" for v in ours]
            columns[f"{column}, published"] = [theirs[column][row["published_as"]] for row in rows]
    return pd.DataFrame(columns)


def by_class(row: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Class": code} | {TITLES[name]: figure(values) for name, values in figures.items()}
        for code, figures in row["per_class"].items()
    )


def published_by_class(results: dict[str, Any], row: dict[str, Any]) -> pd.DataFrame | None:
    """Only the MaLafFormer paper has such a table."""
    for table in papers.TABLES:
        if (table.paper, table.title) == (results["paper"], "Ablation by class"):
            frame = table.read()
            return frame[frame["Model"] == row["published_as"]].drop(columns="Model")
    return None
