"""What is left to test on, the ledger, and a round's methods."""

from spms.report import charts
from spms.report.ledger import Reserve, ledger_table
from spms.report.methods import methods_paragraph
from spms.report.parts import Figure, Section, Table, Text
from spms.report.results import Results
from spms.report.terms import Terms
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset


def unread(left: Reserve) -> list[Section]:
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
    said = methods_paragraph(dataset, current, results.scores, n_read_before=results.n_read_before)
    return [results.section(f"Methods of {results.prefix}{' (smoke)' if current.smoke else ''}", Text(said))]
