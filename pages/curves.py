"""The training curves of the selected networks, and the replay that checks them."""

from functools import partial

import streamlit as st

from spms.protocol.plan import ARMS
from spms.report import catalog, sentences
from spms.report.results import best_epochs
from spms.report.terms import title
from spms.ui.actions import action_button
from spms.ui.results import RoundPage
from spms.ui.shell import page, url_choice
from spms.ui.text import plain

view = page("Training curves", shows_trials=False)
current = view.require_round()
shown = RoundPage(view, current)
results, prefix = shown.results, f"v{current.number}"
if not results.networks:
    coming = view.working and current.plan is None
    st.info(
        "Curves appear here as soon as a network's configuration has been selected."
        if coming
        else f"Round {current.number} has no trained network. {view.step('**Start tuning** in the sidebar with one.')}",
        icon=":material/hourglass_top:" if coming else ":material/info:",
    )
    st.stop()

opening = st.container()
first, *others = results.networks
if len(others) > 1:
    others = [url_choice(f"Beside {title(first)}", others, key="beside", format_func=title, width=240)]
figure = catalog.curves_figure(results, [first, *others])
best = best_epochs(figure.table)
with opening:
    shown.answer(sentences.curves_sentence(best))
shown.figure(figure)
shown.table(best, f"{prefix}-best-epochs")

if set(ARMS) & set(results.networks):
    st.subheader("Replay", anchor=False)
    replays = results.replays
    if replays.empty:
        st.markdown("A replay trains each arm's selected runs again and checks them against the record.")
    else:
        (st.success if replays["exact"].all() else st.warning)(plain(sentences.replay_sentence(replays)))
    replaying = any(job.active and (job.kind, job.dataset) == ("replay", view.dataset) for job in view.jobs)
    unread = current.state != "read"
    if view.operator:
        replay = partial(view.start_job, "replay", round=current.number)
        action_button("Replay", replay, icon=":material/replay:", disabled=unread or replaying)
    if unread or replaying:
        st.caption("A round can be replayed once it has been read." if unread else "A replay is under way.")
    if len(replays):
        runs = replays.drop(columns=["environment_change", "replayed_at"])
        shown.table(runs, f"{prefix}-replay")
