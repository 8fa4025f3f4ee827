"""The training curves of the selected networks, and the replay that checks them."""

from functools import partial

import streamlit as st

from spms.models import CONTROL
from spms.report.results import Results
from spms.report.sections import training
from spms.ui import show
from spms.ui.actions import action_button
from spms.ui.shell import page, url_choice
from spms.ui.text import plain

view = page("Training curves", shows_trials=False)
current = view.require_round()
results = Results(view.workspace, current)
if current.design == "all":
    view.require_read()
if not results.networks:
    coming = view.working and current.plan is None
    st.info(
        "Curves appear here as soon as a network's configuration has been selected."
        if coming
        else f"Round {current.number} has no trained network. {view.step('**Start tuning** in the sidebar with one.')}",
        icon=":material/hourglass_top:" if coming else ":material/info:",
    )
    st.stop()

above, name = st.container(), results.terms.name
first, *others = results.networks
if len(others) > 1:
    others = [url_choice(f"Beside {plain(name(first))}", others, key="beside", format_func=name, width=240)]
show.sections(training.curves(results, [first, *others]), view=view, above=above)

if {results.terms.method, CONTROL} & set(results.networks):
    above = st.container()
    replaying = any(job.active and (job.kind, job.dataset) == ("replay", view.dataset) for job in view.jobs)
    unread = current.state != "read"
    if view.operator:
        replay = partial(view.start_job, "replay", round=current.number)
        action_button("Replay", replay, icon=":material/replay:", disabled=unread or replaying)
    if unread or replaying:
        st.caption("A round can be replayed once it has been read." if unread else "A replay is under way.")
    show.sections(training.replay(results), view=view, above=above)
