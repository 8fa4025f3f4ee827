"""The sidebar of every page: the dataset and round, the next step of the protocol, and jobs."""

import streamlit as st

from spms.protocol.rounds import Round, list_rounds
from spms.ui.progress import progress
from spms.ui.selection import choose, url_choice
from spms.ui.steps import steps
from spms.ui.view import View
from spms.ui.visitor import Visitor
from spms.workspace.database import Workspace
from spms.workspace.jobs import list_jobs
from spms.workspace.revision import revision

_STATES = {"sealed": "test fold sealed", "frozen": "plan frozen", "read": "test fold read"}


def sidebar(visitor: Visitor, *, shows_trials: bool) -> View:
    if "workspace" not in st.session_state:  # a session has one visitor
        st.session_state["workspace"] = visitor.workspace()
    workspace = st.session_state["workspace"]
    with st.container(), workspace.locked(write=False):
        seen = revision(workspace)  # whatever changes from here on brings another run
        view = _select(visitor, workspace)
    progress(view, seen, trials=shows_trials and view.round is not None and view.round.state == "sealed")
    if view.dataset and view.operator:
        steps(view)
    return view


def _select(visitor: Visitor, workspace: Workspace) -> View:
    jobs = list_jobs(workspace)
    simulated: dict[str, bool] = dict(workspace.rows("SELECT name, simulated FROM datasets"))
    if not simulated:
        st.caption("No dataset yet.")
        return View(visitor, workspace, None, False, [], None, jobs)
    name = url_choice("Dataset", reversed(simulated), key="dataset", on_change=lambda: choose("round", None))
    if not (rounds := list_rounds(workspace, name)):
        st.query_params.pop("round", None)
    return View(visitor, workspace, name, simulated[name], rounds, _round(rounds) if rounds else None, jobs)


def _round(rounds: list[Round]) -> Round:
    by_number = {each.number: each for each in rounds}
    read = [each for each in rounds if each.state == "read"]
    number = url_choice(
        "Round",
        by_number,
        key="round",
        default=(read or rounds)[-1].number,
        format_func=lambda number: f"v{number} · {_STATES[by_number[number].state]}",
        help="A round is one experiment, with a test fold of its own that is read once.",
    )
    return by_number[number]
