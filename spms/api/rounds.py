"""Tuning, auditing and replaying a round, and the studies."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import pandas as pd

from spms.api.asking import Asked, Estimators
from spms.api.calls import Summary, Where, check_choice, marked, marked_text, opened, public
from spms.api.jobs import run_job
from spms.errors import UserError
from spms.protocol.outlook import outlook, recommendation
from spms.protocol.plan import Tuning, failures_text
from spms.protocol.rounds import list_rounds, read_round
from spms.protocol.studies import STUDIES
from spms.report import terminal
from spms.report.parts import Section, Text
from spms.report.results import Results
from spms.report.sections import scores, training
from spms.report.sections.studies import study_sections
from spms.workspace.datasets import load_dataset

Preset = Literal["smoke", "quick", "full"]

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TuneResult(Summary):
    """A tuned `round`: each model's development `scores`, and the `outlook` on what its test fold can decide."""

    round: int
    scores: pd.DataFrame
    outlook: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditResult(Summary):
    """A `round` that has been read: its `verdict` in words, each model's test `scores`, and the `comparisons`."""

    round: int
    verdict: str
    scores: pd.DataFrame
    comparisons: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReplayResult(Summary):
    """A replayed `round`: whether it was `exact`, and its `runs` beside their record."""

    round: int
    exact: bool
    runs: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyResult(Summary):
    """A study: its `answer` in words, and its `tables` by name, those of its figures among them."""

    answer: str
    tables: dict[str, pd.DataFrame]


@public
def tune(
    name: str,
    *,
    method: str | None = None,
    estimators: Estimators | None = None,
    preset: Preset | None = None,
    models: str | Sequence[str] | None = None,
    trials: int | None = None,
    margin: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    workspace: Where = None,
) -> TuneResult:
    """Tune models on the development set of the dataset `name`. It seals a test fold, and spends none.

    The keywords are those of `audit`, which then freezes the plan and reads the fold.
    """
    place = opened(workspace)
    asked = Asked.of(preset, models, trials, method, estimators, "fold", margin)
    tuning = asked.tuning(list_rounds(place, name), reads=False)
    run_job(place, name, "tune", workers, scheduler, **asdict(tuning))
    results = Results(place, current := list_rounds(place, name)[-1])
    assert current.plan is not None
    expected = f"{outlook(current.plan)} {recommendation(current.plan)}".strip()
    text = _text(
        results, f"tuned on {current.n_development:,} development spectra", scores.development(results),
        failures_text(current.failures, tuning.method),
        f"The test fold of {current.n_test:,} spectra is unread. {expected}",
        "`spms audit` freezes this plan and reads the fold. With --design all it scores every unread label.",
    )  # fmt: skip
    return TuneResult(
        text=text, round=current.number, scores=_marked(results, results.development_means), outlook=expected
    )


@public
def audit(
    name: str,
    *,
    method: str | None = None,
    estimators: Estimators | None = None,
    preset: Preset | None = None,
    models: str | Sequence[str] | None = None,
    trials: int | None = None,
    design: Literal["fold", "all"] | None = None,
    margin: float | None = None,
    new_round: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    workspace: Where = None,
) -> AuditResult:
    """Tune, freeze and read a test fold of the dataset `name`, and say whether its unlabeled spectra help.

    Called again, it resumes an unread round or returns the one that was read. Only `new_round` spends a second fold.

    `method` is "mean_teacher" (the default), "pseudo_label", "fixmatch" or "vat". `estimators` names your own
    scikit-learn estimators, each by a function that makes it or as "package.module:factory". They get the label -1
    for the pool, and are compared with themselves without it.

    The `design` "fold", the default, tests on a seventh of the labels. "all" scores every unread label once, and so
    spends them all, for a much narrower interval at seven times the work. `margin` is the difference in macro-F1
    that has no practical effect, by default 0.01.

    `preset` sets the budget, `models` names the models, and `trials` is the number of settings that each may try.
    What is left out, but for `estimators`, comes from the unread round, and otherwise is "quick" with all models.
    Fits run in `workers` processes, by default one a core, or on the Dask cluster at the address `scheduler`.
    """
    place = opened(workspace)
    rounds = list_rounds(place, name)
    asked = Asked.of(preset, models, trials, method, estimators, design, margin)
    tuning = asked.tuning(rounds, reads=True)
    number = sum(r.state == "read" for r in rounds)
    if fresh := new_round or not rounds or rounds[-1].state != "read":
        number += 1
        run_job(place, name, "audit", workers, scheduler, round=number, **asdict(tuning))
    results = Results(place, current := read_round(place, name, number))
    asked.require_answer(current)
    if not fresh:
        log.info("Round %d has been read, and these are its results. --new-round spends a fresh test fold.", number)
    stands = UserWarning(
        f"The plan of round {number} was frozen with other settings than those asked for now, and it stands."
        + " --new-round spends a fresh test fold on them." * (current.design == "fold")
    )
    groups = f"{current.n_test_groups:,} group{'s' * (current.n_test_groups != 1)}"
    text = _text(results, f"{current.n_test:,} test spectra in {groups}", scores.verdict(results))
    return AuditResult(
        text=text,
        warnings=[stands] if asked.overruled(current, tuning) else [],
        round=number,
        verdict=marked_text(results.headline, simulated=_simulated(results)),
        scores=_marked(results, results.scores),
        comparisons=_marked(results, results.comparisons),
    )


@public
def replay(
    name: str,
    *,
    round: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    workspace: Where = None,
) -> ReplayResult:
    """Retrain the selected runs of the method and its control, and check them against the record.

    The default `round` is the latest that was read. `workers` and `scheduler` are as in `audit`.
    """
    place = opened(workspace)
    current = read_round(place, name, round)
    run_job(place, name, "replay", workers, scheduler, round=current.number)
    runs = (results := Results(place, current)).replays
    exact = runs["exact"]
    text = _text(results, f"{exact.sum()} of {len(runs)} runs replayed exactly", training.replay(results))
    return ReplayResult(text=text, round=current.number, exact=bool(exact.all()), runs=_marked(results, runs))


@public
def study(
    name: str,
    study: Literal["labels", "recipe", "leakage", "shift"],
    *,
    method: str | None = None,
    preset: Preset | None = None,
    by: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    workspace: Where = None,
) -> StudyResult:
    """Answer an open question on the development set of the dataset `name`. It spends no test fold.

    "labels" asks when the pool would start to help, "recipe" which part of the method did the work, "leakage" whether
    the score is real, and "shift" whether the pool helps on another day, run or lab: the column `by`. The result
    replaces that study's earlier one. The other keywords are as in `audit`.
    """
    check_choice("study", study, STUDIES)
    if by and study != "shift":
        raise UserError("--by belongs to the study `shift`. The study `leakage` holds out every column that it can.")
    if method and not STUDIES[study].of_method:
        raise UserError(f"The study `{study}` trains no semi-supervised method, so leave out --method.")
    place, tuning = opened(workspace), Tuning.of(preset, method=method)
    run_job(place, name, "study", workers, scheduler, study=study, preset=tuning.preset, column=by, method=method)
    sections, simulated = study_sections(place, name, study), load_dataset(place, name).simulated
    parts = [part for section in sections for part in section.parts if not isinstance(part, Text)]
    return StudyResult(
        text=f"{name}{' (simulated data)' * simulated}, study {study}\n\n{terminal.text(sections)}",
        answer=marked_text(sections[0].sentences[0], simulated=simulated),
        tables={part.name: marked(part.table, simulated=simulated, smoke=tuning.smoke) for part in parts},
    )


def _simulated(results: Results) -> bool:
    return load_dataset(results.workspace, results.round.dataset).simulated


def _marked(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    return marked(table.reset_index(drop=True), simulated=_simulated(results), smoke=results.round.smoke)


def _text(results: Results, summary: str, sections: list[Section], *after: str) -> str:
    current = results.round
    heading = f"{current.dataset}{' (simulated data)' * _simulated(results)}, round {current.number}"
    opening = f"{heading}{' (smoke)' * current.smoke}: {summary}\n"
    return "\n".join(filter(None, [opening, terminal.text(sections), *after]))
