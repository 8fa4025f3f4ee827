"""The demo: simulated spectra, filtered and split as in the study, and audited in three rounds by ordinary jobs."""

from dataclasses import asdict

from spms.data.chemistry import CATEGORIES
from spms.data.dataset import NO_GROUP, build
from spms.data.filter import Filter
from spms.data.simulate import simulate
from spms.jobs.queue import start_job
from spms.protocol.plan import Tuning
from spms.protocol.rounds import list_rounds
from spms.readers import read_spectra
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_names, save_categories, save_dataset
from spms.workspace.jobs import has_had_jobs, list_jobs
lazy from spms.protocol.audit import Audit

NAME = "demo"
_CORE = ("mean_teacher", "control", "xgboost", "logistic")  # no more than a first answer needs
ROUNDS = (Tuning.of("quick", _CORE, trials=0), Tuning.of("quick", (*_CORE, "plain")), Tuning.of("quick"))


def start_demo(workspace: Workspace) -> None:
    """Start the demo on an empty workspace, and carry on with one that was interrupted."""
    demos = [job for job in list_jobs(workspace) if job.kind == "demo"]
    if not has_had_jobs(workspace) and not dataset_names(workspace):  # nor again once deleted
        start_job(workspace, "demo", NAME, round=1)
    elif demos and demos[-1].state == "interrupted":
        start_job(workspace, "demo", NAME, **demos[-1].arguments)


def run_demo(audit: Audit, number: int) -> None:
    """One round. Each is a job of its own, so that a user's job waits for one round at most."""
    workspace = audit.workspace
    if NAME not in dataset_names(workspace):
        audit.progress.step("Simulating spectra")
        labeled, unlabeled = simulate()
        spectra = read_spectra([labeled], unlabeled=[unlabeled])
        save_dataset(workspace, NAME, build(spectra, Filter(min_peaks=2), NO_GROUP))
        save_categories(workspace, NAME, "Broad categories", CATEGORIES)
    rounds = list_rounds(workspace, NAME)
    if len(rounds) > number or any(
        r.tuning and Tuning.of(**asdict(r.tuning)) != own for r, own in zip(rounds, ROUNDS, strict=False)
    ):
        return  # a user has taken over, and the next fold is theirs to spend
    if len(rounds) < number or rounds[-1].state != "read":
        audit.run(ROUNDS[number - 1])
    if number < len(ROUNDS):
        start_job(workspace, "demo", NAME, round=number + 1)
