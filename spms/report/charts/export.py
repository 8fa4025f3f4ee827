"""A chart as a file for a paper: SVG, PDF or 300-dpi PNG, exactly one or two columns wide."""

import re
from dataclasses import dataclass

import vl_convert

from spms.report.charts.style import NARROW, WIDE, Chart, Spec, to_paper_spec

DPI = 300
FORMATS = ("svg", "pdf", "png")
_MM_PER_INCH = 25.4
_PADDING = 5  # Vega-Lite's own, in pixels
_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)"')  # first found on the root element


@dataclass(frozen=True)
class PrintWidth:
    millimeters: int
    pixels: int  # the width to draw at, so that 12-pixel text prints at 6 to 7 points


COLUMNS = {"single": PrintWidth(89, NARROW), "double": PrintWidth(183, WIDE)}


def chart_files(chart: Chart, column: PrintWidth, *, simulated: bool) -> dict[str, bytes]:
    """The file's content for each of FORMATS."""
    spec = to_paper_spec(chart, simulated=simulated, width=column.pixels)
    for parameter in spec.get("params", ()):
        parameter.pop("on", None)  # a file is a still picture
    svg, width, height = _render(spec)
    if width < 0.9 * column.pixels:  # a small heatmap gets margins, where stretching would blow up its text
        side = (column.pixels - width) / 2 + _PADDING
        padding = {"left": side, "right": side, "top": _PADDING, "bottom": _PADDING}
        svg, width, height = _render(spec | {"padding": padding})

    def sized(new_width: float, unit: str = "") -> str:
        return _SIZE.sub(f'width="{new_width:g}{unit}" height="{new_width * height / width:g}{unit}"', svg, count=1)

    # The converters take a unit of SVG for a point. A PNG's size is rounded down to whole pixels.
    inches = column.millimeters / _MM_PER_INCH
    return {
        "svg": sized(column.millimeters, "mm").encode(),
        "pdf": vl_convert.svg_to_pdf(sized(72 * inches)),
        "png": vl_convert.svg_to_png(sized(72 * (round(DPI * inches) + 0.1) / DPI), ppi=DPI),
    }


def _render(spec: Spec) -> tuple[str, float, float]:
    """The SVG, with its width and height in pixels."""
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    width, height = map(float, _SIZE.findall(svg)[0])
    return svg, width, height
