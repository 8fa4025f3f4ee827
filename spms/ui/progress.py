"""Jobs in the sidebar, and the watch that runs a page again when the workspace changes."""

import streamlit as st

from spms.protocol.studies import STUDIES
from spms.ui.steps import DIALOG_OPEN
from spms.ui.text import duration, plain
from spms.ui.view import View, errors_inline
from spms.workspace.jobs import Job, cancel_job, list_jobs, resume_job
from spms.workspace.revision import Revision, revision

_POLL_SECONDS = 4
_TITLES = {"tune": "Tuning", "read": "Test fold read"}


def progress(view: View, seen: Revision, *, trials: bool) -> None:
    """Draw the jobs and keep them fresh. The page runs again once it is behind; with `trials`, by a trial."""
    first, role = True, view.visitor.role()

    @st.fragment(run_every=_POLL_SECONDS)
    def poll() -> None:
        nonlocal first
        polled, first = not first, False
        if view.visitor.role() != role:
            st.rerun()
        with errors_inline():
            jobs, now = view.jobs, seen
            if polled:
                with view.workspace.locked(write=False):
                    jobs, now = list_jobs(view.workspace), revision(view.workspace)
            _draw(view, jobs)
            view.workspace.check_no_one_waits()
            if polled and not st.session_state.get(DIALOG_OPEN):
                moved = [job.state for job in jobs] != [job.state for job in view.jobs]
                if moved or now.results != seen.results or (trials and now.trials != seen.trials):
                    st.rerun()

    poll()


def _draw(view: View, jobs: list[Job]) -> None:
    # A stopped job stays until a later one takes up its work. Tuning and reading are all one round's work.
    own = [job for job in jobs if view.dataset in (None, job.dataset)]
    latest = {(job.kind == "replay", job.arguments.get("study")): job.id for job in own}
    for job in jobs:
        if job.active or (job.id in latest.values() and job.state != "done"):
            with st.container(border=True, gap="xsmall", key=f"job_{job.id}"):
                st.markdown(f"**{_title(job)}** · {plain(job.dataset)}")
                (_active if job.active else _stopped)(view, job)


def _title(job: Job) -> str:
    if job.kind == "study":
        return f"Study: {STUDIES[job.arguments['study']].title.lower()}"
    return _TITLES.get(job.kind, job.kind.capitalize())


def _active(view: View, job: Job) -> None:
    st.progress(min(max(job.fraction, 0.0), 1.0))
    if job.state == "running":
        left = "" if job.seconds_left is None else f"  \nAbout {duration(job.seconds_left)} left"
        st.caption(f"{plain(job.message or 'Starting')}{left}")
    else:
        st.caption("Starting" if job.state == "starting" else "Waiting for the job before it")
    about = "Finished fits are kept, and the job can be resumed."
    if view.operator and st.button("Cancel", key=f"cancel_{job.id}", help=about):
        cancel_job(view.workspace, job.id)
        st.rerun()


def _stopped(view: View, job: Job) -> None:
    if job.state == "failed":
        st.error(f"Failed. {plain(job.message)}")
    elif job.state == "interrupted":
        st.warning("Interrupted: its process ended early. Its finished fits are kept.")
    else:
        st.caption(plain(job.message))
    resumable = view.operator and job.kind != "read"  # a frozen round has its own button for the read
    if resumable and st.button("Try again" if job.state == "failed" else "Resume", key=f"resume_{job.id}"):
        resume_job(view.workspace, job)
        st.rerun()
