"""Mean Teacher against its control, its twin and itself without the pool: by test fold, by seed and in development."""

import streamlit as st

from spms.report import catalog, sentences, verdicts
from spms.report.results import mean_teacher_by_round, side_by_side
from spms.ui import show
from spms.ui.results import RoundPage
from spms.ui.shell import page
from spms.ui.text import plain

view = page("Mean Teacher vs control", shows_trials=False)
current = view.require_round()
shown = RoundPage(view, current)
results, prefix = shown.results, f"v{current.number}"
by_round = mean_teacher_by_round(view.workspace, view.rounds)
folds = side_by_side(results.fold_pairs)
paired = any(column.startswith("minus_") for column in folds.columns)

if not results.compares_mean_teacher:
    st.info(
        f"Round {current.number} does not hold both Mean Teacher and its control. "
        f"{plain(verdicts.lost_arms(current.failures))} "
        + view.step("Choose another round, or **Start tuning** in the sidebar with both among the models."),
        icon=":material/info:",
    )
elif current.state == "read":
    shown.answer(results.headline)
elif paired:
    lead = sentences.pairs_sentence(folds, "development run")
    shown.answer(f"{sentences.unread_sentence(smoke=current.smoke)} {lead}")

if len(by_round):
    if set(by_round["round"]) != {current.number}:
        st.markdown(verdicts.rounds_sentence(by_round))
    show.figure(catalog.differences_figure(by_round, "mean-teacher-by-round"), view=view)
    show.table(by_round.drop(columns="margin"), name="mean-teacher-verdicts", view=view)

if paired and current.state == "read":
    seeds = side_by_side(results.seed_pairs)
    st.subheader(f"Seed by seed on the test fold of {prefix}", anchor=False)
    st.markdown(sentences.pairs_sentence(seeds, "seed"))
    shown.figure(catalog.seeds_figure(results))
    shown.table(seeds, f"{prefix}-seeds")

if paired:
    st.subheader(f"The development folds of {prefix}", anchor=False)
    st.markdown(sentences.pairs_sentence(folds, "development run"))
    shown.figure(catalog.folds_figure(results))
    shown.table(folds, f"{prefix}-development-runs")

    st.subheader(f"The configurations of {prefix}", anchor=False)
    st.caption("With a consistency weight of zero, the loss, gate and ramp have no effect on training.")
    shown.table(results.configurations, f"{prefix}-configurations")

if results.compares_mean_teacher:
    view.require_read()
