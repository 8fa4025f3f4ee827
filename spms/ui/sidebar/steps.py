"""The steps that a user takes: start tuning, then freeze the plan and read the test fold; or start a study."""

import shlex
from dataclasses import asdict, replace
from functools import partial

import streamlit as st

from spms.data.groups import with_calendar_days
from spms.methods import METHODS
from spms.models import CONTROL, MODELS, NO_POOL, TWIN
from spms.protocol import rounds
from spms.protocol.outlook import TITLES, outlook, recommendation, recommended, spending
from spms.protocol.plan import PRESETS, WIDEST_MARGIN, Plan, Tuning, failures_text
from spms.protocol.shown import UNOPENED, Shown
from spms.protocol.studies import STUDIES
from spms.report.methods import plan_table
from spms.report.terms import Terms, listed
from spms.ui import show
from spms.ui.actions import action_button, close_dialog, dialog, forget_dialog
from spms.ui.session.selection import choose, method_choice, preset_choice
from spms.ui.session.view import View
from spms.ui.text import plain
from spms.workspace.datasets import load_dataset


def steps(view: View) -> None:
    """Buttons for what the dataset allows."""
    _round_steps(view)
    action_button("Start a study", partial(study_dialog, view), key="step_study", width="stretch")


def _round_steps(view: View) -> None:
    unread = next((each for each in view.rounds[-1:] if each.state != "read"), None)
    estimators = unread.tuning.estimators if unread and unread.tuning else {}
    if unread and estimators and not view.working:
        flags = [word for name, factory in estimators.items() for word in ("--model", f"{name}={factory}")]
        st.caption(
            f"A page never runs your own estimators. Finish round {unread.number} in Python, or with this command:"
        )
        st.code(shlex.join(["spms", "audit", unread.dataset, *flags]), language=None, wrap_lines=True)
    if unread and unread.state == "frozen":
        if not (view.working or estimators):
            action_button("Resume the read", partial(view.start_job, "read"), type="primary", width="stretch")
        return
    plan = unread.plan if unread else None
    busy = "A job is at work on this dataset." if view.working else None
    step = partial(action_button, width="stretch", disabled=view.working, help=busy)
    step(
        "Start tuning", lambda: _tune(view, view.shown.with_fold(view.workspace)), key="step_tune",
        type="secondary" if view.rounds else "primary",
    )  # fmt: skip
    if unread and plan and not (unread.outdated or estimators):
        step("Freeze and read", partial(_freeze, view, unread, plan), key="step_freeze", type="primary")


@dialog("Start tuning")
def _tune(view: View, shown: Shown) -> None:
    shown.require_round(view.workspace)
    shown.require_fold(view.workspace)
    earlier = shown.tuning or Tuning.of()
    if shown.state == UNOPENED:
        effect = f"This opens round {shown.number} and seals its test fold, about a seventh of the labeled spectra."
    elif shown.reseal:
        effect = f"{shown.reseal} So this seals a fresh fold, and tunes the round from the start."
    else:
        effect = f"This replaces the tuning of round {shown.number}; finished fits are reused."
    st.markdown(f"Tuning “{plain(view.dataset)}” uses the development set alone and reads no test fold. {effect}")
    if earlier.estimators:
        st.warning(f"It leaves out {plain(listed(earlier.estimators))}, since a page never runs your own estimators.")
    method, models = _models_choice(earlier)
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
        view.start_job("tune", shown=asdict(shown), **asdict(Tuning.of(preset, models, trials, method)))
        choose("round", shown.number)
        close_dialog()


def _models_choice(earlier: Tuning) -> tuple[str | None, list[str]]:
    """The method, unless neither of its arms is wanted, and the models. Another method keeps the other choices."""
    method = method_choice(earlier.method)
    offered = [method, *(name for name in MODELS if name not in (*METHODS, TWIN, NO_POOL))]
    on_screen = (st.session_state[key] for name in METHODS if (key := f"models_{name}") in st.session_state)
    chosen = [method if name in (*METHODS, earlier.method) else name for name in next(on_screen, earlier.models)]
    title = METHODS[method].title
    models = st.pills(
        "Models", offered, selection_mode="multi", default=[name for name in offered if name in chosen],
        format_func=Terms(method).name, key=f"models_{method}",
        help=f"A verdict needs {title} and its control. {title} brings its twin and itself without the pool.",
    )  # fmt: skip
    return method if {method, CONTROL} & set(models) else None, models


@dialog("Freeze the plan and read the test fold")
def _freeze(view: View, shown: rounds.Round, draft: Plan) -> None:
    view.shown.require_round(view.workspace)
    plan, terms = _design_choice(draft), Terms.of(draft.tuning)
    if every := plan.tuning.design == "all":
        st.markdown(
            f"**{spending(plan.prospects['all'].n_test)}** Each outer fold is tuned and trained anew, which takes "
            "about seven times as long as tuning did. Nothing shows until all are done."
        )
    else:
        groups = f" in {shown.n_test_groups:,} independent groups" if shown.n_test_groups < shown.n_test else ""
        st.markdown(
            f"The test fold of round {shown.number} of “{plain(view.dataset)}” holds "
            f"**{shown.n_test:,} spectra**{groups}. It is read once: afterwards this round cannot be tuned again, "
            "and no later round can test on these spectra."
        )
    if shown.smoke:
        advice = "For a result, choose **Not yet**, and tune again with the Quick or Full preset."
        st.warning(f"{plain(outlook(plan))} {advice}", icon=":material/timer:")
    else:
        st.info(plain(outlook(plan)), icon=":material/straighten:")
    if shown.failures:
        st.warning(plain(failures_text(shown.failures, terms.method)), icon=":material/warning:")
    pairs = "; ".join(f"{terms.name(model)} minus {terms.name(baseline)}" for model, baseline in plan.comparisons)
    st.markdown(
        f"**Comparisons:** {plain(pairs) or 'none, with these models'}.  \n"
        f"**Margin of no practical effect:** ±{plan.margin:g} macro-F1. **Preset:** {plan.tuning.preset}."
    )
    with st.container(horizontal=True):
        confirmed = st.button("Freeze and score every label" if every else "Freeze and read the fold", type="primary")
        if st.button("Not yet"):
            close_dialog()
    if confirmed:
        with view.workspace.locked(write=True):
            view.shown.require_round(view.workspace)
            rounds.freeze(view.workspace, shown, plan)
            replace(view, rounds=rounds.list_rounds(view.workspace, shown.dataset)).start_job("read")
        choose("round", shown.number)
        close_dialog()
    show.grid(plan_table(plan).drop(columns="trained_on"), terms)
    with st.expander("The plan in full"):
        st.json(plan.to_json(), expanded=2)


def _design_choice(draft: Plan) -> Plan:
    """The default is one fold, whichever is recommended: spending every label takes a click."""
    left, right = st.columns([2, 1])
    margin = right.number_input(
        "Margin, macro-F1", 0.001, WIDEST_MARGIN, max(draft.margin, 0.001), 0.005, "%.3f", help=Terms().help["margin"]
    )
    plan, design = draft.chosen("fold", round(margin, 6)), "fold"
    if "all" in plan.prospects:
        captions = [
            f"{each.n_test:,} spectra"
            + ("" if plan.tuning.smoke else f", about ±{each.half_width:.3f}" if each.half_width else ", no verdict")
            + ". Recommended" * (name == recommended(plan) and bool(recommendation(plan)))
            for name, each in plan.prospects.items()
        ]
        design = left.radio("Test on", plan.prospects, format_func=TITLES.get, captions=captions, key="design")
        st.caption(plain(recommendation(plan)))
    return plan.chosen(design)


@dialog("Start a study")
def study_dialog(view: View) -> None:
    name = view.require_dataset()
    st.markdown(
        f"A study of “{plain(name)}” is exploratory: it uses the development set alone, and spends no test fold. "
        "It replaces that study's earlier results."
    )
    shown = next((k for k, study in enumerate(STUDIES.values()) if study.title == st.query_params.get("study")), 0)
    questions = [each.question.format(method="the method") for each in STUDIES.values()]
    study = st.radio("Study", STUDIES, shown, lambda key: STUDIES[key].title, captions=questions)
    method = method_choice(view.terms.method) if STUDIES[study].of_method else None
    left, right = st.columns(2)
    with left:
        preset = preset_choice("quick")
    column = None
    if study == "shift":
        columns = with_calendar_days(load_dataset(view.workspace, name))
        column = right.selectbox("Hold out values of", columns, None, placeholder="Automatic", disabled=not columns)
    if st.button("Start", type="primary"):
        view.start_job("study", study=study, preset=preset, column=column, method=method)
        forget_dialog()
        st.session_state["study"] = STUDIES[study].title  # the Studies page's tab, which owns `?study=`
        st.switch_page("pages/studies.py")
