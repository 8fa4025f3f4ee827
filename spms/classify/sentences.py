"""What the page and the command line say of a classification, in plain sentences."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spms.classify.checks import MASS_AXIS, FileReport
from spms.classify.model import TrainedModel


def percent(share: float) -> str:
    """Whole percents, except where they would read as none or all."""
    return f"{share:.{1 if 0 < min(share, 1 - share) < 0.01 else 0}%}"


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
    return (
        f"A label is no proof of a known type: of a class left out of training, {percent(float(np.nanmean(rates)))} came "
        f"out unknown on average ({percent(np.nanmin(rates))} to {percent(np.nanmax(rates))} by class)."
    )


def composition_sentence(classes: Sequence[str], counts: NDArray[np.int64]) -> str:
    """From a Tally's counts."""
    *shares, unknown, rejected = counts / counts.sum()
    commonest = [f"{percent(shares[k])} {classes[k]}" for k in np.argsort(shares)[::-1][:3] if shares[k]]
    return (
        f"Of {counts.sum():,} particles, {counts[:-2].sum():,} were given a class{': ' if commonest else ''}"
        f"{', '.join(commonest)}. {percent(unknown)} are unknown, and {percent(rejected)} were rejected by the filter."
    )
