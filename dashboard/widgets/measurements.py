"""Metrics as tables and charts."""

from typing import Any

import pandas as pd
import streamlit as st

from dashboard import charts, library, link, visit
from dashboard.text import plain
from engine.data.labels import clinical_name
from engine.evaluation import report
from engine.evaluation.predictions import Scored
from engine.evaluation.report import TITLES, figure
from engine.model import Model
from engine.review import filters
from engine.store.evaluations import read_evaluation
from engine.store.models import TEST_RESULTS
from engine.tables import figures_to_csv, to_latex

OFFICIAL = {TEST_RESULTS: "The official ISIC 2018 test set"}
SELECTIONS = {
    "test": "The test split",
    "unseen": "Lesions that the model never met",
    "validation": "The model's validation lesions",
    "held-out": "Images that it never met",
    "all": "All, even those trained on",
}


def table(frame: pd.DataFrame, name: str, dataset: str) -> None:
    if "Class" in frame:
        frame = frame.assign(Class=frame["Class"].map(clinical_name))
    st.html(f'<div class="figures">{frame.to_html(index=False, border=0)}</div>')
    downloads(frame, name, dataset)


def downloads(frame: pd.DataFrame, name: str, dataset: str) -> None:
    with st.container(horizontal=True):
        for kind, ending, write in (("CSV", "csv", figures_to_csv), ("LaTeX", "tex", to_latex)):
            st.download_button(
                kind,
                lambda write=write: write(frame, dataset),  # type: ignore[misc]
                f"{name}.{ending}",
                key=f"{name}-{kind}",
                type="tertiary",
                on_click="ignore",
            )


def stored() -> None:
    """What was shipped with the models, and what `lesionlens evaluate` has added."""
    found: dict[str, dict[str, dict[str, Any]]] = {}
    titles, own = dict(OFFICIAL), []
    for model in visit.models().values():
        for folder in library.current().workspace.evaluations(model.stored):
            if measured := read_evaluation(folder):
                title = _measured_title(model, measured)
                found.setdefault(folder.name, {})[title] = measured
                own += [title] * (model is visit.model())
                titles.setdefault(
                    folder.name, f"{measured['dataset']}: {measured['selection']} cases"
                )
    if not found:
        st.info("Nothing has been measured yet. Run `lesionlens evaluate`.")
        return
    name = link.choice("Measured on", "on", {key: titles[key] for key in found}, width=420)
    _overall(found[name], titles[name])
    model, versions = visit.model(), {title: title for title in found[name] if title in own}
    if not versions:
        st.info(plain(f"{model.title} has not been measured on these images."))
        return
    title = next(iter(versions))
    if len(versions) > 1:
        title = link.choice("By class for", "weights", versions, width=420)
    measured, opens = found[name][title], None
    if measured["model_key"] == model.key and not visit.is_blind():
        # A count is a link only if the open dataset holds exactly the cases behind every count.
        at_hand = filters.confusion_of(visit.collection(), model, visit.evaluated(name))
        opens = {"evaluation": name} if at_hand == measured["confusion"] else None
    _details(measured, title, titles[name], opens)


def _measured_title(model: Model, measured: dict[str, Any]) -> str:
    key = measured["model_key"]
    return model.title if key == model.key else f"{model.title} (earlier weights {key[:8]})"


def live() -> None:
    collection, model, models = visit.collection(), visit.model(), visit.models()
    if not collection.values("label"):
        st.info("These images have no labels to measure against. Open a dataset under Data.")
        return
    with st.container(horizontal=True):
        default = report.default_selection(collection.cases)
        selection = link.choice("Cases", "cases", SELECTIONS, default, width=300)
        rivals = {n: m.title for n, m in models.items() if m.card.classes == model.card.classes}
        del rivals[model.name]
        rival = link.choice("Compare with", "rival", {"": "No other model"} | rivals, width=200)
    everything = _predicted(model, selection)
    kept = report.measured_cases(everything.cases, selection)
    if not kept.any():
        counts = report.describe_counts(report.counts(everything.cases, selection))
        st.info(f"There is nothing to measure among these cases: {counts}")
        return
    measured = report.measure(everything, selection, model.card.calibration)
    dataset = f"{collection.name}: {selection} cases"
    _overall({model.title: measured}, dataset)
    if rival:
        _paired(model, models[rival], everything, selection, dataset)
    _details(measured, model.title, dataset, {"selection": selection})
    st.subheader("Subgroups")
    given = {
        c: title for c, title in report.SUBGROUPS.items() if (everything.cases[c][kept] != "").any()
    }
    if not given:
        st.caption("These cases have no sex, age, site, source or skin type recorded.")
        return
    column = link.choice("By", "by", given, width=220)
    rows = [
        {given[column]: value, "Images": figures["images"]}
        | {TITLES[name]: figure(figures[name]) for name in report.HEADLINE}
        for value, figures in report.subgroups(everything.only(kept), column).items()
    ]
    table(pd.DataFrame(rows), f"{model.name}-by-{column}", dataset)
    st.caption("Groups differ in their mix of diagnoses, which alone moves these figures.")


def _predicted(model: Model, selection: str) -> Scored:
    collection = visit.collection()
    cases = collection.scored(model).cases
    collection.predict(model, cases.index[report.wanted(cases, selection)], visit.track)
    return collection.scored(model)


def _overall(by_model: dict[str, dict[str, Any]], dataset: str) -> None:
    names = dict.fromkeys(name for measured in by_model.values() for name in measured["overall"])
    columns = {
        title: [figure(measured["overall"].get(name, [None] * 3)) for name in names]
        for title, measured in by_model.items()
    }
    table(pd.DataFrame({"": [TITLES[name] for name in names]} | columns), "overall", dataset)
    st.caption(
        "Brackets hold 95% intervals from resampling lesions, or images where lesions are not"
        " recorded. Malignant means melanoma, carcinoma or actinic keratosis."
    )


def _details(
    measured: dict[str, Any], title: str, dataset: str, opens: dict[str, str] | None
) -> None:
    """`opens` is the filter that leaves the measured cases, if they are at hand."""
    classes = list(measured["per_class"])
    st.subheader(plain(f"{title} by class"))
    st.caption(report.describe_counts(measured["counts"]))
    rows = [
        {"Class": code, "Images": sum(counts)} | {TITLES[n]: figure(v) for n, v in values.items()}
        for (code, values), counts in zip(
            measured["per_class"].items(), measured["confusion"], strict=True
        )
    ]
    table(pd.DataFrame(rows), f"{title} by class", dataset)
    # The charts beside the matrix go under it in a narrow window.
    with st.container(horizontal=True):
        matrix = st.container(width=charts.MATRIX_WIDTH)
        roc, calibration = st.container(width=400), st.container(width=330)
    with matrix:
        st.subheader("Confusion matrix")
        chart = charts.confusion(measured["confusion"], classes)
        if not opens:
            st.plotly_chart(chart, config=charts.CONFIG)
        elif points := st.plotly_chart(
            chart, config=charts.CONFIG, on_select="rerun", selection_mode="points"
        )["selection"]["points"]:
            cell = {"label": classes[points[0]["y"]], "predicted": classes[points[0]["x"]]}
            link.go("browse", **link.NO_FILTERS | opens | cell)
        st.caption(
            "Darker is a larger share of the row." + " Click a cell for its cases." * bool(opens)
        )
    with roc:
        st.subheader("ROC")
        st.plotly_chart(charts.roc(measured["roc"]), config=charts.CONFIG)
        st.caption("Each class against the rest; nearer the top left is better.")
    with calibration:
        st.subheader("Calibration")
        st.plotly_chart(charts.reliability(measured["reliability"]), config=charts.CONFIG)
        st.caption("Below the dashed line the model is overconfident. Numbers count images.")


def _paired(model: Model, rival: Model, ours: Scored, selection: str, dataset: str) -> None:
    theirs = _predicted(rival, selection)
    both = report.measured_cases(ours.cases, selection) & report.measured_cases(
        theirs.cases, selection
    )
    st.subheader(plain(f"{model.title} minus {rival.title}, on the same {both.sum():,} images"))
    if not both.any():
        return
    differences = report.paired_difference(ours.only(both), theirs.only(both))
    rows = [
        (TITLES[name], figure(values), "" if report.is_clear(values) else "within noise")
        for name, values in differences.items()
    ]
    table(pd.DataFrame(rows, columns=["", "Difference", "Reading"]), "difference", dataset)
