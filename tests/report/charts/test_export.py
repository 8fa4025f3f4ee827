import re
import struct

import pandas as pd
import pytest

from spms.report.charts.classes import class_heatmap
from spms.report.charts.counts import count_bars
from spms.report.charts.export import COLUMNS, chart_files
from spms.report.terms import Terms

PARTS = pd.DataFrame({"label": ["<b>soot</b> & 'ash'", "dust"], "particles": [3, 5], "muted": [False, True]})


@pytest.mark.parametrize(("size", "millimeters", "pixels"), [("single", 89, 1051), ("double", 183, 2161)])
def test_files_have_a_journal_width_and_300_dpi(size, millimeters, pixels):
    files = chart_files(count_bars(PARTS), COLUMNS[size], simulated=False)
    assert f'width="{millimeters}mm"'.encode() in files["svg"]
    points = float(re.search(rb"/MediaBox\s*\[0 0 ([\d.]+)", files["pdf"])[1])
    assert points == pytest.approx(millimeters / 25.4 * 72, abs=0.1)
    png = files["png"]
    assert struct.unpack(">I", png[16:20]) == (pixels,)
    (per_meter,) = struct.unpack_from(">I", png, png.index(b"pHYs") + 4)
    assert round(per_meter * 0.0254) == 300


@pytest.mark.parametrize("simulated", [True, False])
def test_a_figure_says_whether_it_is_simulated_and_names_stay_text(simulated):
    svg = chart_files(count_bars(PARTS), COLUMNS["single"], simulated=simulated)["svg"].decode()
    assert (">Simulated data<" in svg) is simulated
    assert "&lt;b&gt;soot&lt;/b&gt; &amp;" in svg
    assert "<b>" not in svg


def test_a_small_heatmap_is_not_magnified_to_fill_two_columns():
    scores = pd.DataFrame({"label": ["dust"], "support": [9], "model": ["svm"], "f1": [0.5]})
    column = COLUMNS["double"]
    svg = chart_files(class_heatmap(scores, Terms(), column.pixels), column, simulated=False)["svg"]
    assert float(re.search(rb'viewBox="0 0 ([\d.]+)', svg)[1]) == pytest.approx(column.pixels, abs=2)
