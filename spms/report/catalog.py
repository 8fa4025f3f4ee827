"""The figures: each is a table, the chart that draws it, and a caption. Pages, report and files share them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import altair as alt
import pandas as pd

from spms.models import MODELS
from spms.protocol.plan import CONTROL, TWIN
from spms.report.charts import calibration, classes, comparison, curves, ledger, scores, tuning
from spms.report.charts.style import INK, Chart
from spms.report.classes import Confusions
from spms.report.results import Results
from spms.report.sentences import BASELINE_NAMES
from spms.stats.calibration import N_BINS


@dataclass(frozen=True)
class Figure:
    name: str  # for its files
    table: pd.DataFrame
    draw: Callable[[int], Chart]  # from a width in pixels
    caption: str = ""
    terms: tuple[str, ...] = ()  # keys of terms.HELP


@dataclass(frozen=True)
class Section:
    title: str
    sentences: list[str]
    figures: list[Figure] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by heading


def marked(figure: Figure, *, smoke: bool) -> Figure:
    """A figure of smoke fits says so in its chart and its table, since both travel without their page."""
    if not smoke:
        return figure
    title = alt.Title("Smoke preset: these results mean nothing", anchor="end", color=INK, offset=6)
    return replace(
        figure,
        table=marked_table(figure.table, smoke=True),
        draw=lambda width: figure.draw(width).properties(title=title),
    )


def marked_table(table: pd.DataFrame, *, smoke: bool) -> pd.DataFrame:
    return table.assign(smoke=True) if smoke else table


def scores_figure(results: Results) -> Figure:
    table, current = results.scores, results.round
    resampled = "test particles" if current.n_test_groups == current.n_test else "groups of test particles"
    return Figure(
        f"v{current.number}-scores",
        table,
        lambda width: scores.score_intervals(table),
        f"Macro-F1 on the test fold of v{current.number}: {current.n_test:,} spectra, read once. A dot is the "
        f"mean over a model's seeds, its bar the 95% bootstrap interval over {resampled}, and the tick its "
        "score on the development set. Overlapping bars say little about a difference; a paired interval does.",
        ("macro_f1", "interval", "dev_macro_f1", "balanced_accuracy", "ece"),
    )


def development_figure(results: Results) -> Figure:
    table = results.development
    return Figure(
        f"v{results.round.number}-development-scores",
        table,
        lambda width: scores.development_scores(table),
        "Development scores of the selected configurations. A dot is one fit, scored on the inner fold that "
        "it held out; the tick and the number are the score on all five folds together. A fold of only a few classes "
        "is easier, so the dots can all lie above the tick.",
        ("macro_f1", "dev_macro_f1", "fold"),
    )


def differences_figure(table: pd.DataFrame, name: str) -> Figure:
    return Figure(
        name,
        table,
        lambda width: comparison.differences(table),
        "Paired differences with 95% intervals, which allow for the choice of test particles and of seeds. "
        "Right of zero, the first model is the better one.",
        ("difference", "margin", "verdict", *(name for name in BASELINE_NAMES if name in set(table["baseline"]))),
    )


def seeds_figure(results: Results) -> Figure:
    table, number = results.seed_pairs, results.round.number
    return Figure(
        f"v{number}-seed-pairs",
        table,
        lambda width: comparison.pairs(table, f"Macro-F1 on the test fold of v{number}"),
        "A row is one seed, and all rows share the same test particles.",
        ("seed",),
    )


def folds_figure(results: Results) -> Figure:
    table = results.fold_pairs
    return Figure(
        f"v{results.round.number}-development-pairs",
        table,
        lambda width: comparison.pairs(table, "Best-epoch macro-F1 on the inner fold (optimistic)"),
        "The same comparison within the development set, known before the test fold is read.",
        ("fold", "optimistic"),
    )


def curves_figure(results: Results, models: list[str]) -> Figure:
    table = results.curves(models)
    unused = " A baseline's consistency loss is measured, but has no weight in its training."
    return Figure(
        f"v{results.round.number}-training-curves",
        table,
        lambda width: curves.training_curves(table, width),
        "Training on the development set. Thin lines are single runs (inner fold and seed), bold lines their "
        "means, and triangles each run's best epoch; the first epochs may lie below the axis."
        + (unused if {CONTROL, TWIN} & set(models) else ""),
        ("epoch", "best_epoch", "cross_entropy", "consistency", "gate_fraction"),
    )


def ece_figure(results: Results) -> Figure:
    table = results.calibration
    return Figure(
        f"v{results.round.number}-calibration-error",
        table,
        lambda width: calibration.ece_bars(table),
        f"ECE over {N_BINS} equal bins of confidence, for each seed and then averaged. Chance alone gives an "
        "ECE near the floor, so only the part of a bar beyond its tick is miscalibration. The least comes first.",
        ("confidence", "ece", "ece_floor", "ece_excess"),
    )


def reliability_figure(results: Results) -> Figure:
    table = results.reliability
    return Figure(
        f"v{results.round.number}-reliability",
        table,
        lambda width: calibration.reliability_diagrams(table, width),
        "On the dashed line a model is right as often as it claims; below it, it is overconfident. The bars "
        "count each bin's test particles (mean over seeds, log scale): a dot over a short bar is mostly noise.",
    )


def heatmap_figure(confusions: Confusions, name: str) -> Figure:
    table = confusions.scores
    return Figure(
        name,
        table,
        lambda width: classes.class_heatmap(table, width),
        "F1 on the test fold, as the mean over seeds. Rows are ordered by their test particles and columns by "
        f"macro-F1, the best first. Values are printed below {classes.PRINTED_BELOW:.2f}.",
        ("f1", "macro_f1"),
    )


def confusion_figure(confusions: Confusions, model: str, name: str) -> Figure:
    table = confusions.cells(model)
    return Figure(
        name,
        table,
        lambda width: classes.confusion_matrix(table, width),
        f"What {MODELS[model].title} calls the test particles of each class, as the mean over its seeds. "
        "Cells off the diagonal are mistakes.",
    )


def trials_figure(results: Results) -> Figure:
    table = results.trials.dropna(subset="macro_f1").merge(results.budgets[["model", "trials_allowed"]])
    return Figure(
        f"v{results.round.number}-trials",
        table,
        lambda width: tuning.trial_history(table, width),
        "A mark is one trial and the line the best so far. Each model's first trial is its default recipe.",
        ("trial", "macro_f1", "pruned"),
    )


def importance_figure(results: Results) -> Figure:
    table = results.settings.dropna(subset="importance")[["model", "setting", "importance"]]
    return Figure(
        f"v{results.round.number}-importance",
        table,
        lambda width: tuning.importances(table, width),
        "Which settings mattered in each search. With few trials this is a rough guide.",
        ("importance",),
    )


def reserve_figure(parts: pd.DataFrame) -> Figure:
    return Figure(
        "unread-spectra",
        parts,
        lambda width: ledger.spending(parts),
        "A test fold is drawn only from spectra that no fold of this workspace has held, under any name.",
    )
