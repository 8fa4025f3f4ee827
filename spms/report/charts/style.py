"""What every chart shares: sizes, the models' colors, and the step from a chart to a Vega-Lite spec."""

from collections.abc import Iterable
from typing import Any

import altair as alt
import pandas as pd

from spms.models import describe
from spms.report.terms import SIMULATED, Terms

Chart = Any  # any top-level Altair chart
Spec = dict[str, Any]

WIDE, NARROW = 860, 480  # pixels: a page or two columns of a journal, and one column
AXIS = 66  # pixels that a numeric y axis takes, with its title
SPACING = 18  # pixels between panels
TICK = "M0,-1.4L0,1.4"  # an upright stroke, as a point's shape
SHAPES = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down"]
INK = "currentColor"  # follows the page's text, so one chart serves the light and the dark theme
GRAY = "#888888"
ACCENT = "#0072B2"
HANDLERS = "handlers"  # key of a chart's usermeta: Vega event handlers, by the name of their variable
LABEL_LIMIT = 260  # pixels; a longer class name ends in an ellipsis, and the tooltip has it whole

# Altair checks every object against the schema as it is built, which takes longer than a page may.
# The tests check the finished specs.
alt.utils.schemapi.disable_debug_mode()
alt.data_transformers.disable_max_rows()

_TERMS = Terms()  # no heading in a tooltip depends on the method
_CONFIG: Spec = {
    "view": {"stroke": None},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "titlePadding": 8},
    "legend": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "labelLimit": LABEL_LIMIT},
    "text": {"fontSize": 12, "color": INK},
    "title": {"fontSize": 13, "fontWeight": 600, "anchor": "start"},
}
_ON_PAPER: Spec = {
    "font": "Arial, Liberation Sans, Helvetica, sans-serif",
    "background": "white",
    "axis": _CONFIG["axis"] | {"gridColor": "#e8e8e8"},
}


def top_legend(**options: Any) -> alt.Legend:
    return alt.Legend(orient="top", direction="horizontal", title=None, **options)


def model_color(models: Iterable[str], terms: Terms, *, legend: bool = False) -> alt.Color:
    """The color channel for the `model` column of a `titled` table."""
    present = set(models)
    shown = [name for name in dict.fromkeys([*terms.order, *sorted(present)]) if name in present]
    scale = alt.Scale(domain=[terms.name(name) for name in shown], range=[describe(name).color for name in shown])
    key = top_legend(symbolOpacity=1) if legend else None
    return alt.Color("model:N", scale=scale, legend=key, title="Model")


def tips(*fields: str, **titles: str) -> list[alt.Tooltip]:
    """A tooltip's lines: "label" is text, "f1:.3f" a number. Each has its column's heading, unless `titles` has one."""
    lines = []
    for name, _, style in (field.partition(":") for field in fields):
        line = alt.Tooltip(f"{name}:{'Q' if style else 'N'}", title=titles.get(name) or _TERMS.title(name))
        lines.append(line.format(style) if style else line)
    return lines


def named_rows(field: str, names: Iterable[str], title: str | None = None) -> alt.Y:
    """The y channel that gives each name a row, in the order given."""
    return alt.Y(f"{field}:N", title=title, scale=alt.Scale(domain=list(dict.fromkeys(names))), axis=row_axis())


def model_shape(color: alt.Color) -> alt.Shape:
    """Shapes that share the legend of a `model_color`, for print in black and white."""
    scale = alt.Scale(domain=color["scale"]["domain"], range=SHAPES)
    return alt.Shape("model:N", title="Model", scale=scale, legend=top_legend(symbolOpacity=1))


def estimate_layers(
    rows: alt.Chart, axis: dict[str, Any], color: alt.Color, value: str, low: str, high: str, **dot: Any
) -> list[alt.Chart]:
    """For each row, a dot at an estimate and a bar over its interval. `dot` has further channels."""
    return [
        rows.mark_rule(strokeWidth=3).encode(x=alt.X(f"{low}:Q", **axis), x2=f"{high}:Q", color=color),
        rows.mark_point(filled=True, size=120, opacity=1).encode(x=alt.X(f"{value}:Q", **axis), color=color, **dot),
    ]


def model_panels(rows: pd.DataFrame, panel: Chart, columns: int, **scales: Any) -> alt.FacetChart:
    """The panel once for each model of a `titled` table, in the table's order."""
    header = alt.Header(labelFontSize=13, labelFontWeight=600, labelPadding=4, labelColor=INK)
    facet = alt.Facet("model:N", sort=rows["model"].unique().tolist(), title=None, header=header)
    resolve = alt.Resolve(scale=scales, axis={"x": "independent"})
    return alt.FacetChart(data=rows, spec=panel, facet=facet, columns=columns, spacing=SPACING, resolve=resolve)


def row_axis(**options: Any) -> alt.Axis:
    return alt.Axis(
        ticks=False,
        domain=False,
        labelPadding=8,
        labelLimit=LABEL_LIMIT,
        labelOverlap=False,
        labelFlush=False,
        **options,
    )


def value_axis(title: str, limits: list[float], **axis: Any) -> Spec:
    """Keyword arguments for a numeric x or y channel with a fixed domain."""
    axis = {"tickCount": 6, "grid": True} | axis
    return {"title": title, "scale": alt.Scale(domain=limits, nice=False, zero=False), "axis": alt.Axis(**axis)}


def beside(offset: int) -> Any:
    """An x position to the right of the plot, for a column of text."""
    return alt.value(alt.ExprRef(expr=f"width + {offset}"))


def number_columns(rows: alt.Chart, columns: dict[str, tuple[str, str]]) -> list[alt.Chart]:
    """Layers that print fields to the right of a chart's rows. `columns` gives each one's heading and format."""
    layers = []
    for index, (field, (heading, number_format)) in enumerate(columns.items()):
        x = beside(40 + 60 * index)
        layers += [
            rows.mark_text().encode(x=x, text=alt.Text(f"{field}:Q", format=number_format)),
            alt.Chart()
            .transform_aggregate(rows="count()")
            .mark_text(text=heading.split("\n"), fontSize=11, lineHeight=12, baseline="bottom")
            .encode(x=x, y=alt.value(-12 * heading.count("\n"))),
        ]
    return layers


def padded(values: pd.Series | pd.DataFrame, *, share: float = 0.06) -> list[float]:
    """An axis domain with some room beyond the values."""
    low, high = float(values.min(axis=None)), float(values.max(axis=None))
    room = max(share * (high - low), 0.002)
    return [low - room, high + room]


def label_width(labels: Iterable[str]) -> int:
    """About how many pixels an axis needs for these labels."""
    return min(LABEL_LIMIT, round(6.2 * max(map(len, labels)))) + 10


def is_single_view(spec: Spec) -> bool:
    """Vega-Lite can fit such a chart to any width; one of several panels has the width that it was drawn at."""
    return "mark" in spec or "layer" in spec


def to_spec(chart: Chart, *, simulated: bool, width: int) -> Spec:
    """The spec for a page that brings its own theme. A single view is fitted to `width`, axes included."""
    spec: Spec = chart.to_dict(validate=False)
    # Altair refuses `on` for a variable, but Vega-Lite hands it to Vega's signal unchanged.
    for name, handlers in spec.pop("usermeta", {}).get(HANDLERS, {}).items():
        next(variable for variable in spec["params"] if variable["name"] == name)["on"] = handlers
    own = spec.get("config", {})
    spec["config"] = own | {part: values | own.get(part, {}) for part, values in _CONFIG.items()}
    if is_single_view(spec):
        spec |= {"width": width, "autosize": {"type": "fit-x", "contains": "padding"}}
    else:
        spec["autosize"] = {"type": "pad"}
    if simulated and "title" in spec:
        title = spec["title"] if isinstance(spec["title"], dict) else {"text": spec["title"]}
        spec["title"] = title | {"subtitle": SIMULATED, "subtitleColor": GRAY}
    elif simulated:
        spec["title"] = {"text": SIMULATED, "anchor": "end", "color": GRAY, "fontWeight": 400, "offset": 6}
    return spec


def to_paper_spec(chart: Chart, *, simulated: bool, width: int) -> Spec:
    """The spec for a file or the report: black on white."""
    spec = to_spec(chart, simulated=simulated, width=width)
    spec["config"] |= _ON_PAPER
    return spec
