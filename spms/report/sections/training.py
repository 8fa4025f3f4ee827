"""How models were made: the search, the selected settings, the plan, the training curves and their replay."""

from spms.models import CONTROL, TWIN
from spms.protocol.outlook import outlook, recommendation
from spms.protocol.plan import failures_text
from spms.report import charts, sentences
from spms.report.methods import plan_sentence, plan_table
from spms.report.parts import Figure, Part, Section, Table, Text
from spms.report.results import Results, best_epochs


def search(results: Results) -> list[Section]:
    if results.round.design == "all" and results.round.state != "read":
        hidden = "Each outer fold is tuned on the test spectra of the others, so nothing shows until all are done."
        return [results.section("Tuning", Text(hidden, tone="answer"))]
    budgets, settings, prefix = results.budgets, results.settings, results.prefix
    failures = Text(failures_text(results.round.failures, results.terms.method), tone="warning")
    opening = [results.answer(sentences.tuning_sentence(budgets, results.terms), of_tuning=True), failures]
    searched = budgets["trials_allowed"].any()
    found = [results.section("Tuning", *opening, *(_history(results) if searched else []))]
    if searched and len(settings):
        about = Text("Each model's best trials, scored again on all five inner folds.", tone="note")
        found.append(results.section("What mattered", _importance(results)))
        found.append(results.section("Finalists", about, Table(f"{prefix}-finalists", results.finalists, "Finalists")))
    if len(edges := settings.loc[settings["at_edge"], ["model", "setting", "value", "searched"]]):
        warning = Text(sentences.edge_sentence(settings), tone="warning")
        found.append(results.section("Selected settings", warning, Table(f"{prefix}-at-edge", edges, "At an edge")))
    elif len(settings):
        found.append(results.section("Selected settings"))
    return found


def settings(results: Results, model: str | None = None) -> list[Section]:
    """One model's selected settings, or every model's. They go on under the last heading of `search`."""
    table = results.settings
    if model:
        table = table[table["model"] == model].drop(columns="model")
    name = f"{results.prefix}-settings-{model or 'all'}"
    return [results.section("", Table(name, table, "Selected settings"))] if len(table) else []


def plan(results: Results) -> list[Section]:
    current = results.round
    if current.plan is None:
        return []
    title = "The draft plan" if current.state == "sealed" else "The frozen plan"
    said = [plan_sentence(current.plan), outlook(current.plan) if current.state != "read" else ""]
    said.append(recommendation(current.plan) if current.state == "sealed" else "")
    table = Table(f"{results.prefix}-plan", plan_table(current.plan), title)
    return [results.section(title, Text(" ".join(filter(None, said))), table)]


def _history(results: Results) -> list[Part]:
    trials, budgets, prefix = results.trials, results.budgets, results.prefix
    scored = trials.dropna(subset="macro_f1").merge(budgets[["model", "trials_allowed"]])
    figure = Figure(
        f"{prefix}-trials",
        scored,
        lambda width: charts.training.trial_history(scored, results.terms, width),
        "A mark is one trial and the line the best so far. Each model's first trial is its default recipe.",
        ("trial", "macro_f1", "pruned"),
    )
    failed = trials.dropna(subset="error")[["model", "trial", "error"]]
    return [
        *([figure] if len(scored) else []),
        Table(f"{prefix}-budgets", budgets, "Budgets"),
        Text(*sentences.budget_notes(budgets, results.models, results.terms), tone="note"),
        *([Table(f"{prefix}-failed-trials", failed, "Why trials failed", folded=True)] if len(failed) else []),
    ]


def _importance(results: Results) -> Part:
    table = results.settings.dropna(subset="importance")[["model", "setting", "importance"]]
    if table.empty:
        return Text("Importance needs at least four trials with different scores. Tune with more trials.", tone="note")
    return Figure(
        f"{results.prefix}-importance",
        table,
        lambda width: charts.training.importances(table, results.terms, width),
        "Which settings mattered in each search. With few trials this is a rough guide.",
        ("importance",),
    )


def curves(results: Results, models: list[str]) -> list[Section]:
    if not models:
        return []
    table, terms = results.curves(models), results.terms
    unused = f" A baseline's {terms.wording.term} is measured, but has no weight in its training."
    figure = Figure(
        f"{results.prefix}-training-curves",
        table,
        lambda width: charts.training.training_curves(table, terms, width),
        "Training on the development set. Thin lines are single runs (inner fold and seed), bold lines their "
        "means, and triangles each run's best epoch; the first epochs may lie below the axis."
        + (unused if {CONTROL, TWIN} & set(models) else ""),
        ("epoch", "best_epoch", "cross_entropy", *terms.wording.curves),
    )
    best = best_epochs(table)
    answer = results.answer(sentences.curves_sentence(best, terms), of_tuning=True)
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
