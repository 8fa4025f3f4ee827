"""Paired differences against the margin, and the pairs of fits behind them."""

import altair as alt
import pandas as pd

from spms.report.charts.style import (
    GRAY,
    INK,
    beside,
    estimate_layers,
    interval_tips,
    model_color,
    model_shape,
    named_rows,
    padded,
    tip,
    value_axis,
)
from spms.report.terms import Terms


def differences(comparisons: pd.DataFrame, terms: Terms, title: str = "Difference in test macro-F1") -> alt.LayerChart:
    """Rows of the view `comparisons`, of one round or several, or a study's settings; each with its `margin`."""
    rows = terms.titled(comparisons)
    rows["pair"] = rows["setting"] if "setting" in rows else rows["model"] + " − " + rows["baseline"]
    if "round" in rows and rows["round"].nunique() > 1:
        rows["pair"] = "v" + rows["round"].astype(str) + ": " + rows["pair"]
    rows["verdict"] = rows["verdict"].astype(object).fillna("no verdict")
    rows["lower_margin"] = -rows["margin"]
    shown = rows[["difference", "low", "high", "margin", "lower_margin"]].stack()
    axis = value_axis(title, padded(shown, share=0.1))
    tooltip = [
        tip("pair", "Comparison"),
        tip("difference", "Difference", "+.4f"),
        *interval_tips("+.4f"),
        tip("verdict", "Verdict"),
    ]
    base = alt.Chart().encode(y=named_rows("pair", rows["pair"]), tooltip=tooltip)
    color = model_color(comparisons["model"], terms)
    band = alt.Chart().transform_aggregate(lower_margin="min(lower_margin)", margin="max(margin)")
    margin = f"Margin of no practical effect, ±{rows['margin'].max():g}"
    layers = [
        band.mark_rect(color=GRAY, opacity=0.2).encode(x=alt.X("lower_margin:Q", **axis), x2="margin:Q"),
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
    tooltip = [tip("model", "Model"), tip("pair", "Fit"), tip("macro_f1", "Macro-F1", ".4f")]
    dots = base.mark_point(filled=True, size=110, opacity=0.85)
    layers = [
        base.mark_line(color=GRAY, strokeWidth=1.5).encode(detail="pair:N"),
        dots.encode(color=color, shape=model_shape(color), tooltip=tooltip),
    ]
    return alt.LayerChart(data=terms.titled(fits), layer=layers, height=24 * fits["pair"].nunique())
