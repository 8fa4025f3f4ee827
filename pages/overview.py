"""The round's verdict, every model's score, and the report."""

from functools import partial

import streamlit as st

from spms.report import catalog, sentences, verdicts
from spms.report.files import file_stem
from spms.report.html import report_html
from spms.ui import show
from spms.ui.results import RoundPage
from spms.ui.shell import page

view = page("Overview", shows_trials=False)
current = view.require_round()
shown = RoundPage(view, current)
results, prefix = shown.results, f"v{current.number}"

if current.state != "read" and len(means := results.development_means):
    shown.answer(f"{sentences.unread_sentence(smoke=current.smoke)} {sentences.development_sentence(means)}")
    shown.figure(catalog.development_figure(results))
    show.notes(sentences.optimism(means))
    shown.table(means, f"{prefix}-development-means")
view.require_read()

scores, comparisons = results.scores, results.comparisons
shown.answer(results.headline)
shown.figure(catalog.scores_figure(results))
shown.table(scores.drop(columns=["note", "optimistic"]), f"{prefix}-score-table")
show.notes(sentences.score_notes(scores, current.failures))

if len(comparisons):
    st.subheader("Recorded comparisons", anchor=False)
    show.bullets(verdicts.comparison_sentence(row) for row in comparisons.itertuples())
    shown.figure(catalog.differences_figure(comparisons, f"{prefix}-comparisons"))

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
