"""The report: one HTML file that holds its charts' code and data, and makes no request."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import vl_convert

from spms import __version__
from spms.report import terms
from spms.report.charts.style import SIMULATED, WIDE, to_paper_spec
from spms.report.ledger import ledger_table, reserve
from spms.report.methods import methods_paragraph
from spms.report.sections import across_rounds, all_studies, read_results, round_sections
from spms.report.sentences import scored_on_sentence
from spms.workspace.database import Workspace, now
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import environments

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def report_html(workspace: Workspace, name: str) -> str:
    """Every read round and study of a dataset. One with neither is refused."""
    rounds, dataset = read_results(workspace, name), load_dataset(workspace, name)
    chapters = [
        {
            "round": results.round,
            "headline": results.headline,
            "sections": round_sections(results),
            "methods": methods_paragraph(dataset, results.round, results.scores, n_read_before=results.n_read_before),
        }
        for results in rounds
    ]
    versions = {f"v{r.round.number}": environments(workspace, r.round.id) for r in rounds}
    return _TEMPLATES.get_template("report.html.jinja").render(
        name=name,
        dataset=dataset,
        simulated=SIMULATED if dataset.simulated else "",
        scored_on=scored_on_sentence(dataset.scored_on),
        written=now(),
        version=__version__,
        summary=across_rounds(rounds),
        chapters=chapters,
        studies=all_studies(workspace, name),
        reserve=reserve(workspace, name).sentence,
        ledger=ledger_table(workspace),
        versions=pd.DataFrame(versions).rename_axis("component").reset_index(),
        glossary=sorted((terms.title(key), text) for key, text in terms.HELP.items()),
        title=terms.title,
        cells=_cells,
        spec=lambda figure: to_paper_spec(figure.draw(WIDE), simulated=dataset.simulated, width=WIDE),
        vega=_vega(),
    )


@cache
def _vega() -> str:
    """Vega, Vega-Lite and Vega-Embed, written so that nothing in them ends the script element early."""
    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    return bundle.replace("</script", r"<\/script").replace("<!--", r"\x3C!--")


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return [[_text(column, value) for column, value in row.items()] for row in terms.readable(table).to_dict("records")]


def _text(column: Any, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, int | float):
        style = terms.NUMBER_FORMATS.get(column)
        return (style % value if style else f"{value:,}").replace("-", "−")
    return str(value)
