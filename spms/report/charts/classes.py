"""Per-class F1 of every model, and one model's confusion matrix."""

import math
from typing import Any

import altair as alt
import pandas as pd

from spms.report.charts.style import GRAY, label_width, named_rows, row_axis, tips
from spms.report.terms import Terms

PRINTED_BELOW = 0.9
CELL = "cell"  # the confusion matrix's selection
_DARK, _LIGHT = "#08306B", "#EAF2FB"
_GRID: dict[str, Any] = {"grid": True, "tickBand": "extent"}  # lines between cells
_BARS = 120  # pixels for the bars of support, with their numbers


def class_heatmap(scores: pd.DataFrame, terms: Terms, width: int) -> alt.HConcatChart:
    """`f1` by `label` and `model`, each in the table's order, with bars for each label's `support`."""
    rows = terms.titled(scores)
    labels, models = rows["label"].unique().tolist(), rows["model"].unique().tolist()
    cell = min(120, max(30, (width - label_width(labels) - _BARS - 20) // len(models)))
    height = len(labels) * (22 if len(labels) > 10 else 32)
    lowest = min(0.8, math.floor(10 * rows["f1"].min()) / 10)
    base = alt.Chart().encode(
        x=alt.X("model:N", title=None, scale=alt.Scale(domain=models), axis=_column_axis(models, cell)),
        y=named_rows("label", labels),
        tooltip=tips("label", "model", "f1:.3f", "support:,d"),
    )
    color = alt.Color(
        "f1:Q",
        title="F1 (darker is worse)",
        scale=alt.Scale(domain=[lowest, 1], range=[_DARK, _LIGHT], interpolate="lab"),
        legend=_swatches([lowest + (1 - lowest) * step / 4 for step in range(5)], ".2f"),
    )
    cells = [
        base.mark_rect(stroke=GRAY, strokeWidth=0.3).encode(color=color),
        base.transform_filter(f"datum.f1 < {PRINTED_BELOW}")
        .mark_text(fontSize=11)
        .encode(text=alt.Text("f1:Q", format=".2f"), color=_ink(f"datum.f1 < {(lowest + 1) / 2}")),
    ]
    heading = alt.Axis(orient="top", labels=False, ticks=False, grid=False, domain=False)
    support = alt.Chart().transform_aggregate(support="max(support)", groupby=["label"])
    support = support.encode(
        x=alt.X("support:Q", title="Test particles", axis=heading).scale(nice=False),
        y=alt.Y("label:N", axis=None).scale(domain=labels),
        tooltip=tips("label", "support:,d"),
    )
    bars = [
        support.mark_bar(color=GRAY, size=12),
        support.mark_text(align="left", dx=4, fontSize=11).encode(text=alt.Text("support:Q", format=",d")),
    ]
    panels = [
        alt.LayerChart(layer=cells, width=cell * len(models), height=height),
        alt.LayerChart(layer=bars, width=_BARS - 40, height=height),
    ]
    return alt.HConcatChart(data=rows, hconcat=panels, spacing=8)


def confusion_matrix(cells: pd.DataFrame, width: int) -> alt.HConcatChart:
    """`particles` and their `share` of the class by `label` and `predicted`. A click selects a cell."""
    labels = list(dict.fromkeys([*cells["label"], *cells["predicted"]]))
    cell = min(110, max(24, (width - label_width(labels) - 40) // len(labels)))
    order = alt.Scale(domain=labels)
    rows = cells.assign(count=[f"{n:.0f}" if n >= 1 else "<1" for n in cells["particles"]])
    titles = {"label": "True class", "predicted": "Predicted class", "share": "Share of the true class"}
    columns = _column_axis(labels, cell, angle=-90, **_GRID)
    base = alt.Chart().encode(
        x=alt.X("predicted:N", title=titles["predicted"], scale=order, axis=columns),
        y=alt.Y("label:N", title=titles["label"], scale=order, axis=row_axis(maxExtent=label_width(labels), **_GRID)),
        tooltip=tips(
            "label", "predicted", "particles:,.1~f", "share:.1%", particles="Particles, mean over seeds", **titles
        ),
    )
    color = alt.Color(
        "share:Q",
        title=titles["share"],
        scale=alt.Scale(type="sqrt", domain=[0, 1], range=[_LIGHT, _DARK], interpolate="lab"),
        legend=_swatches([0.01, 0.1, 0.25, 0.5, 1], "~%"),
    )
    chosen = alt.selection_point(name=CELL, fields=["label", "predicted"], toggle=False)
    outline = {"condition": {"param": CELL, "empty": False, "value": 3}, "value": 0}
    layers = [
        base.mark_rect(cursor="pointer", stroke="#D55E00").encode(color=color, strokeWidth=outline).add_params(chosen),
        base.mark_text(fontSize=10 if cell < 40 else 12, cursor="pointer").encode(
            text="count:N", color=_ink("datum.share > 0.3")
        ),
    ]
    height = min(cell, 22 if len(labels) > 10 else 40) * len(labels)
    matrix = alt.LayerChart(layer=layers, width=cell * len(labels), height=height)
    return alt.HConcatChart(data=rows, hconcat=[matrix])  # a panel keeps its size, where a chart would stretch


def _column_axis(names: list[str], cell: int, *, angle: int = -40, **options: Any) -> alt.Axis:
    """Names above their columns: level where they fit, else turned."""
    extent = label_width(names)
    if extent <= cell + 8:
        return row_axis(orient="top", labelAngle=0, **options)
    return row_axis(
        orient="top", labelAngle=angle, labelAlign="left", labelBaseline="middle", maxExtent=extent, **options
    )


def _swatches(values: list[float], number_format: str) -> alt.Legend:
    """Not a gradient: Vega finds that through the page's address, which changes with the selection."""
    squares: dict[str, Any] = {"type": "symbol", "symbolType": "square", "symbolStrokeWidth": 0, "symbolSize": 200}
    return alt.Legend(values=values, format=number_format, orient="bottom", offset=10, **squares)


def _ink(dark_cell: str) -> dict[str, object]:
    return {"condition": {"test": dark_cell, "value": "white"}, "value": "black"}
