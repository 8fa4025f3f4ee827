"""Every figure of the report as files for a paper."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from spms.data.export import written_columns
from spms.drafts import write_whole, writing
from spms.report.charts.export import COLUMNS, DPI, FORMATS, PrintWidth, chart_files
from spms.report.files import csv_bytes
from spms.report.parts import Figure
from spms.report.sections import all_studies, comparison, read_results, round_sections
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset


def write_figures(workspace: Workspace, name: str, folder: Path) -> None:
    """For each figure: SVG, PDF and PNG at both column widths, and its table as CSV."""
    simulated = load_dataset(workspace, name).simulated
    files = {}  # all are drawn first, so that a failure leaves no mixture of old and new
    for figure in report_figures(workspace, name):
        files[f"{figure.name}.csv"] = csv_bytes(figure.table, simulated=simulated)
        for size, column in COLUMNS.items():
            for suffix, content in chart_files(figure.draw(column.pixels), column, simulated=simulated).items():
                files[f"{figure.name}-{size}.{suffix}"] = content
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        write_whole(folder / file, content)


def figure_files(workspace: Workspace, name: str) -> dict[str, Callable[[Path], bool]]:
    """The names that `write_figures` writes, each with a test of whether a file is an earlier one of that kind."""
    files: dict[str, Callable[[Path], bool]] = {}
    for figure in report_figures(workspace, name):
        files[f"{figure.name}.csv"] = partial(_is_table, figure)
        for size, column in COLUMNS.items():
            files |= {f"{figure.name}-{size}.{suffix}": partial(_is_chart, column) for suffix in FORMATS}
    return files


def report_figures(workspace: Workspace, name: str) -> list[Figure]:
    rounds = read_results(workspace, name)
    sections = comparison.by_round(rounds) + [section for results in rounds for section in round_sections(results)]
    return [figure for section in sections + all_studies(workspace, name) for figure in section.figures]


def _is_table(figure: Figure, path: Path) -> bool:
    """Most of its columns are the figure's; another release may have had one more or less."""
    columns = [name for name in written_columns(path) if name != "data_source"]
    return 2 * sum(name in figure.table for name in columns) > len(columns)


def _is_chart(column: PrintWidth, path: Path) -> bool:
    """By the marks of the converters, which a drawing program replaces when it saves the file."""
    width = round(DPI * column.millimeters / 25.4).to_bytes(4)
    marks = {
        ".svg": rb'\A<svg [^>\n]* class="marks" width="%dmm"' % column.millimeters,
        ".pdf": rb"/Producer \(svg2pdf\)",
        ".png": rb"(?s)\A\x89PNG.{8}IHDR" + re.escape(width),
    }
    return re.search(marks[path.suffix], path.read_bytes()) is not None
