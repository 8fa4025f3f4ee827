"""The round's verdict, every model's score, and the report."""

from functools import partial

import streamlit as st

from spms.report import catalog, sentences
from spms.report.files import file_stem
from spms.report.html import report_html
from spms.report.results import Results
from spms.ui import show
from spms.ui.shell import page

view = page("Overview", shows_trials=False)
current = view.require_round()
results, prefix = Results(view.workspace, current), f"v{current.number}"

if current.state != "read" and len(means := results.development_means):
    show.answer(sentences.development_sentence(means))
    show.figure(catalog.development_figure(results), view=view)
    show.notes(sentences.optimism(means))
    show.table(means, name=f"{prefix}-development-means", view=view)
view.require_read()

scores, comparisons = results.scores, results.comparisons
show.answer(results.headline)
show.figure(catalog.scores_figure(results), view=view)
show.table(scores.drop(columns=["note", "optimistic"]), name=f"{prefix}-score-table", view=view)
show.notes(sentences.score_notes(scores, current.failures))

if len(comparisons):
    st.subheader("Recorded comparisons", anchor=False)
    show.bullets(sentences.comparison_sentence(row) for row in comparisons.itertuples())
    show.figure(catalog.differences_figure(comparisons, f"{prefix}-comparisons"), view=view)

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
