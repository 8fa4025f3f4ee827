"""Reliability diagrams with their bin counts, and ECE beside its floor."""

import math

import altair as alt
import numpy as np
import pandas as pd

from spms.report.charts.style import (
    GRAY,
    INK,
    NARROW,
    SPACING,
    TICK,
    model_color,
    model_panels,
    named_rows,
    number_columns,
    tip,
    top_legend,
    value_axis,
)
from spms.report.terms import Terms
from spms.stats.calibration import N_BINS

_STRIP = 0.42  # the counts stand in a strip under the diagram, this tall on the accuracy scale


def reliability_diagrams(bins: pd.DataFrame, terms: Terms, width: int) -> alt.FacetChart:
    """Rows of the view `reliability`: a panel for each model, in the table's order."""
    n_models = bins["model"].nunique()
    n_rows = math.ceil(n_models / (4 if width > NARROW else 2))
    columns = math.ceil(n_models / n_rows)
    side = min(320, (width - 90 + SPACING) // columns - SPACING)
    height = np.log1p(bins["particles"]) / np.log1p(bins["particles"].max())
    rows = terms.titled(bins).assign(
        start=(bins["bin"] + 0.08) / N_BINS,
        end=(bins["bin"] + 0.92) / N_BINS,
        middle=(bins["bin"] + 0.5) / N_BINS,
        top=_STRIP * (0.5 * height - 1),
        count=[f"{n:,.0f}" if n >= 1 else "<1" for n in bins["particles"]],
    )
    ticks = [0, 0.25, 0.5, 0.75, 1]
    x = value_axis("Confidence", [0, 1], values=ticks[::2], format="~%", grid=False, labelFlush=True)
    y = value_axis(
        "Share correct",
        [-_STRIP, 1.03],
        values=[-0.8 * _STRIP, *ticks],
        labelExpr="datum.value < 0 ? 'Particles' : format(datum.value, '~%')",
        gridOpacity=alt.ExprRef(expr="datum.value < 0 ? 0 : 1"),
        ticks=False,
        domain=False,
        labelPadding=5,
    )
    tooltip = [
        tip("model", "Model"),
        tip("confidence", "Mean confidence", ".1%"),
        tip("accuracy", "Share correct", ".1%"),
        tip("particles", "Particles, mean over seeds", ",.1~f"),
    ]
    color = model_color(bins["model"], terms)
    curve = alt.Chart().encode(x=alt.X("confidence:Q", **x), y=alt.Y("accuracy:Q", **y), color=color, tooltip=tooltip)
    counts = alt.Chart().encode(y=alt.Y("top:Q", **y), tooltip=tooltip)
    layers = [
        alt.Chart()
        .transform_aggregate(rows="count()", groupby=["model"])
        .mark_rule(color=GRAY, strokeDash=[4, 3])
        .encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1)),
        counts.mark_rect(opacity=0.55).encode(x=alt.X("start:Q", **x), x2="end:Q", y2=alt.datum(-_STRIP), color=color),
        counts.mark_text(angle=270, align="left", dx=3, fontSize=10).encode(x=alt.X("middle:Q", **x), text="count:N"),
        curve.mark_line(strokeWidth=1.5),
        curve.mark_point(filled=True, size=36, opacity=1),
    ]
    return model_panels(rows, alt.LayerChart(layer=layers, width=side, height=round(side * 1.2)), columns)


def ece_bars(scores: pd.DataFrame, terms: Terms) -> alt.LayerChart:
    """A bar for each `model`'s `ece`, with a tick at its `ece_floor` and its `ece_excess` in figures."""
    top = 1.05 * float(scores[["ece", "ece_floor"]].max(axis=None))
    axis = value_axis("Expected calibration error, ECE", [0, top])
    tooltip = [
        tip("model", "Model"),
        tip("ece", "ECE", ".4f"),
        tip("ece_floor", "ECE floor", ".4f"),
        tip("ece_excess", "Excess over the floor", "+.4f"),
    ]
    base = alt.Chart().encode(y=named_rows("model", map(terms.name, scores["model"])), tooltip=tooltip)
    key = alt.Shape(
        "floor:N",
        scale=alt.Scale(range=[TICK]),
        legend=top_legend(symbolSize=70, symbolStrokeWidth=1.5, labelLimit=400, offset=30),
    )
    layers = [
        base.mark_bar(size=14).encode(x=alt.X("ece:Q", **axis), color=model_color(scores["model"], terms)),
        base.mark_point(stroke=INK, size=200, opacity=1).encode(x=alt.X("ece_floor:Q", **axis), shape=key),
        *number_columns(base, {"ece": ("ECE", ".3f"), "ece_excess": ("Over the\nfloor", "+.3f")}),
    ]
    rows = terms.titled(scores).assign(floor="Floor: a perfectly calibrated model on a fold of this size")
    return alt.LayerChart(data=rows, layer=layers, height=26 * len(scores))
