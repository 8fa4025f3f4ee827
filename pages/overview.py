"""The round's verdict, every model's score, and the report."""

from functools import partial

import streamlit as st

from spms.report.files import file_stem
from spms.report.html import report_html
from spms.report.results import Results
from spms.report.sections import scores
from spms.ui import show
from spms.ui.shell import page

view = page("Overview", shows_trials=False)
results = Results(view.workspace, view.require_round())
if results.round.state != "read":
    show.sections(scores.development(results), view=view)
current = view.require_read()
show.sections(scores.verdict(results), view=view)

st.subheader("Report", anchor=False)
st.caption("One file that opens offline: every read round's verdicts, figures and methods, the studies and the ledger.")
st.download_button(
    "Download the report",
    partial(report_html, view.workspace, current.dataset),
    f"{file_stem(current.dataset, 'report')}.html",
    "text/html",
    on_click="ignore",
    icon=":material/description:",
)
