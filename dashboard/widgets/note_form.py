"""Taking a note on a case: its answers, its region and the lists that it is pinned to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dashboard import link, visit
from dashboard.text import plain
from dashboard.widgets import components
from engine.errors import InputError
from engine.review import UPLOADS, Drafts, MapView, OpenCase, Topic, readouts


def pin(case: OpenCase) -> None:
    notes, row = case.collection.notes, case.row
    lists = notes.lists()
    pinned = [name for name, images in lists.items() if row.digest in images]

    def changed(chosen: list[str]) -> None:
        for name in set(pinned) - set(chosen):
            notes.unpin(name, row.digest)
        for name in set(chosen) - set(pinned):
            if name.strip():
                notes.pin(name[:100], row.digest, row.id)

    if not visit.is_blind():
        st.multiselect(
            "Pinned to",
            list(lists),
            pinned,
            accept_new_options=True,
            placeholder="Choose or name a list",
            width=260,
            **link.mirror(f"pins-{row.digest}", pinned, changed),
        )


@dataclass(frozen=True)
class NoteForm:
    """The visitor's note on the map that is chosen under "About the map"."""

    case: OpenCase
    topics: dict[str, Topic]  # by what the address calls them
    topic: Topic
    private: bool

    @classmethod
    def among(cls, case: OpenCase, views: Sequence[MapView]) -> "NoteForm":
        """The maps in view, then any other that the visitor has a note or a draft on."""
        private = link.get("source") == UPLOADS
        topics = {f"{view.model.name}:{view.method.name}": view.topic for view in views}
        for topic in visit.desk().drafts_on(private).topics(visit.reviewer(), case.row.digest):
            if topic not in topics.values():
                topics[":".join(topic[1:])] = topic
        # A link may name a map by someone else's note, and that is no error.
        if link.get("about") not in topics:
            link.put(about="")
        return cls(case, topics, topics[link.get("about", next(iter(topics)))], private)

    @property
    def drafts(self) -> Drafts:
        return visit.desk().drafts_on(self.private)

    @property
    def has_region(self) -> bool:
        return bool(self.drafts.note(visit.reviewer(), self.topic).region)

    @property
    def region(self) -> np.ndarray:
        return self.drafts.region(visit.reviewer(), self.topic)

    @property
    def about(self) -> dict[str, Any]:
        """What every message about this note says."""
        return {"topic": self.topic, "case": self.case.row.id, "private": self.private}

    def draw_region_tools(self, views: Sequence[MapView]) -> None:
        scores, tools = st.columns([3, 2])
        with tools:
            title = readouts.topic_title(self.topic, visit.models())
            st.caption(plain(f"The region is saved with your note on {title}."))
            self._region_tools()
        if not (region := self.region).any():
            scores.info(
                "Draw around a structure on any picture, and each map is scored against it."
            )
            return
        rows = [
            (view.title, found.inside, found.auc, "yes" if found.peak_inside else "no")
            for view in views
            if not view.withheld and not view.pending
            for found in [view.agreement(region)]
        ]
        table = pd.DataFrame(rows, columns=["Map", "Share inside", "Pixel AUC", "Peak inside"])
        scores.dataframe(table.round(2), hide_index=True)
        scores.caption(f"Chance would give a share of {region.mean():.2f} and an AUC of 0.5.")

    def _region_tools(self) -> None:
        # Not `self`, or the callbacks would keep the photo in memory.
        drafts, topic, aspect = self.drafts, self.topic, self.case.aspect
        key = f"mask-{'-'.join(topic)}"

        def use(region: bytes) -> None:
            drafts.edit(topic, region=region)

        def imported() -> None:
            if file := st.session_state[key]:
                try:
                    drafts.import_region(topic, file.getvalue(), file.name, aspect)
                except InputError as error:
                    st.toast(plain(str(error)), duration="long")

        st.file_uploader(
            "Or import a structure's mask, white on black", key=key, on_change=imported
        )
        if self.has_region:
            st.button("Clear the region", on_click=use, args=(b"",))
        elif other := self.other_region():
            st.button("Use the region of my other note", on_click=use, args=(other,))

    def other_region(self) -> bytes:
        drawn = (self.drafts.note(visit.reviewer(), t).region for t in self.topics.values())
        return next(filter(None, drawn), b"")

    def draw(self) -> None:
        st.subheader("Notes")
        form, written = st.columns(2)
        models, reviewer, drafts = visit.models(), visit.reviewer(), self.drafts
        titles = {name: readouts.topic_title(t, models) for name, t in self.topics.items()}
        with form:
            link.choice("About the map", "about", titles)
            answers = drafts.note(reviewer, self.topic).answers
            del answers["region"]
            saved = "Saved with your uploads, not on disk." if self.private else "Saved."
            components.note(
                about=self.about,
                answers=answers,
                unsaved=drafts.is_unsaved(reviewer, self.topic),
                saved=saved if drafts.notes.own(reviewer, self.topic) else "",
            )
        for name, topic in self.topics.items():
            if topic != self.topic and drafts.is_unsaved(reviewer, topic):
                label = plain(f"Go back to your unsaved note on {titles[name]}")
                written.button(label, key=f"to-{name}", on_click=link.put, kwargs={"about": name})
        if entries := drafts.notes.latest(self.case.row.digest):
            written.html(readouts.notes(entries, models))
