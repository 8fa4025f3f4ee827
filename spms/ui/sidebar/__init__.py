"""The sidebar of every page: the dataset and round, the next step of the protocol, and jobs."""

import streamlit as st

from spms.classify.default import ranked_rounds
from spms.protocol.rounds import Round, list_rounds
from spms.protocol.shown import deleted
from spms.ui.session.selection import choose, url_choice
from spms.ui.session.view import View
from spms.ui.session.visitor import Visitor
from spms.ui.sidebar.progress import progress
from spms.ui.sidebar.steps import steps
from spms.ui.text import plain
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_ids, is_simulated
from spms.workspace.jobs import list_jobs
from spms.workspace.revision import revision

_STATES = {"sealed": "test fold sealed", "frozen": "plan frozen", "read": "test fold read"}


def sidebar(visitor: Visitor, *, shows_trials: bool) -> View:
    if st.session_state.get("workspace", (None,))[0] != visitor:
        st.session_state["workspace"] = visitor, visitor.workspace()
    _, workspace = st.session_state["workspace"]
    with st.container(), workspace.locked(write=False):
        seen = revision(workspace)  # whatever changes from here on brings another run
        view = _select(visitor, workspace)
    _drop_clicks_on_a_deleted_dataset(view)
    progress(view, seen, trials=shows_trials and view.round is not None and view.round.state == "sealed")
    if view.dataset and view.operator:
        steps(view)
    return view


def _select(visitor: Visitor, workspace: Workspace) -> View:
    jobs = list_jobs(workspace)
    if not (datasets := dataset_ids(workspace)):
        st.caption("No dataset yet.")
        return View(visitor, workspace, None, None, False, [], None, jobs)
    name = url_choice("Dataset", datasets, key="dataset", on_change=lambda: choose("round", None))
    if not (rounds := list_rounds(workspace, name)):
        st.query_params.pop("round", None)
    current = _round(rounds) if rounds else None
    return View(visitor, workspace, name, datasets[name], is_simulated(workspace, name), rounds, current, jobs)


def _drop_clicks_on_a_deleted_dataset(view: View) -> None:
    """A click on the page belongs to the dataset that it showed, and not to one that has taken its place."""
    name, identity = st.session_state.get("on_screen", (None, None))
    st.session_state["on_screen"] = view.dataset, view.dataset_id
    if identity not in (None, view.dataset_id) and identity not in dataset_ids(view.workspace).values():
        st.session_state["gone"] = deleted(name, namesake=name == view.dataset)
        st.rerun()
    if gone := st.session_state.pop("gone", None):
        st.toast(plain(f"The dataset {gone}."), icon=":material/delete:", duration="long")


def _round(rounds: list[Round]) -> Round:
    titles = {each.number: f"v{each.number} · {'smoke · ' * each.smoke}{_STATES[each.state]}" for each in rounds}
    about = "A round is one experiment, with a test fold of its own that is read once."
    default = (ranked_rounds(rounds) or rounds[-1:])[0].number
    number = url_choice("Round", titles, key="round", default=default, format_func=titles.__getitem__, help=about)
    return next(each for each in rounds if each.number == number)
