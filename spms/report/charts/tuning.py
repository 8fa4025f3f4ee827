"""The history of each model's search, and which settings mattered in it."""

import altair as alt
import pandas as pd

from spms.report.charts.style import (
    AXIS,
    GRAY,
    NARROW,
    SPACING,
    label_width,
    model_color,
    model_panels,
    padded,
    row_axis,
    tip,
    top_legend,
    value_axis,
)
from spms.report.terms import Terms

_STATES = {"complete": "Trained to the end", "pruned": "Stopped early"}


def trial_history(trials: pd.DataFrame, terms: Terms, width: int) -> alt.FacetChart:
    """Trials that have a score, a panel for each model. Every axis runs to `trials_allowed`."""
    budget = int(trials["trials_allowed"].max())
    rows = terms.titled(trials).assign(
        best=trials.groupby("model")["macro_f1"].cummax(), outcome=trials["state"].map(_STATES)
    )
    columns = min(trials["model"].nunique(), 3 if width > NARROW else 2)
    x = alt.X(
        "trial:Q",
        **value_axis("Trial", [0.5, budget + 0.5], format="d", tickCount=min(6, budget), tickMinStep=1, grid=False),
    )
    y = value_axis("Validation macro-F1", padded(trials["macro_f1"], share=0.08), tickCount=4)
    base = alt.Chart().encode(x=x, color=model_color(trials["model"], terms))
    shape = alt.Shape(
        "outcome:N",
        scale=alt.Scale(domain=list(_STATES.values()), range=["circle", "cross"]),
        legend=top_legend(symbolFillColor=GRAY, symbolStrokeWidth=0),
    )
    tooltip = [
        tip("model", "Model"),
        tip("trial", "Trial"),
        tip("macro_f1", "Validation macro-F1", ".4f"),
        tip("outcome", "Outcome"),
        tip("seconds", "Seconds", ".1f"),
    ]
    layers = [
        base.mark_line(interpolate="step-after", strokeWidth=1.5).encode(y=alt.Y("best:Q", **y)),
        base.mark_point(filled=True, size=50, opacity=0.9).encode(
            y=alt.Y("macro_f1:Q", **y), shape=shape, tooltip=tooltip
        ),
    ]
    panel = alt.LayerChart(layer=layers, width=(width - AXIS + SPACING) // columns - SPACING, height=120)
    return model_panels(rows, panel, columns)


def importances(settings: pd.DataFrame, terms: Terms, width: int) -> alt.FacetChart:
    """Each `setting`'s `importance`, a panel for each model."""
    columns = min(settings["model"].nunique(), 2 if width > NARROW else 1)
    bars = alt.Chart(
        width=max(80, (width + SPACING) // columns - SPACING - label_width(settings["setting"])),
        height=alt.Step(16),
    )
    panel = bars.mark_bar().encode(
        x=alt.X("importance:Q", **value_axis("Importance", [0, 1], values=[0, 0.5, 1], format="~%", labelFlush=True)),
        y=alt.Y("setting:N", title=None, sort="-x", axis=row_axis()),
        color=model_color(settings["model"], terms),
        tooltip=[tip("model", "Model"), tip("setting", "Setting"), tip("importance", "Importance", ".0%")],
    )
    return model_panels(terms.titled(settings), panel, columns, y="independent")
