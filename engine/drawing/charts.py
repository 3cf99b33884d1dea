"""Data in, a Plotly figure out. Pages, reports and notebooks use the same ones."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, Protocol

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.data.labels import clinical_name, ordered

MATRIX_WIDTH = 560  # any narrower, and counts of four figures run into each other
CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "resetScale2d"]],
    "toImageButtonOptions": {"format": "svg"},  # vector, so any print size
}
# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#b5a900", "#7a5195")
_GREY = "#8a9597"
_SHARE = {"range": [-0.02, 1.02], "tickformat": ".0%"}


class Curve(Protocol):
    """All that a chart needs of a masking curve."""

    @property
    def area(self) -> np.ndarray: ...

    @property
    def probability(self) -> np.ndarray: ...


def _name(label: str) -> str:
    return escape(clinical_name(label), quote=False)  # Plotly reads links and tags in text


def _figure(traces: Sequence[Any], x: dict, y: dict, height: int = 430, **layout: Any) -> go.Figure:
    base = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "y": -0.2},
        "font": {"size": 14},
        "colorway": COLOURS,
        "xaxis": x | {"automargin": True},
        "yaxis": y | {"automargin": True},
    }
    return go.Figure(list(traces), base | layout)


def _line(x: Any, y: Any, name: str, colour: str, **style: Any) -> go.Scatter:
    dash = "dash" if colour == _GREY else "solid"
    style = {"mode": "lines"} | style
    return go.Scatter(
        x=list(x), y=list(y), name=name, line={"color": colour, "dash": dash}, **style
    )


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def masking(curves: Mapping[str, Curve], measure: str, keep: bool, flag: str = "") -> go.Figure:
    """The same curves twice: by the number of patches, and by the area that they cover."""
    traces, verb = [], "kept" if keep else "removed"
    for number, (title, curve) in enumerate(curves.items()):
        colour = _GREY if title.startswith("Random") else _colour(number)
        for axis, x in (("x", range(len(curve.area))), ("x2", curve.area)):
            style = {"xaxis": axis, "legendgroup": title, "showlegend": axis == "x"}
            traces.append(_line(x, curve.probability, _name(title), colour, **style))
    return _figure(
        traces,
        {"title": f"Patches {verb}", "domain": [0, 0.47]},
        {"title": _name(measure)} | _SHARE,
        xaxis2={"title": f"Area {verb}", "domain": [0.53, 1], "tickformat": ".0%", "anchor": "y"},
        title={"text": _name(flag), "font": {"size": 13, "color": COLOURS[0]}, "x": 0},
        showlegend=True,
    )


def bands(
    curves: Mapping[str, tuple[Sequence[float], Sequence[Any]]], x: dict, y: str, height: int
) -> go.Figure:
    """Each curve is its x values, and a [value, low, high] for each."""
    traces = []
    for number, (title, (along, triples)) in enumerate(curves.items()):
        colour = _GREY if title.startswith("Random") else _colour(number)
        value, low, high = zip(*triples, strict=True)
        band = {"fill": "toself", "opacity": 0.15, "hoverinfo": "skip", "showlegend": False}
        outline = [*along, *reversed(along)], [*low, *reversed(high)]
        traces.append(
            _line(*outline, "", colour, mode="none", fillcolor=colour, legendgroup=title, **band)
        )
        traces.append(_line(along, value, _name(title), colour, legendgroup=title))
    return _figure(traces, x, {"title": _name(y)} | _SHARE, height)


def bars(groups: Mapping[str, Mapping[str, Any]], title: str, percent: bool = True) -> go.Figure:
    """Each group holds a [value, low, high] for each row."""
    traces = []
    for name, rows in groups.items():
        value, low, high = np.array(list(rows.values()), float).T
        errors = {"array": high - value, "arrayminus": value - low, "thickness": 1, "width": 2}
        style = {"orientation": "h", "error_x": errors | {"color": _GREY}, "showlegend": bool(name)}
        traces.append(go.Bar(x=value, y=list(map(_name, rows)), name=_name(name), **style))
    x = {"title": title, "tickformat": ".0%" if percent else ".1f"}
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom"}
    height = 150 + len(rows) * (14 + 10 * len(groups))
    return _figure(
        traces, x, {"autorange": "reversed"}, height, legend=legend, colorway=COLOURS[1::2]
    )


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> go.Figure:
    """Clear markers lie over the cells, since Streamlit reports no clicks on a heatmap."""
    table, names = np.array(counts), [_name(code) for code in classes]
    shares = (table / table.sum(1, keepdims=True).clip(1)).ravel()
    rows, columns = np.divmod(np.arange(table.size), len(classes))
    cells = go.Scatter(
        x=columns.tolist(),
        y=rows.tolist(),
        mode="markers+text",
        text=[str(count) for count in table.ravel()],
        textfont={"color": np.where(shares > 0.5, "#fff", "#1d2729").tolist()},
        hovertext=[
            f"{share:.0%} of {names[row]} called {names[column]}"
            for share, row, column in zip(shares, rows, columns, strict=True)
        ],
        hoverinfo="text",
        marker={"symbol": "square", "size": min(280 / len(classes), 60), "color": "rgba(0,0,0,0)"},
        showlegend=False,
    )
    shades = go.Heatmap(
        z=shares.reshape(table.shape).tolist(),
        colorscale=[[0, "#eef3f3"], [1, "#0b5a63"]],
        zmin=0,
        zmax=1,
        xgap=2,
        ygap=2,
        showscale=False,
        hoverinfo="skip",
    )
    axis = {"tickvals": list(range(len(names))), "ticktext": names, "fixedrange": True}
    axis |= {"showgrid": False, "zeroline": False}
    return _figure(
        [shades, cells],
        axis | {"title": "Predicted", "tickangle": -35, "range": [-0.5, len(names) - 0.5]},
        axis | {"title": "Recorded diagnosis", "range": [len(names) - 0.5, -0.5]},
        height=480,
    )


def roc(curves: Mapping[str, Sequence[Sequence[float]]]) -> go.Figure:
    traces = [
        _line(x, y, _name(code), _colour(i)) for i, (code, (x, y)) in enumerate(curves.items())
    ]
    chance = _line([0, 1], [0, 1], "Chance", _GREY, showlegend=False)
    x, y = {"title": "False positive rate"} | _SHARE, {"title": "Recall"} | _SHARE
    return _figure([*traces, chance], x, y, 480, legend={"x": 1, "y": 0.03, "xanchor": "right"})


def reliability(bins: Sequence[Sequence[float]]) -> go.Figure:
    count, confidence, right = np.array(bins)[:, np.array(bins[0]) > 0]
    style = {"mode": "lines+markers+text", "textposition": "top left", "cliponaxis": False}
    labels = [f"{n:.0f}" for n in count]
    traces = [
        _line([0, 1], [0, 1], "Honest", _GREY),
        _line(confidence / count, right / count, "Measured", COLOURS[1], text=labels, **style),
    ]
    x, y = {"title": "Confidence"} | _SHARE, {"title": "Share that was right"} | _SHARE
    return _figure(traces, x, y, 480, showlegend=False)


def history(epochs: pd.DataFrame, columns: Sequence[str]) -> go.Figure:
    traces = [
        _line(
            epochs["epoch"], epochs[name], name.replace("_", " "), _colour(i), mode="lines+markers"
        )
        for i, name in enumerate(columns)
    ]
    return _figure(traces, {"title": "Epoch"}, {}, 320, legend={"orientation": "h", "y": 1.15})


def embedding(cases: pd.DataFrame, labels: Sequence[str], lasso: Sequence[float]) -> go.Figure:
    """`labels` are the whole dataset's, so that no filter changes a colour.

    Every case is drawn and the legend hides none, so a lasso takes just the points seen in it.
    """
    scatter, traces = go.Scattergl if len(cases) > 2000 else go.Scatter, []
    for number, label in enumerate((*ordered(labels), "")):
        if len(part := cases[cases["label"] == label]):
            marker = {"size": 6, "opacity": 0.7, "color": _colour(number) if label else _GREY}
            style = {"mode": "markers", "marker": marker, "hoverinfo": "name"}
            traces.append(
                scatter(x=part["x"], y=part["y"], name=_name(label) or "No label", **style)
            )
    traces.sort(key=lambda trace: -len(trace.x))  # rare classes on top
    if lasso:
        closed = [*lasso, *lasso[:2]]
        traces.append(_line(closed[::2], closed[1::2], "Lasso", _GREY))
    hidden = {"visible": False}
    legend = {"orientation": "v", "itemclick": False, "itemdoubleclick": False}
    return _figure(traces, hidden, hidden, dragmode="lasso", legend=legend, showlegend=True)
