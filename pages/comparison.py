"""Mean Teacher against its control and its twin: on each test fold, seed by seed, and in development."""

import streamlit as st

from spms.report import catalog, sentences
from spms.report.results import Results, mean_teacher_by_round, side_by_side
from spms.ui import show
from spms.ui.shell import page
from spms.ui.text import plain

view = page("Mean Teacher vs control", shows_trials=False)
current = view.require_round()
results, prefix = Results(view.workspace, current), f"v{current.number}"
by_round = mean_teacher_by_round(view.workspace, view.rounds)
folds = side_by_side(results.fold_pairs)
paired = "minus_control" in folds or "minus_twin" in folds

if not results.compares_mean_teacher:
    st.info(
        f"Round {current.number} does not hold both Mean Teacher and its control. "
        f"{plain(sentences.lost_arms(current.failures))} "
        + view.step("Choose another round, or **Start tuning** in the sidebar with both among the models."),
        icon=":material/info:",
    )
elif current.state == "read":
    show.answer(results.headline)
elif paired:
    lead = sentences.pairs_sentence(folds, "development run")
    show.answer(f"There is no verdict yet, since the test fold of {prefix} is unread. {lead}")

if len(by_round):
    if set(by_round["round"]) != {current.number}:
        st.markdown(sentences.rounds_sentence(by_round))
    show.figure(catalog.differences_figure(by_round, "mean-teacher-by-round"), view=view)
    show.table(by_round.drop(columns="margin"), name="mean-teacher-verdicts", view=view)

if paired and current.state == "read":
    seeds = side_by_side(results.seed_pairs)
    st.subheader(f"Seed by seed on the test fold of {prefix}", anchor=False)
    st.markdown(sentences.pairs_sentence(seeds, "seed"))
    show.figure(catalog.seeds_figure(results), view=view)
    show.table(seeds, name=f"{prefix}-seeds", view=view)

if paired:
    st.subheader(f"The development folds of {prefix}", anchor=False)
    st.markdown(sentences.pairs_sentence(folds, "development run"))
    show.figure(catalog.folds_figure(results), view=view)
    show.table(folds, name=f"{prefix}-development-runs", view=view)

    st.subheader(f"The configurations of {prefix}", anchor=False)
    st.caption("With a consistency weight of zero, the loss, gate and ramp have no effect on training.")
    show.table(results.configurations, name=f"{prefix}-configurations", view=view)

if results.compares_mean_teacher:
    view.require_read()
