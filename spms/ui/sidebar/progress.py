"""Jobs in the sidebar, and the watch that runs a page again when the workspace changes."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from spms.jobs.queue import cancel_job, resume_job
from spms.protocol.shown import Changed, Shown, deleted, own_arguments
from spms.protocol.studies import STUDIES
from spms.ui.actions import action_button, dialog_is_open
from spms.ui.session.view import View, errors_inline
from spms.ui.text import duration, plain
from spms.workspace.jobs import Job, list_jobs
from spms.workspace.revision import Revision, revision

_POLL_SECONDS = 4
_TITLES = {"tune": "Tuning", "read": "Test fold read"}


def progress(view: View, seen: Revision, *, trials: bool) -> None:
    """Draw the jobs and keep them fresh. The page runs again once it is behind; with `trials`, by a trial."""
    first, role = True, view.visitor.role()
    # Buttons stay outside the fragment: a click inside waits for the page's run, and `st.stop` there would drop it.
    slots = _cards(view)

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
            for job in jobs:
                if job.active and job.id in slots:
                    _fill(*slots[job.id], job)
            view.workspace.check_no_one_waits()
            if polled and not dialog_is_open():
                moved = [job.state for job in jobs] != [job.state for job in view.jobs]
                if moved or now.results != seen.results or (trials and now.trials != seen.trials):
                    st.rerun()

    poll()


def _cards(view: View) -> dict[int, tuple[DeltaGenerator, DeltaGenerator]]:
    """Draw each job with its button, and return the places for the active ones' bars and words."""
    # A stopped job stays until a later one takes up its work.
    latest = {_work(job): job.id for job in view.jobs if view.dataset in (None, job.dataset)}
    slots = {}
    for job in view.jobs:
        if job.active or (job.id in latest.values() and job.state != "done"):
            with st.container(border=True, gap="xsmall", key=f"job_{job.id}"):
                st.markdown(f"**{_title(job)}** · {plain(job.dataset)}")
                if not job.active:
                    _stopped(view, job)
                    continue
                bar = st.container()
                if view.operator:  # above the words, whose length changes, so that it stays under the pointer
                    action_button("Cancel", partial(cancel_job, view.workspace, job.id), key=f"cancel_{job.id}")
                slots[job.id] = bar, st.container()
    return slots


def _work(job: Job) -> tuple[object, ...]:
    """Tuning and reading are all one round's work."""
    return job.dataset, job.kind == "replay", job.arguments.get("study")


def _title(job: Job) -> str:
    if job.kind == "study":
        return f"Study: {STUDIES[job.arguments['study']].title.lower()}"
    return _TITLES.get(job.kind, job.kind.capitalize())


def _fill(bar: DeltaGenerator, words: DeltaGenerator, job: Job) -> None:
    bar.progress(min(max(job.fraction, 0.0), 1.0))
    if job.state == "running":
        left = "" if job.seconds_left is None else f"  \nAbout {duration(job.seconds_left)} left"
        words.caption(f"{plain(job.message or 'Starting')}{left}")
    else:
        words.caption("Starting" if job.state == "starting" else "Waiting for the job before it")


def _stopped(view: View, job: Job) -> None:
    if job.state == "failed":
        st.error(f"Failed. {plain(job.message)}")
    elif job.state == "interrupted":
        st.warning("Interrupted: its process ended early. Its finished fits are kept.")
    else:
        st.caption(plain(job.message))
    # A frozen round has its own button for the read, and a page never runs a user's code.
    if not view.operator or job.kind == "read" or job.arguments.get("estimators"):
        return
    if not ((asked := Shown.by(job)) and asked.change_for(job, view.shown)):
        label = "Try again" if job.state == "failed" else "Resume"
        action_button(label, partial(_resume, view, job), key=f"resume_{job.id}")


def _resume(view: View, job: Job) -> None:
    with view.workspace.locked(write=True):
        since = [each for each in list_jobs(view.workspace) if each.id >= job.id and _work(each) == _work(job)]
        if not since or since[0].id != job.id:
            raise Changed(deleted(job.dataset, namesake=False))
        if since[-1].active and own_arguments(since[-1]) == own_arguments(job):
            return  # a double click
        if len(since) > 1:
            raise Changed("a later job has taken up this one's work")
        if job.kind == "tune" and not Shown.by(job):  # asked for elsewhere, so it is tied to what this page shows
            view.start_job(job.kind, **job.arguments)
        else:
            resume_job(view.workspace, job)
