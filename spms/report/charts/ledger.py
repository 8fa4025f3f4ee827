"""How a dataset's labeled spectra are spent on test folds."""

import altair as alt
import pandas as pd

from spms.report.charts.style import (
    ACCENT,
    GRAY,
    named_rows,
    tip,
)


def spending(parts: pd.DataFrame) -> alt.LayerChart:
    """A bar of `spectra` for each `part`; those still `unread` stand out."""
    base = alt.Chart().encode(
        x=alt.X("spectra:Q", title="Labeled spectra", axis=alt.Axis(tickCount=6, format=",d")),
        y=named_rows("part", parts["part"]),
        tooltip=[tip("part", "Part"), tip("spectra", "Labeled spectra", ",d")],
    )
    color = {"condition": {"test": "datum.unread", "value": ACCENT}, "value": GRAY}
    layers = [
        base.mark_bar(size=16).encode(color=color),
        base.mark_text(align="left", dx=5).encode(text=alt.Text("spectra:Q", format=",d")),
    ]
    return alt.LayerChart(data=parts, layer=layers, height=28 * len(parts))
