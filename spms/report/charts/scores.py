"""Every model's macro-F1: on the test fold, and before that on the development set."""

import altair as alt
import pandas as pd

from spms.report.charts.style import (
    GRAY,
    INK,
    TICK,
    beside,
    estimate_layers,
    interval_tips,
    model_color,
    named_rows,
    number_columns,
    padded,
    tip,
    top_legend,
    value_axis,
)
from spms.report.terms import Terms

_ROW = 30
_COLUMNS = {"macro_f1": ("Macro-F1", ".3f"), "balanced_accuracy": ("Balanced\naccuracy", ".3f"), "ece": ("ECE", ".3f")}


def score_intervals(scores: pd.DataFrame, terms: Terms) -> alt.LayerChart:
    """Rows of the view `scores`: mean, interval and development tick, with three columns of numbers."""
    shown = scores[["macro_f1", "low", "high", "dev_macro_f1"]].stack()
    axis = value_axis("Macro-F1 (higher is better)", padded(shown))
    color = model_color(scores["model"], terms)
    test, development = "Test fold, with 95% interval", "Development set"
    key = alt.Scale(domain=[test, development], range=["circle", TICK])
    legend = top_legend(symbolFillColor=GRAY, symbolStrokeColor=INK, symbolSize=70, symbolStrokeWidth=1.5, offset=30)
    tooltip = [
        tip("model", "Model"),
        tip("macro_f1", "Test macro-F1", ".4f"),
        *interval_tips(".4f"),
        tip("dev_macro_f1", "Development macro-F1", ".4f"),
        tip("seeds", "Seeds", "d"),
    ]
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
    axis = value_axis(
        "Macro-F1 on the development set (not a test score)", padded(pd.concat([runs["macro_f1"], means]))
    )
    base = alt.Chart().encode(y=named_rows("model", map(terms.name, means.index)), x=alt.X("macro_f1:Q", **axis))
    mean = base.transform_aggregate(macro_f1="mean(dev_macro_f1)", groupby=["model"]).encode(
        tooltip=[tip("model", "Model"), tip("macro_f1", "Macro-F1 on all folds", ".4f")]
    )
    layers = [
        base.mark_point(filled=True, size=60, opacity=0.6).encode(
            color=model_color(runs["model"], terms),
            tooltip=[tip("fold", "Inner fold"), tip("seed", "Seed"), tip("macro_f1", "Macro-F1", ".4f")],
        ),
        mean.mark_point(stroke=INK, size=150, opacity=1, shape=TICK),
        mean.mark_text().encode(x=beside(30), text=alt.Text("macro_f1:Q", format=".3f")),
    ]
    return alt.LayerChart(data=terms.titled(runs), layer=layers, height=_ROW * len(means))
