"""Fingerprints that recognise a spectrum after renaming, reordering, rescaling or saving it again."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.peaks import UNSIGNED, PeakAxis

# A height on a rounding boundary may fall on either side once rescaled, so each spectrum is rounded on
# three shifted grids, and a match on any one counts. The shifts avoid the simple ratios of integer counts.
_SHIFTS = (0.1547, 0.4880, 0.8213)
# Rounding step by number of peaks, as a share of the base peak. The fewer peaks there are to tell two
# particles apart, the finer it is. A lone peak has no shape, and its step applies to its log height.
_STEPS = np.array([1.0, 1e-5, 1e-5, 1e-4, 1e-3])
_MANY_PEAKS = 5  # their heights alone tell spectra apart


def fingerprints(x: csr_array, peaks: PeakAxis, *, anonymous: bool = False) -> NDArray[np.uint64]:
    """(n_particles, 3) hashes of the normalized, rounded spectra. Polarity and column order play no part.

    If `anonymous`, nor do the names of channels, or any name in a spectrum of many peaks. Heights that are all
    alike say too little, so those keep their names.
    """
    n_peaks = np.diff(x.indptr)
    filled = n_peaks > 0
    starts, lengths = x.indptr[:-1][filled], n_peaks[filled]
    result = np.zeros((x.shape[0], len(_SHIFTS)), dtype=np.uint64)
    if not filled.any():
        return result

    height = x.data / np.repeat(np.maximum.reduceat(x.data, starts), lengths)
    names = _name_hashes(peaks)[x.indices]
    if anonymous:
        channel = peaks.is_channel[x.indices]
        shaped = np.repeat(np.minimum.reduceat(height, starts) < 1, lengths)
        names[shaped & (channel | np.repeat(lengths >= _MANY_PEAKS, lengths))] = 1
    lone = starts[lengths == 1]
    height[lone] = np.log(x.data[lone])
    height /= np.repeat(_STEPS[np.minimum(lengths, len(_STEPS) - 1)], lengths)
    for grid, shift in enumerate(_SHIFTS):
        level = np.floor(height + shift).astype(np.int64).view(np.uint64)
        result[filled, grid] = np.add.reduceat(_mix(_mix(names + np.uint64(grid)) + level), starts)
    return result


def peak_sets(x: csr_array, peaks: PeakAxis) -> NDArray[np.float64]:
    """A hash of which peaks each row has, whatever their heights; NaN for none. Its sums are exact in any order."""
    sums = (x > 0) @ (_name_hashes(peaks) >> np.uint64(26)).astype(np.float64)
    return np.where(sums > 0, sums, np.nan)


def digest(*parts: NDArray[Any] | str) -> str:
    """A short name for exactly these values."""
    state = hashlib.sha256()
    for part in parts:
        array = np.frombuffer(part.encode(), np.uint8) if isinstance(part, str) else part
        state.update(f"{array.dtype}{array.shape}".encode())
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()[:24]


def _name_hashes(peaks: PeakAxis) -> NDArray[np.uint64]:
    return np.array([int(digest(name.casefold())[:16], 16) for name in peaks.with_polarity(UNSIGNED)], np.uint64)


def _mix(z: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finalizer. Ledgers store its results, so it can never change."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
