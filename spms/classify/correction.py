"""A composition with the model's known confusions undone, where they can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spms.classify.checks import Finding
from spms.models.safeguards import Reference
from spms.stats.composition import interval, unmix

_MIN_PARTICLES = 30
_WIDEST_INTERVAL = 0.5
_UNLIKE = {
    "mass-axis": "its mass axis is off",
    "intensity": "its intensities differ",
    "unknown": "many spectra are unknown",
    "overlap": "the overlap is low",
    "stretch": "a part of it stands out",
    "missing-peaks": "peaks are missing",
    "extra-peaks": "much of its signal is in other peaks",
}


def withheld(findings: Sequence[Finding]) -> str:
    """Why the model's known confusions cannot be trusted for these files; empty where they can."""
    checks = dict.fromkeys(_UNLIKE[finding.check] for finding in findings if not finding.resembles)
    return f"The sample does not resemble the training set: {', '.join(checks)}." if checks else ""


def corrected(
    reference: Reference, withheld: str, counts: NDArray[np.int64], merge: NDArray[np.int64]
) -> dict[str, Any]:
    """A `Correction`, once the first two are given. `withheld` is a reason to give no corrected fractions."""
    if not withheld and counts[:-2].sum() < _MIN_PARTICLES:
        withheld = f"Fewer than {_MIN_PARTICLES} particles have a label."
    if withheld:
        return {"withheld": withheld}
    estimate, draws = unmix(
        counts[:-1],
        np.c_[reference.confusion, _false_unknowns(reference)],
        independent=reference.independent,
        n_rejected=int(counts[-1]),
    )
    low, high = interval(estimate @ merge, draws @ merge)
    if (high - low).max() > _WIDEST_INTERVAL:
        return {"withheld": "The model's confusions are too large, or too poorly known, to be undone."}
    return {"corrected": estimate @ merge, "corrected_low": low, "corrected_high": high, "withheld": ""}


def _false_unknowns(reference: Reference) -> NDArray[Any]:
    """For each class, the training spectra that were called unknown and so are not in its row of the confusions."""
    labeled, share = reference.confusion.sum(axis=1), reference.familiar_unknown_share
    if labeled.sum() < round((1 - share) * reference.class_counts.sum()):
        return labeled * share / (1 - share)  # only some folds were predicted, so the classes' own rates are not known
    return reference.class_counts - labeled
