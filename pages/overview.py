"""The round's verdict, every model's score, and the report."""

from functools import partial

import streamlit as st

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
report = partial(report_html, view.workspace, current.dataset)
show.download("Download the report", report, current.dataset, "report", suffix="html", icon=":material/description:")
