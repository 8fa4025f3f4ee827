"""A sample's composition, in all and by time or size, and how often a left-out class is noticed."""

import altair as alt
import numpy as np
import pandas as pd

from spms.report.charts.counts import count_bars
from spms.report.charts.style import ACCENT, INK, LABEL_LIMIT, Chart, named_rows, tips, top_legend

_COUNTED, _CORRECTED = "Counted", "Corrected for known confusions"
_CORRECTED_COLOR = "#CC6677"
_COLORS = ["#4477AA", "#EE6677", "#228833", "#CCBB44", "#66CCEE", "#AA3377", "#EE7733"]  # Tol's
_OTHER = "(all others)"
_MUTED = {_OTHER: "#C9BFAE", "(unknown)": "#8A8A8A", "(rejected)": "#505050"}
_BIN_TITLES = {"name": "Class", "place": "Bin", "total": "In the bin"}
_SHARE = "Fraction of detected particles"
_INTERVAL = ("fraction:.1%", "low:.1%", "high:.1%")


def overall(table: pd.DataFrame) -> Chart:
    """Bars for the counts and diamonds for the corrected fractions, from a composition's rows for `all`."""
    rows = _named(table).assign(muted=table["status"] != "ok")
    rows = rows.sort_values(["muted", "fraction"], ascending=[True, False], kind="stable")
    counted = rows[["name", "muted", "particles", "fraction", "low", "high"]].assign(estimate=_COUNTED)
    corrected = counted.assign(
        fraction=rows["corrected"], low=rows["corrected_low"], high=rows["corrected_high"], estimate=_CORRECTED
    ).dropna()
    both = pd.concat([counted, corrected])
    x = alt.X("fraction:Q", title=_SHARE).scale(domain=[0, min(1, 1.05 * both["high"].max())], nice=False)
    kinds = both["estimate"].unique().tolist()
    color = alt.Color("estimate:N", legend=top_legend(labelLimit=LABEL_LIMIT) if len(corrected) else None)
    base = alt.Chart().encode(
        x=x.axis(format="~%", tickCount=6),
        y=named_rows("name", rows["name"]),
        color=color.scale(domain=kinds, range=[ACCENT, _CORRECTED_COLOR]),
        tooltip=tips("name", "estimate", "particles:,d", *_INTERVAL, name="Class", particles="Counted"),
    )
    bars, diamonds = (base.transform_filter(alt.datum.estimate == kind) for kind in (_COUNTED, _CORRECTED))
    span, lift = {"x": alt.X("low:Q", title=_SHARE), "x2": "high:Q"}, -5 if len(corrected) else 0
    layers = [
        bars.mark_bar(size=10 if len(corrected) else 16, yOffset=lift).encode(
            opacity=alt.when("datum.muted").then(alt.value(0.4)).otherwise(alt.value(1))
        ),
        bars.mark_rule(yOffset=lift).encode(**span, color=alt.value(INK)),
        diamonds.mark_rule(yOffset=5, strokeWidth=2).encode(**span),
        diamonds.mark_point(yOffset=5, shape="diamond", filled=True, opacity=1, size=60),
    ]
    return alt.LayerChart(data=both, layer=layers, height=alt.Step(26))


def stacked(table: pd.DataFrame) -> Chart:
    """Stacked fractions from a composition's rows for `time`, or for `size`. A bin without particles is blank."""
    rows = _named(table[table["particles"] > 0])
    totals = rows[rows["status"] == "ok"].groupby("name")["particles"].sum()
    largest = totals.nlargest(len(_COLORS)).index.tolist()
    shown = rows["name"].where(rows["name"].isin(largest) | (rows["status"] != "ok"), _OTHER)
    colors = dict(zip(largest, _COLORS, strict=False)) | {n: c for n, c in _MUTED.items() if n in set(shown)}
    if table["by"].iloc[0] == "time":
        start, end = (rows[edge].dt.strftime("%Y-%m-%dT%H:%M:%SZ") for edge in ("time_start", "time_end"))
        place = rows["time_start"].astype("str") + " to " + rows["time_end"].astype("str")
        span = table["time_end"].max() - table["time_start"].min()
        clock = "%e %b %Y" if span.days > 6 else "%e %b %H:%M" if span > pd.Timedelta("10min") else "%H:%M:%S"
        x = alt.X("start:T", title="Time").scale(type="utc").axis(format=clock, tickCount=7, grid=False)
    else:
        start, end = rows["size_low"], rows["size_high"]
        place = start.map("{:.3g}".format) + " to " + end.map("{:.3g}".format)
        x = alt.X("start:Q", title="Size, in the file's unit").scale(type="log", nice=False)
        x = x.axis(format=".2~g", values=sorted({*start, *end}), grid=False)
    rows = rows.assign(start=start, end=end, place=place, shown=shown, order=shown.map(list(colors).index))
    rows = rows.sort_values("order", kind="stable")
    top = rows.groupby("start")["fraction"].cumsum()
    fields = ["start", "end", "place", "name", "shown", "particles", "total", "fraction", "low", "high"]
    return (
        alt.Chart(rows[fields].assign(top=np.minimum(top, 1), bottom=top - rows["fraction"]), height=380)
        .mark_rect()
        .encode(
            x=x,
            x2="end",
            y=alt.Y("top:Q", title=_SHARE).scale(domain=[0, 1]).axis(format="%", tickCount=5, grid=False),
            y2="bottom",
            color=alt.Color("shown:N", title=None).scale(domain=list(colors), range=list(colors.values())),
            opacity=alt.when("datum.total < 10").then(alt.value(0.4)).otherwise(alt.value(1)),
            tooltip=tips("name", "place", "particles:,d", "total:,d", *_INTERVAL, **_BIN_TITLES),
        )
    )


def detection(table: pd.DataFrame) -> Chart:
    """A bar for each `label`: the share of its spectra that are `detected` as unknown when training lacks it."""
    rows = table.dropna().sort_values("detected", ascending=False).assign(muted=True)
    return count_bars(rows, value="detected", unit="Called unknown when left out of training", share=True)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """Brackets keep a status apart from a class of the same name."""
    return table.assign(name=table["name"].where(table["status"] == "ok", "(" + table["name"] + ")"))
