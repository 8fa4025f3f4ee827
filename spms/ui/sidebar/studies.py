"""Starting a study from the sidebar."""

import streamlit as st

from spms.data.groups import with_calendar_days
from spms.protocol.studies import STUDIES
from spms.ui.actions import dialog, forget_dialog
from spms.ui.session.selection import method_choice, preset_choice
from spms.ui.session.view import View
from spms.ui.text import plain
from spms.workspace.datasets import load_dataset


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
