"""The ledger of test folds, and whether another round is possible."""

import streamlit as st

from spms.report.results import Results
from spms.report.sections import protocol
from spms.report.sections.protocol import Reserve, reserve
from spms.ui import show
from spms.ui.shell import page
from spms.workspace.revision import revision

view = page("Protocol", shows_trials=False)
ledger = protocol.ledger(view.workspace)


@st.cache_data(max_entries=12, show_spinner="Trying the next round's split")
def cached_reserve(name: str, results: str) -> Reserve:
    return reserve(view.workspace, name)


if view.dataset or not ledger:  # the ledger outlasts the last dataset
    left = cached_reserve(view.require_dataset(), revision(view.workspace).results)
    show.sections(protocol.spending(left), view=view)

show.sections(ledger, view=view)
if not ledger:
    st.subheader("Ledger", anchor=False)
    step = view.step("Choose **Start tuning** in the sidebar.")
    st.info(f"No test fold is sealed yet. {step}", icon=":material/info:")

if view.round and view.round.state == "read":
    show.sections(protocol.methods(Results(view.workspace, view.round)), view=view)
