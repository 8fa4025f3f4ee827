"""A job that waited for its turn acts on what its user was shown, or on nothing."""

from dataclasses import asdict

import pytest

from spms.jobs.queue import work
from spms.jobs.workers import Placement
from spms.protocol.audit import Audit
from spms.protocol.plan import Tuning
from spms.protocol.rounds import begin_tuning, freeze, list_rounds, open_round
from spms.protocol.shown import Changed, Shown
from spms.workspace.datasets import dataset_id
from spms.workspace.deleting import delete
from spms.workspace.jobs import add_job, list_jobs
from tests.tables import add, particles

MINE, THEIRS = Tuning.of("smoke", ["logistic"], 0), Tuning.of("smoke", ["logistic"], 1)


@pytest.fixture
def audit(workspace, trained):
    add(workspace, "a", particles())
    return Audit(workspace, "a")


def look(workspace):
    return asdict(Shown.of("a", dataset_id(workspace, "a"), list_rounds(workspace, "a")))


def run(workspace, kind, **arguments):
    work(workspace, add_job(workspace, kind, "a", arguments), Placement())


def test_a_queued_tuning_replaces_no_other_and_opens_no_further_round(workspace, audit):
    shown = look(workspace)
    tuned = audit.tune(THEIRS)
    for meanwhile, said in (
        (lambda: None, "round 1 of “a” has been given another tuning"),
        (lambda: freeze(workspace, tuned), "the plan of round 1 of “a” has been frozen"),
        (audit.read, "the test fold of round 1 of “a” has been read"),
    ):
        meanwhile()
        with pytest.raises(Changed):
            run(workspace, "tune", shown=shown, **asdict(MINE))
        assert (list_jobs(workspace)[-1].state, said in list_jobs(workspace)[-1].message) == ("failed", True)
        assert [each.tuning for each in list_rounds(workspace, "a")] == [THEIRS]


def test_a_queued_tuning_seals_a_fresh_fold_only_if_it_said_so(workspace, audit):
    tuned = audit.tune(MINE)
    shown = look(workspace)
    add(workspace, "again", particles())
    Audit(workspace, "again").run(MINE)
    with pytest.raises(Changed, match="fresh test fold"):
        run(workspace, "tune", shown=shown, **asdict(MINE))
    assert list_rounds(workspace, "a") == [tuned]
    told = Shown.of("a", shown["dataset_id"], [tuned]).with_fold(workspace)
    run(workspace, "tune", shown=asdict(told), **asdict(MINE))
    assert list_rounds(workspace, "a")[0].id != tuned.id


def test_a_stopped_tuning_of_a_model_since_renamed_is_not_offered_again(workspace, audit):
    add_job(workspace, "tune", "a", {"shown": look(workspace), "models": ["former"]})
    (job,) = list_jobs(workspace)
    assert "no model 'former'" in Shown.by(job).change_for(job, Shown.by(job))


def test_a_queued_read_spends_no_later_fold(workspace, audit):
    freeze(workspace, audit.tune(MINE))
    shown = look(workspace)
    audit.read()
    freeze(workspace, audit.tune(MINE))
    run(workspace, "read", shown=shown)
    assert [each.state for each in list_rounds(workspace, "a")] == ["read", "frozen"]


@pytest.mark.parametrize(("kind", "arguments"), [("tune", {}), ("study", {"study": "leakage", "preset": "smoke"})])
def test_no_job_runs_on_a_namesake(kind, arguments, workspace, audit, trained):
    shown = look(workspace)
    delete(workspace, "a")
    add(workspace, "a", particles())
    with pytest.raises(Changed, match="its name given to another import"):
        run(workspace, kind, shown=shown, **arguments)
    assert trained == []


@pytest.mark.parametrize("from_a_page", [True, False])
def test_a_stopped_tuning_resumes_on_the_round_that_it_opened(from_a_page, workspace, audit):
    shown = {"shown": look(workspace)} if from_a_page else {}
    begin_tuning(workspace, open_round(workspace, "a"), MINE)
    run(workspace, "tune", **shown, **asdict(MINE))
    assert [each.plan.tuning for each in list_rounds(workspace, "a")] == [MINE]
