"""What the charts draw from tables small enough to check by eye."""

import numpy as np
import pandas as pd
import pytest
import vl_convert

from spms.report.charts.classes import class_heatmap
from spms.report.charts.scores import differences, score_intervals
from spms.report.charts.style import WIDE, to_paper_spec
from spms.report.charts.training import training_curves
from spms.report.terms import Terms


def drawn(chart):
    """Each mark of the data as Vega lays it out, with its `marktype`."""
    spec = to_paper_spec(chart, simulated=False, width=WIDE)
    for variable in spec.get("params", ()):
        variable.pop("on", None)

    def walk(mark):
        for item in mark["items"]:
            if mark["marktype"] == "group":
                for child in item.get("items", ()):
                    yield from walk(child)
            else:
                yield item | {"marktype": mark["marktype"], "role": mark["role"]}

    return pd.DataFrame(walk(vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]))


def texts(marks, role="mark"):
    return marks.loc[(marks["marktype"] == "text") & (marks["role"] == role), "text"].tolist()


def test_the_heatmap_prints_only_weak_scores_and_every_support():
    scores = pd.DataFrame(
        {
            "label": ["dust", "soot"] * 2,
            "support": [1200, 7] * 2,
            "model": ["xgboost", "xgboost", "control", "control"],
            "f1": [0.97, 0.58, 0.9, 0.89],
        }
    )
    marks = drawn(class_heatmap(scores, Terms(), WIDE))
    assert sorted(texts(marks)) == ["0.58", "0.89", "1,200", "7"]
    assert texts(marks, "axis-label") == ["XGBoost", "Control", "dust", "soot"]


def test_a_score_without_an_interval_keeps_its_dot_and_numbers():
    row = {"model": "mean_teacher", "macro_f1": 0.91, "low": np.nan, "high": np.nan, "dev_macro_f1": 0.92}
    marks = drawn(score_intervals(pd.DataFrame([row | {"balanced_accuracy": 0.88, "ece": 0.04, "seeds": 5}]), Terms()))
    assert {"0.910", "0.880", "0.040"} <= {text for text in texts(marks) if isinstance(text, str)}
    assert (marks.loc[marks["marktype"] == "symbol", "fill"] == "#009E73").sum() == 1


def test_an_interval_is_drawn_to_the_scale_of_its_margin():
    row = {"round": 1, "model": "mean_teacher", "baseline": "control", "verdict": "helps", "margin": 0.01}
    marks = drawn(differences(pd.DataFrame([row | {"difference": 0.02, "low": 0.01, "high": 0.03}]), Terms()))
    marks = marks[marks["role"] == "mark"]
    band, bar = marks[marks["marktype"] == "rect"].iloc[0], marks[marks["stroke"] == "#009E73"].iloc[0]
    assert (bar["x"], bar["x2"] - bar["x"]) == pytest.approx((band["x"] + band["width"], band["width"]))


def test_curves_mark_each_best_epoch_and_shade_the_ramp():
    def run(seed, scores):
        weights = [0.1, 0.5, 2, 2, 2]
        columns = {"epoch": range(1, 6), "val_macro_f1": scores, "weight": weights, "seed": seed, "fold": 0}
        losses = {"cross_entropy": 1.0, "consistency": 0.1, "gate_fraction": 0.5}
        return pd.DataFrame(columns | losses | {"model": "mean_teacher"})

    curves = pd.concat([run(0, [0.1, 0.9, 0.9, 0.7, 0.6]), run(1, [0.1, 0.2, 0.3, 0.4, 0.8])], ignore_index=True)
    marks = drawn(training_curves(curves, Terms(), WIDE))
    band = marks[(marks["marktype"] == "rect") & (marks["role"] == "mark")].iloc[0]
    per_epoch = band["width"] / 2  # the weight is full in epoch 3
    assert (marks.loc[marks["shape"] == "triangle-up", "x"] / per_epoch + 1).tolist() == pytest.approx([2, 5])
    assert "Mean Teacher at epoch 5: 0.700" in texts(marks)
