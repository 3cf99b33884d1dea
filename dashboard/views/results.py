import streamlit as st

from dashboard import link, visit
from dashboard.widgets import ablations, measurements, model_cards
from engine.results import PUBLISHED

VIEWS = {
    "measured": "Measured",
    "dataset": "On the open dataset",
    "ablations": "Ablations",
    "published": "As published",
    "models": "Models and runs",
}

view = link.tabs("show", VIEWS)
if view == "measured":
    measurements.stored()
elif view == "dataset":
    if visit.is_blind():
        st.info("Switch blind mode off to see results on these cases.")
    else:
        measurements.live()
elif view == "ablations":
    ablations.draw()
elif view == "models":
    model_cards.draw()
else:
    st.info("These figures are the papers' own, as published. LesionLens did not measure them.")
    for column, paper in zip(st.columns(2), ("ECT-BoFM", "MaLafFormer"), strict=True):
        with column:
            for table in (table for table in PUBLISHED if table.paper == paper):
                st.subheader(f"{paper}: {table.title.lower().replace('isic', 'ISIC')}")
                st.caption(f"Published, Table {table.number}. {table.protocol}")
                name = f"{paper}-table-{table.number}-published"
                measurements.table(table.read(), name, f"As published. {table.protocol}")
