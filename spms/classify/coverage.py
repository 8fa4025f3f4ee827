"""Whether a peak list covers the model's range of masses.

A list names only what was detected, so an absent m/z is a zero. But beyond the list's first and last mass it may just
as well never have been measured, and a class that is known by those peaks would then pass for another.
"""

import numpy as np
from numpy.typing import NDArray

from spms.classify.trained import TrainedModel
from spms.data.peaks import SIGNS, PeakAxis
from spms.data.spectra import Spectra
from spms.errors import UserError, abridged

SLIGHT = 0.01  # of a class's signal
_MANY_CALLS = 0.1  # of a class's examples
_FEW_PARTICLES = 20  # so few may well lack the outer peaks by chance


def out_of_range(model: TrainedModel, spectra: Spectra, listed: PeakAxis, *, missing_as_zero: bool) -> tuple[str, ...]:
    """The model's peaks beyond the ends of a peak list, where they matter. Raises unless they may be zeros."""
    outside = np.zeros(len(model.peaks), bool)
    faults = []
    for polarity in sorted(listed.polarities):
        masses = listed.mz[listed.side(polarity)]
        known = np.where(model.peaks.polarity == polarity, model.peaks.mz, np.nan)
        for beyond, fault, nearest in (
            (known > masses[-1], "ends before", np.min),
            (known < masses[0], "starts after", np.max),
        ):
            if beyond.any() and matter(model, beyond):
                outside |= beyond
                faults.append(f"{fault} m/z {SIGNS[polarity]}{nearest(known[beyond]):.0f}")
    missing = model.peaks.where(outside)
    if missing and not missing_as_zero and not _by_chance(model, outside, len(spectra.x)):
        raise UserError(
            f"{spectra.file}: the list {' and '.join(faults)}, but the model needs {len(missing):,} peaks beyond that "
            f"({abridged(missing)}) to tell its classes apart. Export the whole mass range. If they were measured "
            "and never detected, pass --missing-as-zero."
        )
    return missing


def signal_share(model: TrainedModel, peaks: NDArray[np.bool_]) -> float:
    """The largest share that these peaks have of a class's signal."""
    signal = np.square(model.reference.class_means)  # squares of a unit-length root spectrum
    return float((signal[:, peaks].sum(axis=1) / signal.sum(axis=1)).max())


def matter(model: TrainedModel, peaks: NDArray[np.bool_]) -> bool:
    """They hold a part of a class's signal, or its examples get other calls without them, as for a faint marker."""
    if signal_share(model, peaks) >= SLIGHT:
        return True
    examples, y = model.reference.examples, model.reference.example_class
    if not (rows := examples[:, peaks].any(axis=1)).any():
        return False
    x = np.square(examples[rows], dtype=np.float64)
    x *= model.intensity_unit / x.max(axis=1, keepdims=True)
    changed = model.proba(x).argmax(axis=1) != model.proba(x * ~peaks).argmax(axis=1)
    n_changed = np.bincount(y[rows][changed], minlength=y.max() + 1)
    return bool((n_changed > np.maximum(1, _MANY_CALLS * np.bincount(y))).any())


def _by_chance(model: TrainedModel, peaks: NDArray[np.bool_], n_particles: int) -> bool:
    """Whether a few particles of some class could all lack these peaks."""
    lacks, y = ~model.reference.examples[:, peaks].any(axis=1), model.reference.example_class
    share = np.bincount(y, lacks) / np.maximum(np.bincount(y), 1)
    return n_particles < _FEW_PARTICLES and share.max(initial=0) ** n_particles > 0.01
