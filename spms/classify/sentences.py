"""What the page and the command line say of a classification, in plain sentences."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spms.classify.checks import MASS_AXIS, FileReport
from spms.classify.trained import TrainedModel

SMOKE = (
    "This is a smoke model: it was trained only long enough to show that everything runs, so do not use its labels. "
    "Train one with the quick or the full preset."
)


def percent(share: float) -> str:
    """Whole percents, except where they would read as none or all."""
    return f"{share:.{1 if 0 < min(share, 1 - share) < 0.01 else 0}%}"


def model_phrase(model: TrainedModel) -> str:
    trained = ", trained on simulated data" if model.simulated else ""
    return f"{model.name} of {'smoke ' * model.smoke}round {model.round}{trained}"


def check_sentence(report: FileReport) -> str:
    if np.isnan(report.overlap):
        return f"{report.file}: no spectrum passes the filter, so nothing could be checked."
    if any(finding.check == MASS_AXIS for finding in report.findings):
        axis = "the mass axis is off"
    else:
        axis = "no fault found in the mass axis" if report.axis_checked else "the mass axis could not be checked"
    return (
        f"{report.file}: {percent(report.unknown_share)} of the spectra that pass the filter are unknown; "
        f"{report.overlap:.0%} overlap with the training set; {axis}."
    )


def detection_sentence(model: TrainedModel) -> str:
    rates = model.reference.left_out_detection
    mean, least, most = (percent(float(summary(rates))) for summary in (np.nanmean, np.nanmin, np.nanmax))
    spread = f" ({least} to {most}, by class)" if least != most else ""
    rest = " and the rest got another class's label" if least != "100%" else ", but a closer type may not"
    return (
        f"A label is no proof of a known type: when a class was left out of training, {mean} of its spectra came "
        f"out unknown{spread}{rest}."
    )


def composition_sentence(classes: Sequence[str], counts: NDArray[np.int64]) -> str:
    """From a Tally's counts."""
    if not counts.any():
        return "No row holds a particle."
    *fractions, unknown, rejected = counts / counts.sum()
    commonest = [f"{classes[k]} ({percent(fractions[k])})" for k in np.argsort(fractions)[::-1][:3] if fractions[k]]
    return (
        f"{counts[:-2].sum():,} of {counts.sum():,} particles were given a class"
        f"{', most often ' if commonest else ''}{', '.join(commonest)}. "
        f"{percent(unknown)} are unknown, and {percent(rejected)} were rejected by the filter."
    )
