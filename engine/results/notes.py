"""Everyone's notes on a collection, as the tables that are shown."""

from collections.abc import Mapping

import pandas as pd

from engine.drawing.words import class_title
from engine.model import Model
from engine.review import Collection, readouts, summary

_LISTED = ["case_id", "Reviewer", "Map", "Class", "verdict", "plausibility", "tags", "text"]


class NotesSummary:
    def __init__(self, collection: Collection, models: Mapping[str, Model], local: bool) -> None:
        """Unless `local`, the owner's notes on images that are not being served are left out."""
        notes = summary.notes_table(collection.notes)
        self.notes = notes if local else notes[notes["image"].isin(collection.cases["digest"])]
        maps, classes = [], []
        for note in self.notes.itertuples():
            # A blind diagnosis with no note is about no map.
            about = note.model, note.method, note.model_key
            maps.append(note.method and readouts.map_title(*about, models))
            classes.append(note.method and class_title(note.target, note.versus))
        self._named = self.notes.assign(Map=maps, Class=classes, Reviewer=self.notes["reviewer"])

    def newest_first(self) -> pd.DataFrame:
        listed = self._named[[*_LISTED, "blind_diagnosis", "saved"]].iloc[::-1]
        return listed.rename(columns=lambda name: name.replace("_", " ").capitalize())

    def tally(self, by: str) -> pd.DataFrame:
        return summary.tally(self._named, [by])

    def between_reviewers(self) -> pd.DataFrame:
        return summary.between_reviewers(self.notes).round(2).fillna("–")
