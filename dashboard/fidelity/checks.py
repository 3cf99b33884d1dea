"""The sanity checks, the planted mark, the two streams and the shortcut audit."""

import streamlit as st

from dashboard.fidelity.study import (
    SHOWN_CASES,
    bullets,
    cases,
    choose_column,
    choose_guide,
    with_references,
    worst_first,
)
from dashboard.text import plain
from dashboard.widgets import measurements
from engine.drawing import charts
from engine.results import FidelityStudy


def sanity(study: FidelityStudy) -> None:
    found = study.results["tests"]["sanity"]
    with st.container(horizontal=True):
        guide = choose_guide(study, column := choose_column(study, "sanity"))
    rows = study.tests.rows("sanity")
    chart, table = st.columns(2)
    with chart:
        if column == "randomised":
            curves = {
                study.guides[name]: (found["shares"], rows[name]["steps"])
                for name in with_references(study, guide, ("rival-cam",))
            }
            x = {"title": "Layers shuffled, from the output down (0: the last alone)"}
            drawn = charts.bands(curves, x | {"tickformat": ".0%"}, "Likeness to the true map", 520)
        else:
            values = {study.guides[name]: row[column] for name, row in rows.items()}
            drawn = charts.bars({"": values}, "Likeness to the true map", percent=False)
        st.plotly_chart(drawn, config=charts.CONFIG)
        st.caption(
            f"{study.columns[column].meaning} Likeness is the rank correlation over the 625 patches"
            + (", whatever its sign." if column == "randomised" else ".")
        )
    with table:
        measurements.table(study.tests.sanity(column), f"sanity-{column}", study.dataset)
    cases(study, column, guide)


def planted_mark(study: FidelityStudy) -> None:
    found = study.results["tests"]["planted-mark"]
    bullets(study.sentences("planted-mark"))
    learnt = " and ".join(
        f"{study.model(role)} in {right[0]:.0%}" for role, right in found["pairs_right"].items()
    )
    st.markdown(
        plain(
            f"Each model was retrained on {found['training_images']} phantoms in which a small"
            " blue dot, among dots of other colours, decides the class. Of"
            f" {found['images']} new phantoms, each shown with and without it, they got both right:"
            f" {learnt}."
        )
    )
    bars, figures = study.tests.planted_mark()
    chart, table = st.columns(2)
    chart.plotly_chart(charts.bars(bars, "Share"), config=charts.CONFIG)
    with table:
        measurements.table(figures, "planted-mark", "synthetic phantoms")
        st.caption(f"An even map would put {found['near_by_chance']:.0%} of its support there.")
    if "seeds" in found:  # results from before 0.2.2 do not name their phantoms
        _phantoms(study)


def _phantoms(study: FidelityStudy) -> None:
    guide = choose_guide(study, "found")
    st.subheader(plain(f"{study.guides[guide]}: cases"))
    row = study.tests.rows("planted-mark")[guide]
    phantoms = study.tests.phantoms(guide, worst_first(), SHOWN_CASES)
    for place, (picture, hit) in zip(st.columns(SHOWN_CASES), phantoms, strict=False):
        place.image(picture, "Found" if hit else "Missed", output_format="PNG")
    st.caption(
        "Synthetic phantoms. The blue dot is the mark, and the frame is the method's best patch,"
        f" whose middle lies {row['distance'][0]:.0f} pixels from it on average, of"
        f" {study.tests.phantom_side}."
    )


def streams(study: FidelityStudy) -> None:
    bullets(study.sentences("streams"))
    bars, figures = study.tests.streams()
    chart, table = st.columns(2)
    chart.plotly_chart(
        charts.bars(bars, "Change, relative to the map's size"), config=charts.CONFIG
    )
    with table:
        measurements.table(figures, "streams", study.dataset)
        st.caption(
            "The change of colour turns the hue and alters the saturation, and keeps the luminance."
            " The blur is a Gaussian of 1.5 pixels in 224. Training can push the two maps apart, as"
            " it did for the shipped model, so a low correlation does not show what they mean."
        )


def shortcuts(study: FidelityStudy) -> None:
    guide = choose_guide(study, "on-lesion")
    row, (bars, figures) = study.tests.rows("shortcuts")[guide], study.tests.zones(guide)
    chart, table = st.columns([2, 3])
    chart.plotly_chart(charts.bars(bars, "Share"), config=charts.CONFIG)
    with table:
        measurements.table(figures, f"zones-{guide}", study.dataset)
        st.caption(
            "The share of the support for the predicted class, on the share of the area."
            f" {row['images']:,} images that have a lesion mask and that no model was trained on."
        )
    cases(study, "on-lesion", guide)
    st.caption("A case's score is the share of its support on the lesion or its border.")
    st.subheader("Artefacts drawn onto the image")
    measurements.table(study.tests.artefacts(), "artefacts", study.dataset)
    st.caption(
        "Only the eight dark hairs cross the lesion. These are drawings, not real artefacts."
    )
