"""The sidebar of every page: the dataset and round, and the next step of the protocol."""

import streamlit as st

from spms.protocol.rounds import Round, list_rounds
from spms.ui.selection import choose, url_choice
from spms.ui.view import View
from spms.workspace.database import Workspace
from spms.workspace.jobs import list_jobs


def sidebar(workspace: Workspace) -> View:
    jobs = list_jobs(workspace)
    simulated: dict[str, bool] = dict(workspace.rows("SELECT name, simulated FROM datasets"))
    if not simulated:
        return View(workspace, None, False, [], None, jobs)
    name = url_choice("Dataset", reversed(simulated), key="dataset", on_change=lambda: choose("round", None))
    rounds = list_rounds(workspace, name)
    return View(workspace, name, simulated[name], rounds, _round(rounds) if rounds else None, jobs)


def _round(rounds: list[Round]) -> Round:
    by_number = {each.number: each for each in rounds}
    read = [each for each in rounds if each.state == "read"]
    number = url_choice(
        "Round",
        by_number,
        key="round",
        default=(read or rounds)[-1].number,
        format_func=lambda number: f"v{number} · {by_number[number].state}",
        help="A round is one experiment, with a test fold of its own that is read once.",
    )
    return by_number[number]
