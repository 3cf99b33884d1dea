import streamlit as st

from dashboard import library, visit
from dashboard.widgets import measurements
from engine.results import NotesSummary
from engine.tables import to_csv

summary = NotesSummary(visit.collection(), visit.models(), library.current().local)
notes = summary.notes

if visit.is_blind():
    st.info("Switch blind mode off to read everyone's notes.")
elif notes.empty:
    st.info("There are no notes yet. Write one under a case in Compare.")
else:
    st.download_button(
        "Export all notes", to_csv(notes, for_excel=True), "notes.csv", type="primary"
    )
    st.dataframe(summary.newest_first(), hide_index=True)
    for column, by in zip(st.columns(2), ("Map", "Reviewer"), strict=True):
        with column:
            st.subheader(f"By {by.lower()}")
            measurements.table(summary.tally(by), f"notes-by-{by.lower()}", "")
    st.subheader("Agreement between reviewers")
    if (pairs := summary.between_reviewers()).empty:
        st.caption("No two reviewers have answered the same question yet.")
    else:
        measurements.table(pairs, "agreement", "")
        st.caption("A kappa of 0 is what chance gives, and 1 is full agreement.")
