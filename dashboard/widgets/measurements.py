"""Metrics as tables and charts."""

import pandas as pd
import streamlit as st

from dashboard import library, link, visit
from dashboard.text import plain
from engine.drawing import charts, markup
from engine.results import Evaluation, LiveEvaluation, StoredEvaluations
from engine.review import Filters, readouts
from engine.tables import figures_to_csv, to_latex

_CAVEATS = {
    "task2-test": "The Task 2 test set comes mostly from other clinics, and holds almost only"
    " melanomas, nevi and benign keratoses.",
    "-validation": "Validation lesions were not trained on, but the threshold was fitted on them,"
    " so their sensitivity is not an independent test.",
}


def table(figures: pd.DataFrame, name: str, dataset: str, grouped: bool = False) -> None:
    st.html(markup.table(figures, grouped))
    downloads(markup.with_class_names(figures), name, dataset)


def downloads(figures: pd.DataFrame, name: str, dataset: str) -> None:
    with st.container(horizontal=True):
        for kind, ending, write in (("CSV", "csv", figures_to_csv), ("LaTeX", "tex", to_latex)):
            st.download_button(
                kind,
                lambda write=write: write(figures, dataset),  # type: ignore[misc]
                f"{name}.{ending}",
                key=f"{name}-{kind}",
                type="tertiary",
                on_click="ignore",
            )


def stored() -> None:
    found, model = StoredEvaluations(library.current(), visit.models().values()), visit.model()
    if not found.titles:
        st.info("Nothing has been measured yet. Run `lesionlens evaluate`.")
        return
    _headline(found)
    st.subheader("In detail")
    name = link.choice("Measured on", "on", found.titles, resets=("weights",), width=420)
    _overall(found.on(name), found.titles[name])
    versions = {evaluation.title: evaluation for evaluation in found.on(name, model)}
    if not versions:
        st.info(plain(f"{model.title} has not been measured on these cases."))
        return
    title = next(iter(versions))
    if len(versions) > 1:
        title = link.choice("By class for", "weights", {t: t for t in versions}, width=420)
    measured = versions[title]
    at_hand = not visit.is_blind() and found.is_at_hand(name, measured, model, visit.collection())
    _details(measured, found.titles[name], {"evaluation": name} if at_hand else None)


def _headline(found: StoredEvaluations) -> None:
    st.subheader("How well each model finds melanoma and malignancy")
    if not (figures := found.headline()).empty:
        table(figures, "by-evaluation", "", grouped=True)
    said = [
        "An AUC of 0.5 is guessing, and 1 is perfect. Sensitivity is the share of malignant lesions"
        " that a model flags, and specificity the share of benign ones that it lets pass."
    ]
    for ending, caveat in _CAVEATS.items():
        if any(name.endswith(ending) for name in found.titles):
            said.append(caveat)
    st.caption(" ".join(said))
    sources = {
        f"{model.title} was trained on": readouts.trained_on(model)
        or "images that are not recorded"
        for model in visit.models().values()
    }
    st.html(markup.facts(sources))


def live() -> None:
    collection, model, models = visit.collection(), visit.model(), visit.models()
    if not collection.values("label"):
        st.info("These cases have no labels to measure against. Open a dataset under Data.")
        return
    with st.container(horizontal=True):
        selections = Filters.choices(model)["selection"]
        default = LiveEvaluation.default_selection(collection)
        selection = link.choice("Cases", "cases", selections, default, width=300)
        rivals = {n: m.title for n, m in models.items() if m.card.classes == model.card.classes}
        del rivals[model.name]
        rival = link.choice("Compare with", "rival", {"": "No other model"} | rivals, width=200)
    ours = LiveEvaluation(collection, model, selection, visit.track)
    if reason := ours.why_empty():
        st.info(f"There is nothing to measure among these cases: {reason}")
        return
    measured, dataset = ours.measure(), f"{collection.name}: {selection} cases"
    _overall([measured], dataset)
    if rival:
        theirs = LiveEvaluation(collection, models[rival], selection, visit.track)
        count, differences = ours.minus(theirs)
        st.subheader(plain(f"{model.title} minus {rivals[rival]}, on the same {count:,} images"))
        if count:
            table(differences, "difference", dataset)
    _details(measured, dataset, {"selection": selection})
    st.subheader("Subgroups")
    if not (groupings := ours.groupings()):
        st.caption("These cases have no sex, age, site, source or skin type recorded.")
        return
    column = link.choice("By", "by", groupings, width=220)
    table(ours.subgroups(column), f"{model.name}-by-{column}", dataset)
    st.caption("Groups differ in their mix of diagnoses, which alone moves these figures.")


def _overall(evaluations: list[Evaluation], dataset: str) -> None:
    table(Evaluation.side_by_side(evaluations), "overall", dataset)
    st.caption(Evaluation.intervals)


def _details(measured: Evaluation, dataset: str, opens: dict[str, str] | None) -> None:
    """`opens` is the filter that leaves the measured cases, if they are at hand."""
    classes = measured.classes
    st.subheader(plain(f"{measured.title} by class"))
    st.caption(measured.counted)
    table(measured.by_class(), f"{measured.title} by class", dataset)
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
