"""The sanity checks, the planted mark, the two streams and the shortcut audit."""

import pandas as pd
import streamlit as st

from dashboard import charts
from dashboard.fidelity.study import SHOWN_CASES, Shown, worst_first
from dashboard.text import plain
from dashboard.widgets import measurements
from engine.data.labels import clinical_name
from engine.evaluation.report import figure, figure_or_noise
from engine.studies.fidelity import marks
from engine.studies.fidelity.scorecard import COLUMNS


def sanity(study: Shown) -> None:
    found = study.results["tests"]["sanity"]
    with st.container(horizontal=True):
        guide = study.choose_guide(column := study.choose_column("sanity"))
    rows = {row["guide"]: row for row in found["guides"]}
    chart, table = st.columns(2)
    with chart:
        if column == "randomised":
            curves = {
                study.guides[name]: (found["shares"], rows[name]["steps"])
                for name in study.with_references(guide, ("rival-cam",))
            }
            x = {"title": "Layers shuffled, from the output down (0: the last alone)"}
            drawn = charts.bands(curves, x | {"tickformat": ".0%"}, "Likeness to the true map", 520)
        else:
            values = {study.guides[name]: row[column] for name, row in rows.items()}
            drawn = charts.bars({"": values}, "Likeness to the true map", percent=False)
        st.plotly_chart(drawn, config=charts.CONFIG)
        st.caption(
            f"{COLUMNS[column].meaning} Likeness is the rank correlation over the 625 patches"
            + (", whatever its sign." if column == "randomised" else ".")
        )
    with table:
        frame = pd.DataFrame(
            {"Method": study.guides[name], "Images": row["images"]}
            | {COLUMNS[column].title: figure(row[column])}
            for name, row in rows.items()
        )
        study.table(frame, f"sanity-{column}")
    study.cases(column, guide)


def planted_mark(study: Shown) -> None:
    found = study.results["tests"]["planted-mark"]
    study.say("planted-mark")
    learnt = " and ".join(
        f"{study.model(role)} in {right[0]:.0%}" for role, right in found["pairs_right"].items()
    )
    st.markdown(
        plain(
            f"Each network was retrained on {found['training_images']} phantoms in which a small"
            " blue dot, among dots of other colours, decides the class. Of"
            f" {found['images']} new phantoms, each shown with and without it, they got both right:"
            f" {learnt}."
        )
    )
    titles = {"found": "The best patch holds the mark", "near": "Support within a patch of it"}
    rows = {study.guides[row["guide"]]: row for row in found["guides"]}
    bars = {title: {guide: row[n] for guide, row in rows.items()} for n, title in titles.items()}
    chart, table = st.columns(2)
    chart.plotly_chart(charts.bars(bars, "Share"), config=charts.CONFIG)
    with table:
        frame = pd.DataFrame(
            {"Method": guide} | {title: figure(row[name]) for name, title in titles.items()}
            for guide, row in rows.items()
        )
        measurements.table(frame, "planted-mark", "synthetic phantoms")
        st.caption(f"An even map would put {found['near_by_chance']:.0%} of its support there.")
    if "seeds" in found:  # results from before 0.2.2 do not name their phantoms
        _phantoms(study, found)


def _phantoms(study: Shown, found: dict) -> None:
    guide = study.choose_guide("found")
    st.subheader(plain(f"{study.guides[guide]}: cases"))
    row = next(row for row in found["guides"] if row["guide"] == guide)
    cases = zip(row["hits"], found["seeds"], row["best"], strict=True)
    ranked = sorted(cases, reverse=not worst_first())
    for place, (hit, seed, window) in zip(st.columns(SHOWN_CASES), ranked, strict=False):
        place.image(marks.framed(seed, window), "Found" if hit else "Missed", output_format="PNG")
    st.caption(
        "Synthetic phantoms. The blue dot is the mark, and the frame is the method's best patch,"
        f" whose middle lies {row['distance'][0]:.0f} pixels from it on average, of {marks.SIDE}."
    )


def streams(study: Shown) -> None:
    found = study.results["tests"]["streams"]
    study.say("streams")
    families = {"": "Evidence", "paper_": "The paper's map"}
    bars = {
        title: {
            f"{family_title}, {name}": found[f"{family}{stream}_to_{edit}"]
            for family, family_title in families.items()
            for stream, name in (("cti", "colour-texture"), ("ei", "edge"))
        }
        for edit, title in (("colour", "Response to colour"), ("blur", "Response to blur"))
    }
    chart, table = st.columns(2)
    chart.plotly_chart(
        charts.bars(bars, "Change, relative to the map's size"), config=charts.CONFIG
    )
    with table:
        study.table(pd.DataFrame(bars).map(figure).reset_index(names="Map"), "streams")
        st.caption(
            "The change of colour turns the hue and alters the saturation, and keeps the luminance."
            " The blur is a Gaussian of 1.5 pixels in 224. Training can push the two maps apart, as"
            " it did for the shipped model, so a low correlation does not show what they mean."
        )


def shortcuts(study: Shown) -> None:
    found, guide = study.results["tests"]["shortcuts"], study.choose_guide("on-lesion")
    row = next(row for row in found["guides"] if row["guide"] == guide)
    names = {code: clinical_name(code) if code else "All classes" for code in found["area"]}
    chart, table = st.columns([2, 3])
    with chart:
        parts = {"Support": row["zones"][""], "Area": found["area"][""]}
        bars = {title: dict(zip(found["zones"], v, strict=True)) for title, v in parts.items()}
        st.plotly_chart(charts.bars(bars, "Share"), config=charts.CONFIG)
    with table:
        frame = pd.DataFrame(
            {"Recorded diagnosis": name}
            | {
                zone: "–" if support is None else f"{support:.0%} on {area:.0%}"
                for zone, (support, *_), (area, *_) in zip(
                    found["zones"], row["zones"][code], found["area"][code], strict=True
                )
            }
            for code, name in names.items()
        )
        study.table(frame, f"zones-{guide}")
        st.caption(
            "The share of the support for the predicted class, on the share of the area."
            f" {row['images']:,} images that have a lesion mask and that no model was trained on."
        )
    study.cases("on-lesion", guide)
    st.caption("A case's score is the share of its support on the lesion or its border.")
    st.subheader("Artefacts drawn onto the image")
    changes = {
        "accuracy": "Change in accuracy",
        "balanced_accuracy": "In balanced accuracy",
        "malignant": "In probability of malignancy",
    }
    frame = pd.DataFrame(
        {"Model": study.model(row["role"]), "Artefact": row["artefact"]}
        | {"Answers changed": figure(row["changed"])}
        | {title: figure_or_noise(row[name]) for name, title in changes.items()}
        for row in found["artefacts"]
    )
    study.table(frame, "artefacts")
    st.caption(
        "Only the eight dark hairs cross the lesion. These are drawings, not real artefacts."
    )
