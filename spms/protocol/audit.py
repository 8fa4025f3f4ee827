"""The protocol's steps on a named dataset. The CLI, the dashboard's jobs and the demo all come through here."""

import logging
from dataclasses import dataclass, field, replace
from importlib import import_module

from spms.errors import UserError
from spms.jobs.loop import run_coroutine
from spms.jobs.progress import Progress
from spms.jobs.workers import Placement
from spms.models import Lineup, describe, without_pool
from spms.models.base import POOL, Development
from spms.models.user import UserEstimator, make_estimator
from spms.protocol.development import Developments, development, development_rows
from spms.protocol.draft import tune_round, untuned_draft
from spms.protocol.outlook import outlook, spending
from spms.protocol.plan import PRESETS, Plan, Tuning, check_method
from spms.protocol.read import read_plan
from spms.protocol.replay import replay_arms
from spms.protocol.rounds import (
    Round,
    draw_outer_folds,
    freeze,
    list_rounds,
    open_round,
    outer_folds,
    read_round,
    stored_folds,
    tested,
)
from spms.protocol.runner import Runner
from spms.protocol.studies.bench import Bench
from spms.protocol.studies.folds import study_folds
from spms.protocol.tune import reporting_members
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_id, load_dataset
from spms.workspace.rounds import thaw
from spms.workspace.studies import save_study

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Audit:
    workspace: Workspace
    name: str
    progress: Progress = field(default_factory=Progress)
    placement: Placement = field(default_factory=Placement)

    def tune(self, tuning: Tuning) -> Round:
        """Tune the unread round, sealing one if there is none. No test fold is spent."""
        lineup = _lineup(tuning)
        current = open_round(self.workspace, self.name)
        with self._runner(current, lineup) as runner:
            return run_coroutine(tune_round(runner, current, tuning.with_design("fold", None)))

    def read(self) -> Round:
        """Read the frozen round. Where it has been read meanwhile, that read stands."""
        current = next((r for r in reversed(list_rounds(self.workspace, self.name)) if r.state != "sealed"), None)
        if current is None:
            raise UserError(f"The dataset {self.name!r} has no frozen plan to read.")
        if current.state == "read":
            return current
        assert current.plan is not None
        current.plan.tuning.require_estimators({})
        with self._runner(current, Lineup(current.plan.tuning.method)) as runner:
            return self._read(runner, current)

    def run(self, tuning: Tuning) -> Round:
        """Tune, freeze and read the unread round, sealing one if there is none. A frozen plan stands."""
        lineup = _lineup(tuning)
        current = open_round(self.workspace, self.name)
        if current.state == "frozen":
            assert current.tuning is not None
            if (current.tuning.method, current.tuning.estimators) != (tuning.method, tuning.estimators):
                current.tuning.require_estimators(tuning.estimators)
                title = describe(current.tuning.method).title
                raise UserError(f"Round {current.number} has a frozen plan for {title}. Finish its read first.")
            if not tuning.estimators:
                return self.read()
            if current.design == "all":  # withdrawing it would free the labels on which it has been tuned
                with self._runner(current, lineup) as runner:
                    return self._read(runner, current)
            # They may have been asked about the fold's spectra, but no answer was scored or stored.
            log.warning("Your estimators may have changed since the freeze, so the plan is made and frozen again.")
            thaw(self.workspace, current.id, {})
            return self.run(current.tuning)
        if tuning.design == "all":
            return self._run_all(current, tuning, lineup)
        reporting = {model: len(reporting_members(lineup, model)) for model in tuning.models_for(current.n_pool)}
        self.progress.expect(reporting)  # for the bar, until the plan knows better
        with self._runner(current, lineup) as runner:
            current = run_coroutine(tune_round(runner, current, tuning))
            self.progress.expect({model: -n for model, n in reporting.items()})
            return self._read(runner, self._freeze(current, current.plan))

    def replay(self, number: int | None = None) -> Round:
        """Retrain the selected runs of a read round; the view `replays` then holds the outcome."""
        current = read_round(self.workspace, self.name, number)
        assert current.plan is not None
        self.progress.step(f"Replaying round {current.number}")
        with self._runner(current, Lineup(current.plan.tuning.method)) as runner:
            run_coroutine(replay_arms(runner, current, current.plan))
        return current

    def study(self, study: str, preset: str, column: str | None = None, method: str | None = None) -> None:
        """Run an exploratory study. It spends no test fold, and sees none."""
        lineup = Lineup(check_method(method))
        dataset, current, folds, notes = study_folds(self.workspace, self.name)
        rows, data = development_rows(dataset, folds), development(dataset, folds)
        budget = PRESETS[preset].at_size(int((data.y != POOL).sum())).budget
        self.progress.step("Training")
        with self._runner_on(data.without_folds(), lineup) as runner:
            bench = Bench(dataset, current.plan if current else None, rows, data, budget, runner, column, notes)
            tables = import_module(f"spms.protocol.studies.{study}").run(bench)
        about: dict[str, object] = {
            "round": current.number if current else None,
            "preset": preset,
            "notes": " ".join(bench.notes),
        }
        save_study(self.workspace, dataset_id(self.workspace, self.name), study, tables, about=about)

    def _run_all(self, current: Round, tuning: Tuning, lineup: Lineup) -> Round:
        """The plan is frozen before any tuning."""
        log.warning("%s", spending(len(tested(draw_outer_folds(self.workspace, current)))))
        with self._runner(current, lineup) as runner:
            draft = run_coroutine(untuned_draft(runner, current, tuning))
        current = self._freeze(replace(current, plan=None), draft.chosen())
        with self._runner(current, lineup) as runner:
            return self._read(runner, current)

    def _runner(self, current: Round, lineup: Lineup) -> Runner:
        dataset = load_dataset(self.workspace, self.name)
        if current.design == "all":
            return self._runner_on(Developments.of(dataset, outer_folds(self.workspace, current)), lineup)
        if current.outdated and current.state != "sealed":
            dataset = dataset.as_first_audited()
        return self._runner_on(development(dataset, stored_folds(self.workspace, current)), lineup)

    def _runner_on(self, data: Development | Developments, lineup: Lineup) -> Runner:
        identity = dataset_id(self.workspace, self.name)
        return Runner(self.workspace, identity, data, self.progress, self.placement, lineup)

    def _freeze(self, current: Round, plan: Plan | None) -> Round:
        assert plan is not None
        log.info("Freezing the plan of round %d. %s", current.number, outlook(plan))
        return freeze(self.workspace, current, plan)

    def _read(self, runner: Runner, current: Round) -> Round:
        assert current.plan is not None
        self.progress.step(f"Training the frozen plan of round {current.number}")
        run_coroutine(read_plan(runner, current, current.plan))
        return read_round(self.workspace, self.name, current.number)


def _lineup(tuning: Tuning) -> Lineup:
    """An estimator that cannot be made is refused before a fold is sealed, or an earlier tuning is replaced."""
    estimators: dict[str, UserEstimator] = {}
    for name, factory in tuning.estimators.items():
        own = UserEstimator(make_estimator(factory), factory, use_pool=True)
        estimators |= {name: own, without_pool(name): replace(own, use_pool=False)}
    return Lineup(tuning.method, estimators)
