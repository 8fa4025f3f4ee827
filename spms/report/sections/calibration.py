"""Whether each model's confidence can be taken at face value."""

from spms.report import charts
from spms.report.parts import Figure, Section, Table
from spms.report.results import Results
from spms.report.sentences import calibration_sentence
from spms.stats.calibration import N_BINS


def calibration(results: Results) -> list[Section]:
    errors, bins, terms, prefix = results.calibration, results.reliability, results.terms, results.prefix
    bars = Figure(
        f"{prefix}-calibration-error",
        errors,
        lambda width: charts.calibration.ece_bars(errors, terms),
        f"ECE over {N_BINS} equal bins of confidence, for each seed and then averaged. Chance alone gives an "
        "ECE near the floor, so only the part of a bar beyond its tick is miscalibration. The least comes first.",
        ("confidence", "ece", "ece_floor", "ece_excess"),
    )
    diagrams = Figure(
        f"{prefix}-reliability",
        bins,
        lambda width: charts.calibration.reliability_diagrams(bins, terms, width),
        "On the dashed line a model is right as often as it claims; below it, it is overconfident. The bars "
        "count each bin's test particles (mean over seeds, log scale): a dot over a short bar is mostly noise.",
    )
    return [
        results.section("Calibration", results.answer(calibration_sentence(errors, bins, terms)), bars),
        results.section("Reliability diagrams", diagrams, Table(f"{prefix}-ece", errors, "Calibration error")),
    ]
