"""What a workspace holds on a dataset: tables, charts, verdicts and the report."""

from difflib import get_close_matches

import altair as alt
import pandas as pd

from spms.api.calls import File, Summary, Where, as_path, marked, marked_text, opened, public
from spms.drafts import write_whole
from spms.errors import UserError
from spms.protocol.rounds import read_round
from spms.report.charts.style import WIDE, to_paper_spec
from spms.report.figures import figure_files, report_figures, write_figures
from spms.report.html import report_html
from spms.report.parts import Figure
from spms.report.results import Results
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_id
from spms.workspace.outputs import Output, check_outputs, opens_with

_REPORT = rb'\s*<!DOCTYPE html>.*<p class="about">Written [-0-9: ]+ UTC by spms '
_VIEWS = "SELECT table_name FROM information_schema.columns WHERE table_schema = 'main' AND column_name = 'dataset'"


@public
def contents(name: str, *, workspace: Where = None) -> pd.DataFrame:
    """The names that `table` and `chart` take for the dataset `name`: the views, and the figures of its report."""
    place = opened(workspace)
    figures = [(key, "figure", figure.caption) for key, figure in _figures(place, name).items()]
    return pd.DataFrame(
        [*figures, *((view, "view", "") for view in _views(place))], columns=["name", "kind", "caption"]
    )


@public
def table(name: str, item: str, *, workspace: Where = None) -> pd.DataFrame:
    """The rows of the dataset `name` in a view, such as "scores", or the data of a figure, such as "v1-scores".

    The columns `simulated` and `smoke` mark such results. `contents` lists the items.
    """
    place = opened(workspace)
    simulated = _is_simulated(place, name)
    if item in _views(place):
        return place.query(f"FROM {item} WHERE dataset = ?", name)
    return marked(_figure(place, name, item, _views(place)).table, simulated=simulated, smoke=False)


@public
def chart(name: str, figure: str, *, workspace: Where = None) -> alt.TopLevelMixin:
    """A figure of the report on the dataset `name`, such as "v1-scores", as an Altair chart.

    Its title says so where the data is simulated or the round is a smoke round. `contents` lists the figures.
    """
    place = opened(workspace)
    drawn: alt.TopLevelMixin = _figure(place, name, figure, []).draw(WIDE)
    spec = to_paper_spec(drawn, simulated=_is_simulated(place, name), width=WIDE)
    for key in spec.keys() & {"title", "config", "width", "autosize"}:
        drawn[key] = spec[key]
    if isinstance(drawn["params"], list):  # Play needs an event handler, which Altair cannot hold
        drawn["params"] = [each for each in drawn["params"] if each.name != "play"]
    return drawn


@public
def verdict(name: str, *, round: int | None = None, workspace: Where = None) -> str:
    """What a `round` of the dataset `name` found, in words; by default the latest that was read. It spends nothing."""
    place = opened(workspace)
    return marked_text(Results(place, read_round(place, name, round)).headline, simulated=_is_simulated(place, name))


@public
def write_report(
    name: str, out: File, *, figures: File | None = None, overwrite: bool = False, workspace: Where = None
) -> Summary:
    """Write the evidence on the dataset `name` as the one HTML file `out`, which opens offline.

    The folder `figures` gets each chart as SVG, PDF, PNG and CSV. A file that is no earlier output of its kind is
    replaced only with `overwrite`.
    """
    out, folder = as_path(out), None if figures is None else as_path(figures)
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{out}: the report is an HTML file. Give its name the ending .html.")
    place = opened(workspace)
    outputs = [Output(out, "--out", "report", opens_with(_REPORT))]
    if folder:
        files = figure_files(place, name).items()
        outputs += [Output(folder / file, "--figures", "figure", test, makes_folder=True) for file, test in files]
    check_outputs(outputs, place.root, overwrite=overwrite)
    write_whole(out, report_html(place, name).encode())
    if folder:
        write_figures(place, name, folder)
    return Summary(text=f"Wrote {out}" + (f"\nWrote the figures to {folder}" if folder else ""))


def _is_simulated(workspace: Workspace, name: str) -> bool:
    dataset_id(workspace, name)  # refuses an unknown name
    return bool(workspace.rows("SELECT simulated FROM datasets WHERE name = ?", name)[0][0])


def _views(workspace: Workspace) -> list[str]:
    return sorted(view for (view,) in workspace.rows(_VIEWS))


def _figures(workspace: Workspace, name: str) -> dict[str, Figure]:
    """None before the first read or study."""
    dataset_id(workspace, name)  # refuses an unknown name
    found = workspace.rows(
        "SELECT dataset FROM scores WHERE dataset = $1 UNION SELECT dataset FROM studies WHERE dataset = $1", name
    )
    return {each.name: each for each in report_figures(workspace, name)} if found else {}


def _figure(workspace: Workspace, name: str, key: str, others: list[str]) -> Figure:
    figures = _figures(workspace, name)
    if key not in figures:
        near = get_close_matches(key, [*figures, *others])
        hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else f"spms.contents({name!r}) lists them."
        raise UserError(f"The dataset {name!r} has no {'view or ' * bool(others)}figure {key!r}. {hint}")
    return figures[key]
