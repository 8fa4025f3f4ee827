"""`spms tune`, `spms audit` and `spms replay`."""

import logging
from argparse import Namespace
from dataclasses import asdict

from spms.cli.jobs import print_table, run_job
from spms.protocol.plan import Tuning, failures_text
from spms.protocol.rounds import Round, list_rounds, read_round
from spms.report.results import Results
from spms.report.verdicts import comparison_sentence
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset

log = logging.getLogger(__name__)


def tune(arguments: Namespace) -> None:
    workspace, name = Workspace(arguments.workspace), arguments.name
    run_job(workspace, arguments, "tune", **asdict(_tuning(arguments, list_rounds(workspace, name))))
    current = list_rounds(workspace, name)[-1]
    assert current.plan is not None
    print(_heading(workspace, current, f"tuned on {current.n_development:,} development spectra"))
    print_table(
        workspace.query(
            "SELECT model, dev_macro_f1, trial AS best_trial, "
            "CASE WHEN optimistic THEN 'best-epoch score, optimistic' ELSE '' END AS note FROM finalists "
            "WHERE dataset = ? AND round = ? AND selected ORDER BY dev_macro_f1 DESC, model",
            name, current.number,
        )
    )  # fmt: skip
    print(Results(workspace, current).scored_on)
    print(f"The test fold of {current.n_test:,} spectra is unread. {current.plan.outlook()}")
    print("`spms audit` freezes this plan and reads the fold.")


def audit(arguments: Namespace) -> None:
    workspace, name = Workspace(arguments.workspace), arguments.name
    rounds = list_rounds(workspace, name)
    tuning = _tuning(arguments, rounds)
    number = sum(r.state == "read" for r in rounds)
    if arguments.new_round or not rounds or rounds[-1].state != "read":
        number += 1
        run_job(workspace, arguments, "audit", round=number, **asdict(tuning))
    else:
        log.info("Round %d has been read, and these are its results. --new-round spends a fresh test fold.", number)
    current = read_round(workspace, name, number)
    if current.tuning != tuning and (arguments.preset or arguments.models or arguments.trials is not None):
        log.info("Its plan was frozen with other settings than those asked for now, and it stands.")

    groups = f"{current.n_test_groups:,} group{'s' * (current.n_test_groups != 1)}"
    print(_heading(workspace, current, f"{current.n_test:,} test spectra in {groups}"))
    scores = workspace.query("SELECT * FROM scores WHERE dataset = ? AND round = ?", name, number)
    print_table(scores.loc[:, "model":"dev_macro_f1"].assign(ece_floor=scores["ece_floor"]))
    results = Results(workspace, current)
    print(results.scored_on)
    for note, models in scores[scores["note"] != ""].groupby("note")["model"]:
        print(f"{', '.join(models)}: {note}")
    if optimistic := scores.loc[scores["dev_optimistic"], "model"].tolist():
        print(f"dev_macro_f1 is a best-epoch score, and so optimistic, for: {', '.join(optimistic)}.")
    said = [comparison_sentence(row) for row in results.comparisons.itertuples()]
    print(*dict.fromkeys([*said, results.headline]), sep="\n")


def replay(arguments: Namespace) -> int:
    workspace, name = Workspace(arguments.workspace), arguments.name
    current = read_round(workspace, name, arguments.round)
    run_job(workspace, arguments, "replay", round=current.number)
    runs = workspace.query("SELECT * FROM replays WHERE dataset = ? AND round = ?", name, current.number)
    print(_heading(workspace, current, f"{runs['exact'].sum()} of {len(runs)} runs replayed exactly"))
    if runs["exact"].all():
        return 0
    print_table(runs.loc[~runs["exact"], "model":"replayed_best_epoch"])
    moved = (runs["replayed_macro_f1"] - runs["recorded_macro_f1"]).abs().max()
    print(f"These runs differ in best score, best epoch or curve. Best scores moved by at most {moved:.2g}.")
    changes = " ".join(f"{change}." for change in runs["environment_change"].unique() if change)
    print(f"The environment differs: {changes}" if changes else "The environment is the same, so distrust the record.")
    return 1


def _tuning(arguments: Namespace, rounds: list[Round]) -> Tuning:
    """What was asked for. What was left out comes from the unread round, so that a bare command resumes it."""
    earlier = rounds[-1].tuning if rounds and rounds[-1].state != "read" else None
    preset, models, trials = arguments.preset, arguments.models, arguments.trials
    if models is not None:
        models = Tuning.of().models if models == "all" else [name.strip() for name in models.split(",") if name.strip()]
    if earlier:
        trials = earlier.trials if trials is None and preset in (None, earlier.preset) else trials
        preset, models = preset or earlier.preset, earlier.models if models is None else models
    return Tuning.of(preset, models, trials)


def _heading(workspace: Workspace, current: Round, summary: str) -> str:
    mark = " (simulated data)" if load_dataset(workspace, current.dataset).simulated else ""
    smoke = " (smoke)" if current.smoke else ""
    return (
        f"{current.dataset}{mark}, round {current.number}{smoke}: {summary}\n{failures_text(current.failures)}".strip()
    )
