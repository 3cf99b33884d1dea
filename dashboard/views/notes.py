import streamlit as st

from dashboard import readouts, visit
from dashboard.widgets import measurements
from engine.review import summary
from engine.tables import to_csv

if visit.is_blind():
    st.info("Switch blind mode off to read everyone's notes.")
elif (notes := summary.notes_table(visit.collection().notes)).empty:
    st.info("There are no notes yet. Write one under a case in Compare.")
else:
    st.download_button(
        "Export all notes", to_csv(notes, for_excel=True), "notes.csv", type="primary"
    )
    shown = ["case_id", "reviewer", "method", "verdict", "plausibility", "tags", "text"]
    st.dataframe(notes[[*shown, "blind_diagnosis", "saved"]].iloc[::-1], hide_index=True)
    about = notes[["model", "method", "model_key"]].itertuples(index=False)
    maps = [readouts.map_title(model, method, key, visit.models()) for model, method, key in about]
    named = notes.assign(Map=maps, Reviewer=notes["reviewer"])
    for column, by in zip(st.columns(2), ("Map", "Reviewer"), strict=True):
        with column:
            st.subheader(f"By {by.lower()}")
            measurements.table(summary.tally(named, [by]), f"notes-by-{by.lower()}")
    st.subheader("Agreement between reviewers")
    if (pairs := summary.between_reviewers(notes)).empty:
        st.caption("No two reviewers have answered the same question yet.")
    else:
        measurements.table(pairs.round(2).fillna("–"), "agreement")
        st.caption("A kappa of 0 is what chance gives, and 1 is full agreement.")
