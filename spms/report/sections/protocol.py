"""What is left of a dataset for further rounds, the ledger, and a round's methods."""

from dataclasses import dataclass

import pandas as pd

from spms.errors import UserError
from spms.protocol.rounds import draw_test_fold, fold_rows, list_rounds, outer_folds, unread
from spms.report import charts
from spms.report.methods import methods_paragraph
from spms.report.parts import Figure, Section, Table, Text
from spms.report.results import Results
from spms.report.terms import Terms
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset


@dataclass(frozen=True)
class Reserve:
    parts: pd.DataFrame  # the labeled set: part, spectra, unread
    sentence: str


def ledger_table(workspace: Workspace) -> pd.DataFrame:
    """Every round of the workspace, with when (UTC) and by whom each step was taken."""
    steps = ", ".join(
        f"strftime({step}_at, '%Y-%m-%d %H:%M') || ', ' || {step}_by AS {step}" for step in ("sealed", "frozen", "read")
    )
    return workspace.query(
        "SELECT dataset || if(deleted, ' (deleted)', '') AS dataset, "
        f"'v' || round || if(smoke, ' (smoke)', '') AS round, n_test, {steps}, "
        "simulated, n_test_groups, test_fingerprint FROM ledger"
    )


def reserve(workspace: Workspace, name: str) -> Reserve:
    """Tries the draw of the next round's test fold, and seals nothing."""
    dataset, rounds = load_dataset(workspace, name), list_rounds(workspace, name)
    eligible = unread(workspace, dataset)
    if rounds:
        eligible[fold_rows(workspace, rounds[-1])] = False  # it may be only sealed
    n_labeled, n_unread, number = int((dataset.y >= 0).sum()), int(eligible.sum()), len(rounds) + 1
    parts = [(f"Test fold{'s' * (each.design == 'all')} of v{each.number}", each.n_test, False) for each in rounds]
    if (elsewhere := n_labeled - n_unread - sum(each.n_test for each in rounds)) > 0:
        parts.append(("Tied to another dataset's test fold", elsewhere, False))
    parts.append(("Unread and unsealed", n_unread, True))
    try:
        n_test = int(draw_test_fold(dataset, eligible, number).sum())
    except UserError as refusal:
        outlook = str(refusal)
    else:
        after = f" once round {number - 1} has been read" if rounds and rounds[-1].state != "read" else ""
        outlook = f"Round {number} is possible{after}, with a fresh test fold of {n_test:,}."
    groups = ", nor has any of their group" if dataset.grouped_by else ""
    sentence = f"{n_unread:,} of {n_labeled:,} labeled spectra have never been in a test fold{groups}. {outlook}"
    return Reserve(pd.DataFrame(parts, columns=["part", "spectra", "unread"]), sentence)


def spending(left: Reserve) -> list[Section]:
    rows = left.parts.assign(muted=~left.parts["unread"])
    figure = Figure(
        "unread-spectra",
        left.parts,
        lambda width: charts.counts.count_bars(rows, by="part", title="Part", value="spectra", unit="Labeled spectra"),
        "A test fold is drawn only from spectra that no fold of this workspace has held, under any name.",
    )
    return [Section("", [Text(left.sentence, tone="answer"), figure], Terms())]


def ledger(workspace: Workspace) -> list[Section]:
    """Empty until a test fold has been sealed."""
    table = ledger_table(workspace)
    about = Text(
        "A test fold is sealed before tuning, the plan is then frozen, and the fold is read once. The ledger "
        "covers every dataset of the workspace, so importing spectra again gives no second read. Times are UTC.",
        tone="note",
    )
    return [Section("Ledger", [about, Table("ledger", table, "Test folds")], Terms())] if len(table) else []


def methods(results: Results) -> list[Section]:
    current, dataset = results.round, load_dataset(results.workspace, results.round.dataset)
    n_outer = len(outer_folds(results.workspace, current))
    said = methods_paragraph(dataset, current, results.scores, n_read_before=results.n_read_before, n_outer=n_outer)
    return [results.section(f"Methods of {results.prefix}{' (smoke)' if current.smoke else ''}", Text(said))]
