"""The search: its history and budgets, what mattered, the finalists and the plan."""

import streamlit as st

from spms.protocol.plan import failures_text
from spms.report import catalog, sentences
from spms.report.methods import plan_sentence, plan_table
from spms.report.terms import title
from spms.ui import show
from spms.ui.results import RoundPage
from spms.ui.shell import page, url_choice
from spms.ui.text import plain

view = page("Tuning")
current = view.require_round()
if current.tuning is None:
    view.require_read()  # says that tuning has yet to start
shown = RoundPage(view, current)
results, prefix = shown.results, f"v{current.number}"
budgets, settings = results.budgets, results.settings

shown.answer(sentences.tuning_sentence(budgets))
if current.failures:
    st.warning(plain(failures_text(current.failures)), icon=":material/warning:")
if budgets["trials_allowed"].any():
    if len((history := catalog.trials_figure(results)).table):
        shown.figure(history)
    shown.table(budgets, f"{prefix}-budgets")
    show.notes(sentences.budget_notes(budgets, results.models))
    if len(failed := results.trials.dropna(subset="error")):
        with st.expander("Why trials failed"):
            shown.table(failed[["model", "trial", "error"]], f"{prefix}-failed-trials")

    if len(settings):
        st.subheader("What mattered", anchor=False)
        if len((importance := catalog.importance_figure(results)).table):
            shown.figure(importance)
        else:
            st.caption("Importance needs at least four trials with different scores. Tune with more trials.")
        st.subheader("Finalists", anchor=False)
        st.caption("Each model's best trials, scored again on all five inner folds.")
        shown.table(results.finalists, f"{prefix}-finalists")

if len(settings):
    st.subheader("Selected settings", anchor=False)
    if len(edges := settings[settings["at_edge"]]):
        st.warning(sentences.edge_sentence(settings), icon=":material/flag:")
        shown.table(edges[["model", "setting", "value", "searched"]], f"{prefix}-at-edge")
    model = url_choice("Model", settings["model"].unique(), key="model", format_func=title, width=280)
    own = settings[settings["model"] == model].drop(columns="model")
    shown.table(own, f"{prefix}-settings-{model}")

if current.plan:
    st.subheader("The draft plan" if current.state == "sealed" else "The frozen plan", anchor=False)
    st.markdown(f"{plan_sentence(current.plan)} {current.plan.outlook() if current.state != 'read' else ''}")
    shown.table(plan_table(current.plan), f"{prefix}-plan")
view.require_read()
