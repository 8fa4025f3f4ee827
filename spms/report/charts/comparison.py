"""Paired differences against the margin, and the pairs of fits behind them."""

import altair as alt
import pandas as pd

from spms.report.charts.style import (
    GRAY,
    INK,
    beside,
    model_color,
    padded,
    row_axis,
    tip,
    titled,
    top_legend,
    value_axis,
)

_SHAPES = ["circle", "square", "diamond", "triangle-up"]


def differences(comparisons: pd.DataFrame, title: str = "Difference in test macro-F1") -> alt.LayerChart:
    """Rows of the view `comparisons`, of one round or several, or a study's settings; each with its `margin`."""
    rows = titled(comparisons)
    rows["pair"] = rows["setting"] if "setting" in rows else rows["model"] + " − " + rows["baseline"]
    if "round" in rows and rows["round"].nunique() > 1:
        rows["pair"] = "v" + rows["round"].astype(str) + ": " + rows["pair"]
    rows["verdict"] = rows["verdict"].astype(object).fillna("no verdict")
    rows["lower_margin"] = -rows["margin"]
    shown = rows[["difference", "low", "high", "margin", "lower_margin"]].stack()
    axis = value_axis(title, padded(shown, share=0.1))
    y = alt.Y("pair:N", title=None, scale=alt.Scale(domain=rows["pair"].tolist()), axis=row_axis())
    tooltip = [
        tip("pair", "Comparison"),
        tip("difference", "Difference", "+.4f"),
        tip("low", "95% low", "+.4f"),
        tip("high", "95% high", "+.4f"),
        tip("verdict", "Verdict"),
    ]
    base = alt.Chart().encode(y=y, tooltip=tooltip)
    color = model_color(comparisons["model"])
    band = alt.Chart().transform_aggregate(lower_margin="min(lower_margin)", margin="max(margin)")
    margin = f"Margin of no practical effect, ±{rows['margin'].max():g}"
    layers = [
        band.mark_rect(color=GRAY, opacity=0.2).encode(x=alt.X("lower_margin:Q", **axis), x2="margin:Q"),
        band.mark_text(text=margin, baseline="bottom", fontSize=11).encode(x=alt.datum(0), y=alt.value(-4)),
        band.mark_rule(color=INK, opacity=0.7).encode(x=alt.datum(0)),
        base.mark_rule(strokeWidth=3).encode(x=alt.X("low:Q", **axis), x2="high:Q", color=color),
        base.mark_point(filled=True, size=120, opacity=1).encode(x=alt.X("difference:Q", **axis), color=color),
        base.mark_text(align="left").encode(x=beside(12), text="verdict:N"),
    ]
    return alt.LayerChart(data=rows, layer=layers, height=34 * len(rows))


def pairs(fits: pd.DataFrame, title: str) -> alt.LayerChart:
    """A row for each `pair`, with a mark for each `model` at its `macro_f1`. `title` names the axis."""
    color = model_color(fits["model"], legend=True)
    models = color["scale"]["domain"]
    order = fits["pair"].unique().tolist()
    axis = value_axis(title, padded(fits["macro_f1"]))
    y = alt.Y("pair:N", title=None, scale=alt.Scale(domain=order), axis=row_axis())
    shape = alt.Shape(
        "model:N",
        title="Model",
        scale=alt.Scale(domain=models, range=_SHAPES),
        legend=top_legend(symbolOpacity=1),
    )
    layers = [
        alt.Chart().mark_line(color=GRAY, strokeWidth=1.5).encode(x=alt.X("macro_f1:Q", **axis), y=y, detail="pair:N"),
        alt.Chart()
        .mark_point(filled=True, size=110, opacity=0.85)
        .encode(
            x=alt.X("macro_f1:Q", **axis),
            y=y,
            color=color,
            shape=shape,
            tooltip=[tip("model", "Model"), tip("pair", "Fit"), tip("macro_f1", "Macro-F1", ".4f")],
        ),
    ]
    return alt.LayerChart(data=titled(fits), layer=layers, height=24 * len(order))
