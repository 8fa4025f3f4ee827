"""The round's verdict, every model's score and its calibration; before the read, the development scores."""

from spms.report import charts, sentences
from spms.report.parts import Figure, Section, Table, Text
from spms.report.results import Results
from spms.report.sections.comparison import differences_figure, outer_folds
from spms.report.verdicts import comparison_sentence
from spms.stats.calibration import N_BINS


def verdict(results: Results, answer: str = "") -> list[Section]:
    """It opens with the headline, unless there is another `answer`."""
    table, current, terms, prefix = results.scores, results.round, results.terms, results.prefix
    resampled = "test particles" if current.n_test_groups == current.n_test else "groups of test particles"
    figure = Figure(
        f"{prefix}-scores",
        table,
        lambda width: charts.scores.score_intervals(table, terms),
        f"Macro-F1 on {results.test_set}: {current.n_test:,} spectra, read once. A dot is the "
        f"mean over a model's seeds, its bar the 95% bootstrap interval over {resampled}, and the tick its "
        f"score on the development set{' of the first outer fold' * (current.design == 'all')}. "
        "Overlapping bars say little about a difference; a paired interval does.",
        ("macro_f1", "interval", "dev_macro_f1", "balanced_accuracy", "ece"),
    )
    numbers = Table(f"{prefix}-score-table", table.drop(columns=["note", "optimistic"]), "Scores")
    notes = Text(*sentences.score_notes(table, current.failures, terms), tone="note")
    found = [results.section("Test scores", results.answer(answer or results.headline), figure, numbers, notes)]
    if len(compared := results.comparisons):
        said = Text(*(comparison_sentence(row, terms) for row in compared.itertuples()), tone="list")
        differences = differences_figure(f"{prefix}-comparisons", compared, terms)
        found.append(results.section("Recorded comparisons", said, differences))
    return found + outer_folds(results)


def development(results: Results) -> list[Section]:
    """Empty until a model's configuration has been selected."""
    table, means, terms = results.development, results.development_means, results.terms
    if means.empty:
        return []
    answer = f"{results.headline} {sentences.development_sentence(means, terms)}"
    figure = Figure(
        f"{results.prefix}-development-scores",
        table,
        lambda width: charts.scores.development_scores(table, terms),
        "Development scores of the selected configurations. A dot is one fit, scored on the inner fold that "
        "it held out; the tick and the number are the score on all five folds together. A fold of only a few classes "
        "is easier, so the dots can all lie above the tick.",
        ("macro_f1", "dev_macro_f1", "fold"),
    )
    notes = Text(sentences.optimism(means, terms), tone="note")
    numbers = Table(f"{results.prefix}-development-means", means, "Development scores")
    return [results.section("Development scores", results.answer(answer), figure, notes, numbers)]


def calibration(results: Results) -> list[Section]:
    errors, bins, terms, prefix = results.calibration, results.reliability, results.terms, results.prefix
    bars = Figure(
        f"{prefix}-calibration-error",
        errors,
        lambda width: charts.scores.ece_bars(errors, terms),
        f"ECE over {N_BINS} equal bins of confidence, for each seed and then averaged. Chance alone gives an "
        "ECE near the floor, so only the part of a bar beyond its tick is miscalibration. The least comes first.",
        ("confidence", "ece", "ece_floor", "ece_excess"),
    )
    diagrams = Figure(
        f"{prefix}-reliability",
        bins,
        lambda width: charts.scores.reliability_diagrams(bins, terms, width),
        "On the dashed line a model is right as often as it claims; below it, it is overconfident. The bars "
        "count each bin's test particles (mean over seeds, log scale): a dot over a short bar is mostly noise.",
    )
    return [
        results.section("Calibration", results.answer(sentences.calibration_sentence(errors, bins, terms)), bars),
        results.section("Reliability diagrams", diagrams, Table(f"{prefix}-ece", errors, "Calibration error")),
    ]
