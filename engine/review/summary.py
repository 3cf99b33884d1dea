"""Notes as tables: for export, by method, by reviewer, and between reviewers."""

from itertools import combinations

import numpy as np
import pandas as pd

from engine.store.notes import Note, Notes, Topic


def notes_table(notes: Notes) -> pd.DataFrame:
    """One row a note, with the reviewer's blind diagnosis where there was one."""
    rows = [
        vars(note) | {"tags": ", ".join(note.tags), "region": "drawn" if note.region else ""}
        for note in notes.latest()
    ]
    table = pd.DataFrame(rows, columns=list(Note.__dataclass_fields__), dtype="str")
    blind = notes.blind_diagnoses().rename(columns={"diagnosis": "blind_diagnosis"})
    table = table.merge(blind, "outer", ["reviewer", "image"], suffixes=("", "_blind"))
    for column in ("case_id", "saved"):
        table[column] = table[column].fillna(table.pop(f"{column}_blind"))
    # Notes from format 1 may spell one reviewer in several ways.
    spellings = {name: notes.spelling(name) for name in table["reviewer"].unique()}
    table["reviewer"] = table["reviewer"].map(spellings)
    return table.fillna("").sort_values("saved", kind="stable", ignore_index=True)


def tally(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    noted = table[table["method"] != ""]
    counts = {"Notes": noted["method"] != ""}
    for column, answers in (
        ("verdict", ("agree", "disagree", "unsure")),
        ("plausibility", ("plausible", "implausible")),
    ):
        counts |= {answer.title(): noted[column] == answer for answer in answers}
    return pd.concat([noted[by], pd.DataFrame(counts)], axis=1).groupby(by).sum().reset_index()


def between_reviewers(table: pd.DataFrame) -> pd.DataFrame:
    """For each pair and question: what both answered, how often alike, and Cohen's kappa."""
    questions = {
        "Verdict on the prediction": ("verdict", ["image", "model_key"]),
        "Plausibility of the map": ("plausibility", list(Topic._fields)),
        "Blind diagnosis": ("blind_diagnosis", ["image"]),
    }
    rows = []
    for question, (column, item) in questions.items():
        given = table[table[column] != ""].drop_duplicates([*item, "reviewer"], keep="last")
        answers = given.pivot(index=item, columns="reviewer", values=column)
        for first, second in combinations(answers.columns, 2):
            both = answers[[first, second]].dropna()
            if len(both):
                alike = (both[first] == both[second]).mean()
                shares = (both[name].value_counts(normalize=True) for name in (first, second))
                chance = next(shares).mul(next(shares)).sum()
                kappa = (alike - chance) / (1 - chance) if chance < 1 else np.nan
                rows.append((question, first, second, len(both), alike, kappa))
    columns = ["Question", "Reviewer", "With", "Both answered", "Same answer", "Cohen's kappa"]
    return pd.DataFrame(rows, columns=columns)
