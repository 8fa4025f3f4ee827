"""The search: its history and budgets, what mattered, the finalists and the plan."""

import streamlit as st

from spms.protocol.plan import failures_text
from spms.report import catalog, sentences
from spms.report.methods import plan_sentence, plan_table
from spms.report.results import Results
from spms.report.terms import title
from spms.ui import show
from spms.ui.shell import page, url_choice
from spms.ui.text import plain

view = page("Tuning")
current = view.require_round()
if current.tuning is None:
    view.require_read()  # says that tuning has yet to start
results, prefix = Results(view.workspace, current), f"v{current.number}"
budgets, settings = results.budgets, results.settings

show.answer(sentences.tuning_sentence(budgets))
if current.failures:
    st.warning(plain(failures_text(current.failures)), icon=":material/warning:")
if budgets["trials_allowed"].any():
    if len((history := catalog.trials_figure(results)).table):
        show.figure(history, view=view)
    show.table(budgets, name=f"{prefix}-budgets", view=view)
    show.notes(sentences.budget_notes(budgets, results.models))
    if len(failed := results.trials.dropna(subset="error")):
        with st.expander("Why trials failed"):
            show.table(failed[["model", "trial", "error"]], name=f"{prefix}-failed-trials", view=view)

    if len(settings):
        st.subheader("What mattered", anchor=False)
        if len((importance := catalog.importance_figure(results)).table):
            show.figure(importance, view=view)
        else:
            st.caption("Importance needs at least four trials with different scores. Tune with more trials.")
        st.subheader("Finalists", anchor=False)
        st.caption("Each model's best trials, scored again on all five inner folds.")
        show.table(results.finalists, name=f"{prefix}-finalists", view=view)

if len(settings):
    st.subheader("Selected settings", anchor=False)
    if len(edges := settings[settings["at_edge"]]):
        st.warning(sentences.edge_sentence(settings), icon=":material/flag:")
        show.table(edges[["model", "setting", "value", "searched"]], name=f"{prefix}-at-edge", view=view)
    model = url_choice("Model", settings["model"].unique(), key="model", format_func=title, width=280)
    own = settings[settings["model"] == model].drop(columns="model")
    show.table(own, name=f"{prefix}-settings-{model}", view=view)

if current.plan:
    st.subheader("The draft plan" if current.state == "sealed" else "The frozen plan", anchor=False)
    st.markdown(f"{plan_sentence(current.plan)} {current.plan.outlook() if current.state != 'read' else ''}")
    show.table(plan_table(current.plan), name=f"{prefix}-plan", view=view)
view.require_read()
