"""The masking tests, and training on key regions."""

import pandas as pd
import streamlit as st

from dashboard import charts, link
from dashboard.fidelity.study import Shown
from dashboard.text import plain
from engine.evaluation.report import TITLES, figure, figure_or_noise
from engine.masking.fills import FILLS
from engine.studies.fidelity import scorecard

_ACCURACIES = {name: TITLES[name] for name in ("accuracy", "balanced_accuracy")}
_PROBABILITY = {"probability": "Probability of its class"}
_LEARNERS = {"local": "Local (compact BagNet)", "global": "Global (ResNet-18)"}


def equal_area(study: Shown) -> None:
    with st.container(horizontal=True):
        guide = study.choose_guide(column := study.choose_column("masking"))
        fills = {name: FILLS[name] for name in study.results["tests"]["masking"]["fills"]}
        fills = ({scorecard.ALL_FILLS: "All, averaged"} if len(fills) > 1 else {}) | fills
        fill = link.choice("Fill", "fill", fills, width=190)
        metric = link.choice("Measured as", "metric", _PROBABILITY | _ACCURACIES, width=230)
    rows = {row["guide"]: row for row in scorecard.area_rows(study.results, column, fill)}
    deleting, judge = column.startswith("deletion"), study.model(rows[guide]["judge"])
    shares = study.results["tests"]["masking"]["shares"]
    curves = {
        study.guides[name]: (shares, rows[name]["curves"][metric])
        for name in study.with_references(guide, ("rival-cam", "centre", "random"))
    }
    chart, table = st.columns(2)
    with chart:
        x = {"title": "Area hidden" if deleting else "Area shown", "tickformat": ".0%"}
        y = f"{judge}: {(_PROBABILITY | _ACCURACIES)[metric].lower()}"
        st.plotly_chart(charts.bands(curves, x, y, height=520), config=charts.CONFIG)
        st.caption(
            f"Patches are {'hidden' if deleting else 'shown'} best first until they cover the area."
            f" A true map's curve lies {'below' if deleting else 'above'} the random one, but so"
            " does that of a map that only finds the lesion, as the centre's shows. Bands are 95%"
            " intervals by lesion."
        )
    with table:
        frame = pd.DataFrame(
            {"Method": study.guides[name], "Area under the curve": figure(row["under"][metric])}
            | {"Better than random by": figure_or_noise(row["margin"][metric]) * (name != "random")}
            for name, row in rows.items()
        )
        study.table(frame, f"{column}-{fill}")
    study.cases(column, guide)
    st.caption("A case's score is its margin over random patches in probability, over the fills.")


def patches(study: Shown) -> None:
    metric = link.choice("Measured as", "metric", _ACCURACIES | _PROBABILITY, width=230)
    rows, counts = (study.results["tests"]["masking"][part] for part in ("patches", "counts"))
    judges = dict.fromkeys(row["judge"] for row in rows)
    for place, role in zip(st.columns(2), judges, strict=False):
        own = [row for row in rows if row["judge"] == role]
        curves = {study.guides[row["guide"]]: (counts, row["curves"][metric]) for row in own}
        with place:
            st.subheader(plain(f"Judged by {study.model(role)}"))
            y = (_ACCURACIES | _PROBABILITY)[metric]
            chart = charts.bands(curves, {"title": "Patches hidden"}, y, height=480)
            st.plotly_chart(chart, config=charts.CONFIG, key=role)
            frame = pd.DataFrame(
                {
                    "After 20 patches": study.guides[row["guide"]],
                    "Area": f"{row['covered'][-1]:.0%}",
                }
                | {title: figure(row["curves"][name][-1]) for name, title in _ACCURACIES.items()}
                for row in own
            )
            study.table(frame, f"patches-{role}")
    st.caption(
        "The ECT-BoFM paper's Figure 4, with the mean colour as fill. Patches may overlap, so the"
        " methods hide different areas; only the equal-area curves compare them fairly."
    )


def key_regions(study: Shown) -> None:
    found = study.results["tests"]["key-regions"]
    study.say("key-regions")

    def kept(row: dict) -> str:
        if not row["guide"]:
            return "The whole image"
        title = study.guides.get(row["guide"], next(iter(study.guides.values())))
        return f"{row['patches']} patches: {title}" + ", layout only" * row["bare"]

    runs = {
        title: [r for r in found["runs"] if r["learner"] == n] for n, title in _LEARNERS.items()
    }
    bars = {title: {kept(r): r["balanced_accuracy"] for r in rows} for title, rows in runs.items()}
    st.plotly_chart(charts.bars(bars, "Balanced accuracy"), config=charts.CONFIG)
    frame = pd.DataFrame(
        {"Learner": learner, "Trained and tested on": kept(row), "Area": f"{row['kept']:.0%}"}
        | {title: figure(row[name]) for name, title in _ACCURACIES.items()}
        | {
            "Balanced, minus random": figure_or_noise(row["minus_random"])
            * (row["condition"] != "random")
        }
        for learner, rows in runs.items()
        for row in rows
    )
    study.table(frame, "key-regions")
    chance = 1 / sum(count > 0 for count in study.results["sample"]["classes"].values())
    st.caption(
        f"The ECT-BoFM paper's Figure 5, from {found['epochs']:g}-epoch runs with one seed; the"
        " intervals leave out the luck of training. Patches are chosen for the predicted class,"
        " never the label, so their layout can carry the chooser's answer. The layout-only rows"
        f" measure that, and guessing scores {chance:.0%}."
    )
