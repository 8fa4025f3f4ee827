"""The ledger of test folds, and whether another round is possible."""

import streamlit as st

from spms.report import catalog
from spms.report.ledger import Reserve, ledger_table, reserve
from spms.report.methods import methods_paragraph
from spms.report.results import Results
from spms.ui import show
from spms.ui.shell import page
from spms.ui.text import plain
from spms.workspace.datasets import load_dataset
from spms.workspace.revision import revision

view = page("Protocol", shows_trials=False)
ledger = ledger_table(view.workspace)


@st.cache_data(max_entries=12, show_spinner="Trying the next round's split")
def cached_reserve(name: str, results: str) -> Reserve:
    return reserve(view.workspace, name)


if view.dataset or ledger.empty:  # the ledger outlasts the last dataset
    left = cached_reserve(view.require_dataset(), revision(view.workspace).results)
    show.answer(left.sentence)
    show.figure(catalog.reserve_figure(left.parts), view=view)

st.subheader("Ledger", anchor=False)
if ledger.empty:
    st.info(
        f"No test fold is sealed yet. {view.step('Choose **Start tuning** in the sidebar.')}", icon=":material/info:"
    )
else:
    st.caption(
        "A test fold is sealed before tuning, the plan is then frozen, and the fold is read once. The ledger "
        "covers every dataset of the workspace, so importing spectra again gives no second read. Times are UTC."
    )
    show.table(ledger, name="ledger", view=view)

if view.round and view.round.state == "read":
    st.subheader(f"Methods of v{view.round.number}{' (smoke)' if view.round.smoke else ''}", anchor=False)
    results, dataset = Results(view.workspace, view.round), load_dataset(view.workspace, view.round.dataset)
    st.markdown(plain(methods_paragraph(dataset, view.round, results.scores, n_read_before=results.n_read_before)))
