"""The exploratory studies, each with its answer."""

import streamlit as st

from spms.methods import DEFAULT_METHOD
from spms.protocol.studies import STUDIES
from spms.report.sections.studies import study_sections
from spms.report.terms import Terms
from spms.ui import show
from spms.ui.shell import page
from spms.ui.text import plain

view = page("Studies", shows_trials=False)
name = view.require_dataset()
jobs = (job.arguments for job in view.jobs if job.active and (job.kind, job.dataset) == ("study", name))
running = {asked["study"]: Terms(asked.get("method") or DEFAULT_METHOD) for asked in jobs}

tabs = st.tabs([study.title for study in STUDIES.values()], key="study", on_change="rerun", bind="query-params")
for tab, (study, about) in zip(tabs, STUDIES.items(), strict=True):
    if not tab.open:
        continue
    question = plain(about.question.format(method=running.get(study, view.terms).wording.title))
    with tab:
        if sections := study_sections(view.workspace, name, study):
            show.sections(sections, view=view)
        elif study in running:
            st.info(f"{question} This study is on its way, and fills in by itself.", icon=":material/hourglass_top:")
        else:
            step = view.step("Choose **Start a study** in the sidebar. It spends no test fold.")
            st.info(f"{question} This study has not been run on this dataset. {step}", icon=":material/info:")
