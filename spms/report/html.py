"""The report: one HTML file that holds its charts' code and data, and makes no request."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import vl_convert

from spms import __version__
from spms.report.charts.style import WIDE, to_paper_spec
from spms.report.parts import Figure, Text
from spms.report.sections import all_studies, comparison, protocol, read_results, round_sections
from spms.report.sentences import SCORED_ON
from spms.report.terms import SIMULATED, Terms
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
_TEMPLATES.tests |= {"text": lambda part: isinstance(part, Text), "figure": lambda part: isinstance(part, Figure)}


def report_html(workspace: Workspace, name: str) -> str:
    """Every read round and study of a dataset. One with neither is refused."""
    rounds, dataset = read_results(workspace, name), load_dataset(workspace, name)
    chapters = [(results, round_sections(results)) for results in rounds]
    studies = all_studies(workspace, name)
    spoken = [each.terms for each in rounds] + [each.terms for each in studies if each.terms.models] or [Terms()]
    versions = {f"v{r.round.number}": environments(workspace, r.round.id) for r in rounds}
    return _TEMPLATES.get_template("report.html.jinja").render(
        name=name,
        dataset=dataset,
        simulated=SIMULATED if dataset.simulated else "",
        scored_on=SCORED_ON.format(dataset.scored_on),
        written=now(),
        version=__version__,
        summary=comparison.by_round(rounds),
        chapters=chapters,
        studies=studies,
        reserve=protocol.reserve(workspace, name).sentence,
        ledger=protocol.ledger(workspace),
        versions=pd.DataFrame(versions).rename_axis("component").reset_index(),
        glossary=sorted({entry for terms in spoken for entry in terms.glossary}),
        common_terms=Terms(),
        cells=_cells,
        spec=lambda figure: to_paper_spec(figure.draw(WIDE), simulated=dataset.simulated, width=WIDE),
        vega=_vega(),
    )


@cache
def _vega() -> str:
    """Vega, Vega-Lite and Vega-Embed, written so that nothing in them ends the script element early."""
    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    return bundle.replace("</script", r"<\/script").replace("<!--", r"\x3C!--")


def _cells(table: pd.DataFrame, terms: Terms) -> list[list[str]]:
    rows = terms.readable(table).to_dict("records")
    return [[_text(value, terms.number_formats.get(str(column))) for column, value in row.items()] for row in rows]


def _text(value: Any, style: str | None) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, int | float):
        return (style % value if style else f"{value:,}").replace("-", "−")
    return str(value)
