"""Every model's macro-F1, the paired differences between them, and their calibration."""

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
    beside,
    estimate_layers,
    model_color,
    model_panels,
    model_shape,
    named_rows,
    number_columns,
    padded,
    tips,
    top_legend,
    value_axis,
)
from spms.report.terms import Terms
from spms.stats.calibration import N_BINS

_ROW = 30
_COLUMNS = {"macro_f1": ("Macro-F1", ".3f"), "balanced_accuracy": ("Balanced\naccuracy", ".3f"), "ece": ("ECE", ".3f")}
_STRIP = 0.42  # the counts stand in a strip under the diagram, this tall on the accuracy scale


def score_intervals(scores: pd.DataFrame, terms: Terms) -> alt.LayerChart:
    """Rows of the view `scores`: mean, interval and development tick, with three columns of numbers."""
    axis = value_axis("Macro-F1 (higher is better)", padded(scores[["macro_f1", "low", "high", "dev_macro_f1"]]))
    color = model_color(scores["model"], terms)
    test, development = "Test fold, with 95% interval", "Development set"
    key = alt.Scale(domain=[test, development], range=["circle", TICK])
    legend = top_legend(symbolFillColor=GRAY, symbolStrokeColor=INK, symbolSize=70, symbolStrokeWidth=1.5, offset=30)
    titles = {"macro_f1": "Test macro-F1", "dev_macro_f1": "Development macro-F1"}
    tooltip = tips("model", "macro_f1:.4f", "low:.4f", "high:.4f", "dev_macro_f1:.4f", "seeds:d", **titles)
    base = alt.Chart().encode(y=named_rows("model", map(terms.name, scores["model"])), tooltip=tooltip)
    shape = alt.Shape("test:N", scale=key, legend=legend)
    layers = [
        *estimate_layers(base, axis, color, "macro_f1", "low", "high", shape=shape),
        base.mark_point(stroke=INK, size=150, opacity=1, shape=TICK).encode(x=alt.X("dev_macro_f1:Q", **axis)),
        *number_columns(base, _COLUMNS),
    ]
    return alt.LayerChart(data=terms.titled(scores).assign(test=test), layer=layers, height=_ROW * len(scores))


def development_scores(runs: pd.DataFrame, terms: Terms) -> alt.LayerChart:
    """A dot for each fit, and a tick at each model's score on all inner folds together."""
    means = runs.groupby("model")["dev_macro_f1"].first().sort_values(ascending=False)
    axis = value_axis("Macro-F1 on the development set (not a test score)", padded(runs[["macro_f1", "dev_macro_f1"]]))
    base = alt.Chart().encode(y=named_rows("model", map(terms.name, means.index)), x=alt.X("macro_f1:Q", **axis))
    mean = base.transform_aggregate(macro_f1="mean(dev_macro_f1)", groupby=["model"]).encode(
        tooltip=tips("model", "macro_f1:.4f", macro_f1="Macro-F1 on all folds")
    )
    layers = [
        base.mark_point(filled=True, size=60, opacity=0.6).encode(
            color=model_color(runs["model"], terms), tooltip=tips("fold", "seed", "macro_f1:.4f")
        ),
        mean.mark_point(stroke=INK, size=150, opacity=1, shape=TICK),
        mean.mark_text().encode(x=beside(30), text=alt.Text("macro_f1:Q", format=".3f")),
    ]
    return alt.LayerChart(data=terms.titled(runs), layer=layers, height=_ROW * len(means))


def differences(comparisons: pd.DataFrame, terms: Terms, title: str = "Difference in test macro-F1") -> alt.LayerChart:
    """Rows of the view `comparisons`, of one round or several, or a study's settings; each with its `margin`."""
    rows = terms.titled(comparisons)
    rows["pair"] = rows["setting"] if "setting" in rows else rows["model"] + " − " + rows["baseline"]
    if "round" in rows and rows["round"].nunique() > 1:
        rows["pair"] = "v" + rows["round"].astype(str) + ": " + rows["pair"]
    rows["verdict"] = rows["verdict"].astype(object).fillna("no verdict")
    rows["lower_margin"] = -rows["margin"]
    axis = value_axis(title, padded(rows[["difference", "low", "high", "margin", "lower_margin"]], share=0.1))
    tooltip = tips("pair", "difference:+.4f", "low:+.4f", "high:+.4f", "verdict", pair="Comparison")
    base = alt.Chart().encode(y=named_rows("pair", rows["pair"]), tooltip=tooltip)
    color = model_color(comparisons["model"], terms)
    band = alt.Chart().transform_aggregate(lower_margin="min(lower_margin)", margin="max(margin)")
    margins = sorted(rows["margin"].unique())
    margin = f"Margin of no practical effect, {' or '.join(f'±{each:g}' for each in margins)}"
    shaded = base if len(margins) > 1 else band  # each round was judged by its own
    layers = [
        shaded.mark_rect(color=GRAY, opacity=0.2).encode(x=alt.X("lower_margin:Q", **axis), x2="margin:Q"),
        band.mark_text(text=margin, baseline="bottom", fontSize=11).encode(x=alt.datum(0), y=alt.value(-4)),
        band.mark_rule(color=INK, opacity=0.7).encode(x=alt.datum(0)),
        *estimate_layers(base, axis, color, "difference", "low", "high"),
        base.mark_text(align="left").encode(x=beside(12), text="verdict:N"),
    ]
    return alt.LayerChart(data=rows, layer=layers, height=34 * len(rows))


def pairs(fits: pd.DataFrame, terms: Terms, title: str) -> alt.LayerChart:
    """A row for each `pair`, with a mark for each `model` at its `macro_f1`. `title` names the axis."""
    color = model_color(fits["model"], terms, legend=True)
    x, y = alt.X("macro_f1:Q", **value_axis(title, padded(fits["macro_f1"]))), named_rows("pair", fits["pair"])
    base = alt.Chart().encode(x=x, y=y)
    dots = base.mark_point(filled=True, size=110, opacity=0.85)
    layers = [
        base.mark_line(color=GRAY, strokeWidth=1.5).encode(detail="pair:N"),
        dots.encode(color=color, shape=model_shape(color), tooltip=tips("model", "pair", "macro_f1:.4f")),
    ]
    return alt.LayerChart(data=terms.titled(fits), layer=layers, height=24 * fits["pair"].nunique())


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
    titles = {"confidence": "Mean confidence", "accuracy": "Share correct", "particles": "Particles, mean over seeds"}
    tooltip = tips("model", "confidence:.1%", "accuracy:.1%", "particles:,.1~f", **titles)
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
    tooltip = tips("model", "ece:.4f", "ece_floor:.4f", "ece_excess:+.4f")
    base = alt.Chart().encode(y=named_rows("model", map(terms.name, scores["model"])), tooltip=tooltip)
    legend = top_legend(symbolSize=70, symbolStrokeWidth=1.5, labelLimit=400, offset=30)
    key = alt.Shape("floor:N", legend=legend).scale(range=[TICK])
    layers = [
        base.mark_bar(size=14).encode(x=alt.X("ece:Q", **axis), color=model_color(scores["model"], terms)),
        base.mark_point(stroke=INK, size=200, opacity=1).encode(x=alt.X("ece_floor:Q", **axis), shape=key),
        *number_columns(base, {"ece": ("ECE", ".3f"), "ece_excess": ("Over the\nfloor", "+.3f")}),
    ]
    rows = terms.titled(scores).assign(floor="Floor: a perfectly calibrated model on a fold of this size")
    return alt.LayerChart(data=rows, layer=layers, height=26 * len(scores))
