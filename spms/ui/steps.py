"""The steps that a user takes: start tuning, then freeze the plan and read the test fold; or start a study."""

from dataclasses import asdict

import pandas as pd
import streamlit as st

from spms.models import MODELS
from spms.protocol import rounds
from spms.protocol.plan import PRESETS, Plan, Tuning, failures_text
from spms.ui.selection import choose, preset_choice
from spms.ui.study import study_dialog
from spms.ui.text import plain
from spms.ui.view import View, errors_inline

DIALOG_OPEN = "dialog_open"  # a key of the session state; a run of the whole page would close the dialog


def steps(view: View) -> None:
    """Buttons for what the dataset allows."""
    st.session_state[DIALOG_OPEN] = False
    _round_steps(view)
    if st.button("Start a study", width="stretch"):
        st.session_state[DIALOG_OPEN] = True
        study_dialog(view)


def _round_steps(view: View) -> None:
    unread = next((each for each in view.rounds[-1:] if each.state != "read"), None)
    if unread and unread.state == "frozen":
        if not view.working and st.button("Resume the read", type="primary", width="stretch"):
            view.start_job("read")
            st.rerun()
        return
    plan = unread.plan if unread else None
    busy = "A job is at work on this dataset." if view.working else None
    tune = st.button(
        "Start tuning", type="secondary" if plan or view.rounds else "primary", width="stretch",
        disabled=view.working, help=busy,
    )  # fmt: skip
    read = plan and st.button("Freeze and read", type="primary", width="stretch", disabled=view.working, help=busy)
    st.session_state[DIALOG_OPEN] = bool(tune or read)
    if tune:
        _tune(view, unread)
    elif read and unread and plan:
        _freeze(view, unread, plan)


@st.dialog("Start tuning", width="medium", on_dismiss="rerun")
def _tune(view: View, unread: rounds.Round | None) -> None:
    number = unread.number if unread else len(view.rounds) + 1
    earlier = (unread and unread.tuning) or Tuning.of()
    effect = (
        f"This replaces the tuning of round {number}; finished fits are reused."
        if unread
        else f"This opens round {number} and seals a test fold for it, about a seventh of the labeled spectra."
    )
    st.markdown(f"Tuning “{plain(view.dataset)}” uses the development set alone and reads no test fold. {effect}")
    models = st.pills(
        "Models", MODELS, selection_mode="multi", default=earlier.models, format_func=lambda name: MODELS[name].title,
        help="The audit's verdict needs Mean Teacher and its control.",
    )  # fmt: skip
    left, right = st.columns(2)
    with left:
        preset = preset_choice(earlier.preset)
    trials = right.number_input(
        "Trials for each model", 0, 1000, earlier.trials if preset == earlier.preset else PRESETS[preset].trials,
        help="A trial is one set of settings. Every model gets as many; 0 keeps the untuned recipes.",
    )  # fmt: skip
    budget = PRESETS[preset].budget
    st.caption(f"Networks train for up to {budget.epochs} epochs. The job goes on if you close this tab.")
    if st.button("Start", type="primary"):
        with errors_inline():
            view.start_job("tune", **asdict(Tuning.of(preset, models, trials)))
            choose("round", number)
            st.rerun()


@st.dialog("Freeze the plan and read the test fold", width="medium", on_dismiss="rerun")
def _freeze(view: View, shown: rounds.Round, plan: Plan) -> None:
    groups = f" in {shown.n_test_groups:,} independent groups" if shown.n_test_groups < shown.n_test else ""
    st.markdown(
        f"The test fold of round {shown.number} of “{plain(view.dataset)}” holds "
        f"**{shown.n_test:,} spectra**{groups}. "
        "It is read once: afterwards this round cannot be tuned again, and no later round can test on these spectra."
    )
    st.info(plain(plan.outlook()), icon=":material/straighten:")
    if shown.failures:
        st.warning(plain(failures_text(shown.failures)), icon=":material/warning:")
    pairs = "; ".join(f"{MODELS[model].title} minus {MODELS[baseline].title}" for model, baseline in plan.comparisons)
    st.markdown(
        f"**Comparisons:** {pairs or 'none, with these models'}.  \n"
        f"**Margin of no practical effect:** ±{plan.margin:g} macro-F1. **Preset:** {plan.tuning.preset}."
    )
    with st.container(horizontal=True):
        confirmed = st.button("Freeze and read the fold", type="primary")
        if st.button("Not yet"):
            st.rerun()
    st.dataframe(
        _planned(plan),
        hide_index=True,
        row_height=28,
        height="content",
        column_config={"Development macro-F1": st.column_config.NumberColumn(format="%.3f")},
    )
    with st.expander("The plan in full"):
        st.json(plan.to_json(), expanded=2)
    if confirmed:
        with errors_inline():
            rounds.freeze(view.workspace, shown)
            view.start_job("read")
            choose("round", shown.number)
            st.rerun()


def _planned(plan: Plan) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Model": MODELS[name].title,
            "Development macro-F1": planned.dev_macro_f1,
            "Trials": planned.trials,
            "Seeds": len(planned.members),
        }
        for name, planned in plan.models.items()
    )
