"""Every figure of the report as files for a paper."""

from pathlib import Path

from spms.charts.export import COLUMNS, chart_files
from spms.errors import UserError
from spms.report.files import csv_bytes
from spms.report.sections import across_rounds, all_studies, read_results, round_sections
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset


def write_figures(workspace: Workspace, name: str, folder: Path) -> None:
    """For each figure: SVG, PDF and PNG at both column widths, and its table as CSV."""
    rounds = read_results(workspace, name)
    simulated = load_dataset(workspace, name).simulated
    sections = across_rounds(rounds) + [section for results in rounds for section in round_sections(results)]
    sections += all_studies(workspace, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for figure in (figure for section in sections for figure in section.figures):
            (folder / f"{figure.name}.csv").write_bytes(csv_bytes(figure.table, simulated=simulated))
            for size, column in COLUMNS.items():
                for suffix, content in chart_files(figure.draw(column.pixels), column, simulated=simulated).items():
                    (folder / f"{figure.name}-{size}.{suffix}").write_bytes(content)
    except OSError as error:
        raise UserError(f"Figures cannot be written to {folder}: {error.strerror or error}.") from error
