"""The studies' charts, from rows of their views."""

import altair as alt
import pandas as pd

from spms.data.ions import candidate_ions
from spms.report.charts.style import (
    ACCENT,
    GRAY,
    INK,
    NARROW,
    SHAPES,
    beside,
    estimate_layers,
    model_color,
    model_shape,
    named_rows,
    padded,
    tips,
    top_legend,
    value_axis,
)
from spms.report.terms import Terms

SCORE = "Macro-F1 on held-out development spectra"
_SPLIT_COLORS = [ACCENT, "#CC6677", "#999933", "#AA4499", "#88CCEE", "#882255", "#44AA99", "#DDCC77", GRAY]  # Tol's
_SCORES = ["macro_f1", "score_low", "score_high"]
_SCORE_TIPS = tips("macro_f1:.3f", "score_low:.3f", "score_high:.3f", score_low="95% low", score_high="95% high")


def learning_curves(results: pd.DataFrame, terms: Terms) -> alt.LayerChart:
    """Each model's score against the labels that it had."""
    color = model_color(results["model"], terms, legend=True)
    x = alt.X("setting:O", title="Label budget", sort=results["setting"].unique().tolist()).axis(labelAngle=0)
    axis = value_axis("Macro-F1", padded(results[_SCORES]))
    base = alt.Chart().encode(x=x, color=color, tooltip=tips("model", "setting", setting="Labels") + _SCORE_TIPS)
    score = base.encode(y=alt.Y("macro_f1:Q", **axis))
    layers = [
        base.mark_rule(opacity=0.6).encode(y=alt.Y("score_low:Q", **axis), y2="score_high:Q"),
        score.mark_line(strokeWidth=2),
        score.mark_point(filled=True, size=80, opacity=1).encode(shape=model_shape(color)),
    ]
    return alt.LayerChart(data=terms.titled(results), layer=layers, height=320)


def waterfall(results: pd.DataFrame, terms: Terms) -> alt.LayerChart:
    """A bar from each rung's start to its score, with the paired interval of that step."""
    start = results["macro_f1"] - results["difference"].fillna(0)
    step = results["difference"].map(lambda value: f"{value:+.3f}".replace("-", "−"), na_action="ignore")
    rows = terms.titled(results).assign(
        start=start,
        whisker_low=start + results["low"],
        whisker_high=start + results["high"],
        step=(step.astype(str) + ", " + results["verdict"].astype(str).fillna("no verdict")).fillna(
            results["macro_f1"].map("{:.3f}".format)
        ),
        setting=results["setting"].where(results.index.isin(results.index[[0, -1]]), "+ " + results["setting"]),
    )
    axis = value_axis(SCORE, padded(rows[["start", "macro_f1", "whisker_low", "whisker_high"]]))
    tooltip = tips(
        "setting", "macro_f1:.3f", "difference:+.4f", "low:+.4f", "high:+.4f", setting="Rung", difference="Step"
    )
    base = alt.Chart().encode(y=named_rows("setting", rows["setting"]), tooltip=tooltip)
    color = model_color(results["model"], terms)
    layers = [
        base.mark_bar(size=22, opacity=0.8).encode(x=alt.X("start:Q", **axis), x2="macro_f1:Q", color=color),
        base.mark_rule(color=INK).encode(x=alt.X("whisker_low:Q", **axis), x2="whisker_high:Q"),
        base.mark_point(filled=True, size=50, opacity=1, color=INK).encode(x=alt.X("macro_f1:Q", **axis)),
        base.mark_text(align="left").encode(x=beside(12), text="step:N"),
    ]
    return alt.LayerChart(data=rows, layer=layers, height=40 * len(rows))


def split_scores(results: pd.DataFrame) -> alt.LayerChart:
    """One model's score under each way of splitting."""
    axis, color = value_axis(SCORE, padded(results[_SCORES])), _split_color(results, legend=None)
    tooltip = tips("setting", setting="Split") + _SCORE_TIPS
    base = alt.Chart().encode(y=named_rows("setting", results["setting"]), tooltip=tooltip)
    layers = [
        *estimate_layers(base, axis, color, *_SCORES),
        base.mark_text(align="left").encode(x=beside(12), text="score:N"),
    ]
    # A bare point would pass for the narrowest interval.
    remark = results["score_low"].isna().map({True: ", no interval", False: ""})
    score = results["macro_f1"].map("{:.3f}".format) + remark
    return alt.LayerChart(data=results.assign(score=score), layer=layers, height=34 * len(results))


def accuracy_by_similarity(bins: pd.DataFrame, width: int) -> alt.Chart:
    legend = top_legend(columns=3 if width > NARROW else 2, symbolOpacity=1)
    x = value_axis("Cosine to the nearest training spectrum", padded(bins["similarity"]))
    titles = {"setting": "Split", "similarity": "Median cosine"}
    base = alt.Chart(bins, height=320).encode(
        x=alt.X("similarity:Q", **x),
        y=alt.Y("accuracy:Q", **value_axis("Accuracy", padded(bins["accuracy"]), format="%")),
        color=_split_color(bins, legend=legend),
        tooltip=tips("setting", "similarity:.3f", "accuracy:.1%", "particles:,d", **titles),
    )
    return base.mark_line(point=alt.OverlayMarkDef(size=45), strokeWidth=1.5)


def peak_shares(peaks: pd.DataFrame) -> alt.LayerChart:
    """A row for each peak, with its mean share of the signal in the labeled set and in the pool."""
    kinds = {"labeled_share": "Labeled set", "pool_share": "Pool"}
    names = [f"{peak} {candidate_ions(peak)}".strip() for peak in peaks["peak"]]
    rows = peaks.assign(peak=names).rename(columns=kinds).melt("peak", list(kinds.values()), "spectra", "share")
    x = alt.X("share:Q", **value_axis("Mean share of a spectrum's signal", [0, 1.05 * rows["share"].max()], format="%"))
    base = alt.Chart().encode(x=x, y=named_rows("peak", names, "Peak"))
    legend = top_legend(symbolOpacity=1)
    layers = [
        base.mark_line(color=GRAY, strokeWidth=1.5).encode(detail="peak:N"),
        base.mark_point(filled=True, size=100, opacity=0.85).encode(
            color=alt.Color("spectra:N", title="Spectra", legend=legend).scale(range=_SPLIT_COLORS),
            shape=alt.Shape("spectra:N", title="Spectra", legend=legend).scale(range=SHAPES),
            tooltip=tips("peak", "spectra", "share:.2%"),
        ),
    ]
    return alt.LayerChart(data=rows, layer=layers, height=24 * len(peaks))


def _split_color(rows: pd.DataFrame, *, legend: alt.Legend | None) -> alt.Color:
    scale = alt.Scale(domain=rows["setting"].unique().tolist(), range=_SPLIT_COLORS)
    return alt.Color("setting:N", title="Split", scale=scale, legend=legend)
