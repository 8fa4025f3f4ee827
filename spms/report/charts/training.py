"""Training curves, with an epoch scrubber that plays in the browser, and the history of each search."""

import math

import altair as alt
import pandas as pd

from spms.report.charts.style import (
    AXIS,
    GRAY,
    HANDLERS,
    INK,
    NARROW,
    SPACING,
    label_width,
    model_color,
    model_panels,
    padded,
    row_axis,
    tips,
    top_legend,
    value_axis,
)
from spms.report.terms import Terms

_PLAY_MILLISECONDS = 8000  # one pass over all epochs, within the limits of a frame's length
_SO_FAR, _NOW = "datum.epoch <= epoch", "datum.epoch == epoch"
_WHOLE = {"format": "d", "tickMinStep": 1, "grid": False}  # an axis that counts
_STATES = {"complete": "Trained to the end", "pruned": "Stopped early"}


def training_curves(curves: pd.DataFrame, terms: Terms, width: int) -> alt.VConcatChart:
    """Rows of the view `curves`: validation macro-F1 above, the losses and the gate below."""
    last = int(curves["epoch"].max())
    titles = {name: terms.title(name) for name in ("cross_entropy", *terms.wording.curves)}
    measures = ["val_macro_f1", "weight", *titles]
    curves = curves.astype(dict.fromkeys(measures, float))
    means = terms.titled(curves.groupby(["model", "epoch"], sort=False, as_index=False)[measures].mean())
    runs = terms.titled(curves).assign(run=curves.groupby(["model", "fold", "seed"]).ngroup())
    runs["best"] = runs.index.isin(runs.groupby("run")["val_macro_f1"].idxmax())
    color = model_color(curves["model"], terms, legend=True)

    # A plain network has neither a method's term nor a gate.
    panels = [name for name in titles if curves[name].gt(0).any()]
    small = (width + SPACING) // max(1, len(panels)) - AXIS - SPACING
    below = [_loss_panel(means, name, titles[name], color, last, small) for name in panels]
    top = _validation_panel(runs, means, color, terms.wording.weight, last, width)
    rows = [top, alt.HConcatChart(hconcat=below, spacing=SPACING)]
    slider = alt.BindRange(input="range", min=1, max=last, step=1, name="Epoch ")
    controls = [
        alt.VariableParameter(name="play", value=False, bind=alt.BindCheckbox(input="checkbox", name="Play ")),
        alt.VariableParameter(name="epoch", value=last, bind=slider),
    ]
    step = {
        "events": {"type": "timer", "throttle": min(500, max(80, _PLAY_MILLISECONDS // last))},
        "update": f"play ? epoch % {last} + 1 : epoch",
    }
    return alt.VConcatChart(
        data=runs.round(5), vconcat=rows, spacing=SPACING, params=controls, usermeta={HANDLERS: {"epoch": [step]}}
    )


def _epochs(last: int, ticks: int) -> alt.X:
    limits = [1, last + 0.02 * last]  # room for the dot in the last epoch
    return alt.X("epoch:Q", **value_axis("Epoch", limits, tickCount=min(ticks, last), **_WHOLE))


def _validation_panel(
    runs: pd.DataFrame, means: pd.DataFrame, color: alt.Color, weight: str, last: int, width: int
) -> alt.LayerChart:
    width, height = width - AXIS, 260 if width > NARROW else 200
    # The first tenth of training may leave the axis, or it would squeeze the rest into a line.
    settled = runs.loc[(runs["epoch"] >= math.ceil(last / 10)) | runs["best"], "val_macro_f1"]
    x = _epochs(last, 10)
    limits = [padded(settled, share=0.25)[0], padded(settled)[1]]  # the readout stands under the curves
    y = alt.Y("val_macro_f1:Q", **value_axis("Validation macro-F1", limits))
    tooltip = tips("model", "epoch", "val_macro_f1:.4f")
    single = alt.Chart().transform_filter(_SO_FAR).encode(x=x, y=y, color=color)
    readout = means.assign(line=means.groupby("model").ngroup())
    layers = [
        *_ramp(means, x, weight),
        single.mark_line(strokeWidth=0.8, opacity=0.35, clip=True).encode(detail="run:N"),
        *_mean_layers(means, x, y, color, tooltip + tips("weight:.3f", weight=weight.capitalize())),
        single.transform_filter("datum.best")
        .mark_point(shape="triangle-up", filled=True, size=70, opacity=1, stroke=INK, strokeWidth=0.5)
        .encode(tooltip=tooltip + tips("fold", "seed")),
        alt.Chart(readout)
        .transform_filter(_NOW)
        .transform_calculate(
            reading="datum.model + ' at epoch ' + datum.epoch + ': ' + format(datum.val_macro_f1, '.3f')"
        )
        .mark_text(align="right", x=width - 8, y=alt.ExprRef(expr=f"{height} - 12 - 16 * datum.line"))
        .encode(text="reading:N"),
    ]
    return alt.LayerChart(layer=layers, width=width, height=height)


def _ramp(means: pd.DataFrame, x: alt.X, name: str) -> list[alt.Chart]:
    """A band over the epochs in which the weight of the method's term rises."""
    if not means["weight"].gt(0).any():
        return []
    weight = means["weight"].max()
    end = means.loc[means["weight"] >= weight * (1 - 1e-9), "epoch"].min()
    band = alt.Chart(pd.DataFrame({"epoch": [1], "end": [end]})).encode(x=x)
    note = f"Shaded: the {name} ramps up to {weight:.3g}"
    return [
        band.mark_rect(color=GRAY, opacity=0.15).encode(x2="end:Q"),
        band.mark_text(text=note, align="left", baseline="bottom", y=-3, fontSize=11),
    ]


def _loss_panel(means: pd.DataFrame, name: str, title: str, color: alt.Color, last: int, width: int) -> alt.LayerChart:
    share = name == "gate_fraction"
    title = "Share passing the gate" if share else title
    top = 1.05 * (1 if share else float(means[name].max()))
    y = alt.Y(f"{name}:Q", **value_axis(title, [0, top], tickCount=4, format="~%" if share else "~g"))
    tooltip = tips("model", "epoch", f"{name}:{'.1%' if share else '.4f'}", **{name: title})
    layers = _mean_layers(means, _epochs(last, max(2, width // 50)), y, color, tooltip)
    return alt.LayerChart(layer=layers, width=width, height=140)


def _mean_layers(
    means: pd.DataFrame, x: alt.X, y: alt.Y, color: alt.Color, tooltip: list[alt.Tooltip]
) -> list[alt.Chart]:
    """The bold line, and along it points that show only at the scrubber's epoch but all carry a tooltip."""
    mean = alt.Chart(means).transform_filter(_SO_FAR).encode(x=x, y=y, color=color)
    return [
        mean.mark_line(strokeWidth=2.5, clip=True),
        mean.mark_point(filled=True, size=60, clip=True, aria=False).encode(
            opacity={"condition": {"test": _NOW, "value": 1}, "value": 0}, tooltip=tooltip
        ),
    ]


def trial_history(trials: pd.DataFrame, terms: Terms, width: int) -> alt.FacetChart:
    """Trials that have a score, a panel for each model. Every axis runs to `trials_allowed`."""
    budget = int(trials["trials_allowed"].max())
    rows = terms.titled(trials).assign(
        best=trials.groupby("model")["macro_f1"].cummax(), outcome=trials["state"].map(_STATES)
    )
    columns = min(trials["model"].nunique(), 3 if width > NARROW else 2)
    x = alt.X("trial:Q", **value_axis("Trial", [0.5, budget + 0.5], tickCount=min(6, budget), **_WHOLE))
    y = value_axis("Validation macro-F1", padded(trials["macro_f1"], share=0.08), tickCount=4)
    base = alt.Chart().encode(x=x, color=model_color(trials["model"], terms))
    legend = top_legend(symbolFillColor=GRAY, symbolStrokeWidth=0)
    shape = alt.Shape("outcome:N", legend=legend).scale(domain=list(_STATES.values()), range=["circle", "cross"])
    tooltip = tips("model", "trial", "macro_f1:.4f", "outcome", "seconds:.1f", macro_f1="Validation macro-F1")
    marks = base.encode(y=alt.Y("macro_f1:Q", **y), shape=shape, tooltip=tooltip)
    layers = [
        base.mark_line(interpolate="step-after", strokeWidth=1.5).encode(y=alt.Y("best:Q", **y)),
        marks.mark_point(filled=True, size=50, opacity=0.9),
    ]
    panel = alt.LayerChart(layer=layers, width=(width - AXIS + SPACING) // columns - SPACING, height=120)
    return model_panels(rows, panel, columns)


def importances(settings: pd.DataFrame, terms: Terms, width: int) -> alt.FacetChart:
    """Each `setting`'s `importance`, a panel for each model."""
    columns = min(settings["model"].nunique(), 2 if width > NARROW else 1)
    room = (width + SPACING) // columns - SPACING - label_width(settings["setting"])
    bars = alt.Chart(width=max(80, room), height=alt.Step(16)).mark_bar()
    panel = bars.encode(
        x=alt.X("importance:Q", **value_axis("Importance", [0, 1], values=[0, 0.5, 1], format="~%", labelFlush=True)),
        y=alt.Y("setting:N", title=None, sort="-x", axis=row_axis()),
        color=model_color(settings["model"], terms),
        tooltip=tips("model", "setting", "importance:.0%"),
    )
    return model_panels(terms.titled(settings), panel, columns, y="independent")
