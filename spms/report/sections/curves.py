"""The training curves of the selected networks, and the replay that checks them."""

from spms.models import CONTROL, TWIN
from spms.report import charts, sentences
from spms.report.parts import Figure, Section, Table, Text
from spms.report.results import Results, best_epochs


def training(results: Results, models: list[str]) -> list[Section]:
    if not models:
        return []
    table, terms = results.curves(models), results.terms
    unused = f" A baseline's {terms.wording.term} is measured, but has no weight in its training."
    figure = Figure(
        f"{results.prefix}-training-curves",
        table,
        lambda width: charts.curves.training_curves(table, terms, width),
        "Training on the development set. Thin lines are single runs (inner fold and seed), bold lines their "
        "means, and triangles each run's best epoch; the first epochs may lie below the axis."
        + (unused if {CONTROL, TWIN} & set(models) else ""),
        ("epoch", "best_epoch", "cross_entropy", *terms.wording.curves),
    )
    best = best_epochs(table)
    answer = results.answer(sentences.curves_sentence(best, terms))
    numbers = Table(f"{results.prefix}-best-epochs", best, "Best epochs")
    return [results.section("Training curves", answer, figure, numbers)]


def replay(results: Results) -> list[Section]:
    replays = results.replays
    if replays.empty:
        about = Text("A replay trains each arm's selected runs again and checks them against the record.")
        return [results.section("Replay", about)]
    said = Text(sentences.replay_sentence(replays), tone="success" if replays["exact"].all() else "warning")
    runs = Table(f"{results.prefix}-replay", replays.drop(columns=["environment_change", "replayed_at"]), "Runs")
    return [results.section("Replay", said, runs)]
