import streamlit as st

from dashboard import library, readouts, visit
from dashboard.widgets import measurements
from engine.review import summary
from engine.tables import to_csv

collection = visit.collection()
notes = summary.notes_table(collection.notes)
if not library.current().local:
    # The workspace also holds its owner's notes on images that are not being served.
    notes = notes[notes["image"].isin(collection.cases["digest"])]

if visit.is_blind():
    st.info("Switch blind mode off to read everyone's notes.")
elif notes.empty:
    st.info("There are no notes yet. Write one under a case in Compare.")
else:
    st.download_button(
        "Export all notes", to_csv(notes, for_excel=True), "notes.csv", type="primary"
    )
    about, known = notes[["model", "method", "model_key"]].to_numpy(), visit.models()
    # A blind diagnosis with no note is about no map.
    maps = [
        method and readouts.map_title(model, method, key, known) for model, method, key in about
    ]
    classes = map(readouts.class_title, notes["target"], notes["versus"])
    named = notes.assign(Map=maps, Class=list(classes), Reviewer=notes["reviewer"])
    named["Class"] = named["Class"].where(named["Map"] != "", "")
    shown = ["case_id", "Reviewer", "Map", "Class", "verdict", "plausibility", "tags", "text"]
    listed = named[[*shown, "blind_diagnosis", "saved"]].iloc[::-1]
    st.dataframe(
        listed.rename(columns=lambda name: name.replace("_", " ").capitalize()), hide_index=True
    )
    for column, by in zip(st.columns(2), ("Map", "Reviewer"), strict=True):
        with column:
            st.subheader(f"By {by.lower()}")
            measurements.table(summary.tally(named, [by]), f"notes-by-{by.lower()}", "")
    st.subheader("Agreement between reviewers")
    if (pairs := summary.between_reviewers(notes)).empty:
        st.caption("No two reviewers have answered the same question yet.")
    else:
        measurements.table(pairs.round(2).fillna("–"), "agreement", "")
        st.caption("A kappa of 0 is what chance gives, and 1 is full agreement.")
