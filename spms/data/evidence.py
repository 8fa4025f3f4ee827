"""Whether one spectrum is another after rounding, a monotone transform and the loss of columns, and how surely.

Peaks in the same order prove little, since particles of one kind often have that. Their heights must also lie on one
smooth curve, and the evidence is how much closer to it they lie than those of two particles would, in bits.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spms.data.sketch import N_TALLEST, Sketch

Floats = NDArray[np.float64]
Pairs = NDArray[np.int64]  # (n_pairs, 2), rows of a sketch

MAX_LOST = 3  # peaks that one spectrum lacks, although its file has their columns
_LOST_BITS = 3.0  # what each of them costs
_SCATTER = 0.3  # of a peak's log height between particles of one kind
# The same between repeated measurements; a fit must beat it unless rounding explains its errors.
_REPEATED = (0.01, 0.1)
_POWERS = np.array([1 / 3, 1 / 2, 1, 2, 3])
_FINEST = 2e-7  # a relative error, which allows for single precision
_CHUNK = 20_000
# Each is applied to one spectrum, after which the two must differ by a factor and a power.
_VIEWS: tuple[Callable[[Floats], Floats], ...] = (
    np.expm1,
    np.log1p,
    lambda height: np.expm1(height * np.log(10)),
    lambda height: np.expm1(height * np.log(2)),
    np.exp,
    np.sinh,
)


def in_order(spectra: Sketch, pairs: Pairs, *, lost: int, depth: int = N_TALLEST) -> NDArray[np.bool_]:
    """Whether the `depth` tallest peaks that both have are in one order, ties apart, and few others are missing."""
    found = [np.zeros(0, dtype=bool)]
    for chunk in _chunks(pairs):
        a, b, n_lost = _shared(spectra, chunk, depth)
        found.append((n_lost <= lost) & ~_inverted(a, b))
    return np.concatenate(found)


def tallest_shared(spectra: Sketch, pairs: Pairs) -> tuple[Floats, Floats]:
    """Each side's heights, (n_pairs, 2), of the two tallest peaks that both have; 0 where there are fewer."""
    found = []
    for chunk in _chunks(pairs):
        both = np.stack(_shared(spectra, chunk, 8)[:2])
        found.append(np.take_along_axis(both, np.argsort(both == 0, axis=2, kind="stable")[..., :2], axis=2))
    a, b = np.concatenate(found, axis=1)
    return a, b


def evidence(spectra: Sketch, pairs: Pairs, enough: float) -> Floats:
    """The bits for each pair. No further curve is tried once a pair has `enough`."""
    bits = np.zeros(len(pairs))
    for chunk in _chunks(np.arange(len(pairs))):
        a, b, n_lost = _shared(spectra, pairs[chunk], N_TALLEST)
        fit = (n_lost <= MAX_LOST) & ~_inverted(a, b) & a.any(axis=1)
        if fit.any():
            rows, cost = pairs[chunk[fit]], _LOST_BITS * n_lost[fit]
            first = np.argsort(a[fit] == 0, axis=1, kind="stable")[:, : np.count_nonzero(a[fit], axis=1).max()]
            a, b = (np.take_along_axis(each[fit], first, axis=1) for each in (a, b))
            errors = _rounding(spectra.heights[rows[:, 0]], a), _rounding(spectra.heights[rows[:, 1]], b)
            with np.errstate(all="ignore"):  # a view overflows on heights that it cannot have made
                most = -np.log2(np.maximum(spectra.frequency(a), spectra.frequency(b)))
                bits[chunk[fit]] = _best_curve(a, b, *errors, most, enough + cost) - cost
    return bits


def _chunks(rows: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


def _shared(spectra: Sketch, pairs: Pairs, depth: int) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """Both heights of each shared peak, in the first spectrum's order and 0 elsewhere, and the number of lost peaks.

    A peak is not lost if the other file lacks its column, or if it is so low that rounding may have removed it.
    """
    columns = [spectra.columns[rows, :depth] for rows in pairs.T]
    heights = [spectra.heights[rows, :depth] for rows in pairs.T]
    place = np.zeros(columns[0].shape, np.int8)  # in the second spectrum, from 1
    for rank in range(np.count_nonzero((columns[1] >= 0).any(axis=0))):
        place += (columns[0] == columns[1][:, rank, None]) * np.int8(rank + 1)
    place[columns[0] < 0] = 0
    shared = [place > 0, np.zeros((len(pairs), depth + 1), dtype=bool)]
    np.put_along_axis(shared[1], place, True, axis=1)
    shared[1] = shared[1][:, 1:]
    n_lost = np.zeros(len(pairs), np.int64)
    for own, other in ((0, 1), (1, 0)):
        lowest = np.where(shared[own], heights[own], np.inf).min(axis=1, keepdims=True)
        row, position = np.nonzero(~shared[own] & (heights[own] > np.where(np.isinf(lowest), 0, lowest)))
        measured = spectra.measured[spectra.file[pairs[row, other]], columns[own][row, position]]
        n_lost += np.bincount(row[measured], minlength=len(pairs))
    return heights[0] * shared[0], np.take_along_axis(heights[1], place - 1, axis=1) * shared[0], n_lost


def _inverted(a: Floats, b: Floats) -> NDArray[np.bool_]:
    """Whether some peak is lower than another in `a`, whose rows fall, and taller in `b`."""
    lowest, above, level = (np.full(len(a), np.inf) for _ in range(3))
    found = np.zeros(len(a), dtype=bool)
    for ours, theirs in zip(a.T, b.T, strict=True):
        there = ours > 0
        above = np.where(there & (ours < level), lowest, above)
        found |= theirs > above
        lowest, level = np.where(there, np.minimum(lowest, theirs), lowest), np.where(there, ours, level)
    return found


def _rounding(rows: Floats, heights: Floats) -> Floats:
    """The most by which rounding can have moved each of the heights, judged by the digits of its whole row."""

    def last_digit(values: Floats, scale: Floats) -> Floats:
        found = np.zeros(scale.shape)
        for digits in range(7, -1, -1):
            step = scale / 10**digits
            error = np.abs(values / step - np.rint(values / step))
            found = np.where((error <= np.minimum(_FINEST * values / step, 0.01)).all(1, keepdims=True), step, found)
        return found

    def decade(values: Floats) -> Floats:
        return 10 ** np.floor(np.log10(np.where(values > 0, values, 1)) + 1e-9)

    decimals = last_digit(rows, decade(rows[:, :1]))
    significant = last_digit(rows / decade(rows), np.ones((len(rows), 1))) * decade(heights)
    return np.maximum(np.maximum(decimals, significant) / 2, _FINEST * heights)


class _Logs(NamedTuple):
    """Of one side's heights, (n_pairs, n_peaks). Where there is no shared peak they are 0, with an infinite error."""

    value: Floats
    error: Floats

    @classmethod
    def of(cls, heights: Floats, errors: Floats, view: Callable[[Floats], Floats] = np.asarray) -> _Logs:
        log, there = np.log(view(heights)), heights > 0
        return cls(np.where(there, log, 0), np.where(there, log - np.log(view(heights - errors)), np.inf))

    def rows(self, rows: NDArray[np.intp]) -> _Logs:
        return _Logs(self.value[rows], self.error[rows])

    @property
    def span(self) -> Floats:
        return self.value[:, :1] - np.where(np.isinf(self.error), np.inf, self.value).min(axis=1, keepdims=True)


def _best_curve(a: Floats, b: Floats, error_a: Floats, error_b: Floats, most: Floats, enough: Floats) -> Floats:
    """`most` is what each peak can give: a height that many peaks have, as with low counts, says little."""
    n_shared, u, v = np.count_nonzero(a, axis=1), _Logs.of(a, error_a), _Logs.of(b, error_b)
    # Repeated measurements are nearly proportional, so the further two spectra are from that, the more a fit says.
    apart = np.nanstd(np.where(a > 0, v.value - u.value, np.nan), axis=1, keepdims=True)
    scatter = np.clip(apart / 4, *_REPEATED)
    bits = _power_law(u, v, most, scatter)
    for heights, errors, other in ((a, error_a, v), (b, error_b, u)):
        for view in _VIEWS:
            rows = np.flatnonzero((bits < enough) & (n_shared > 2) & np.isfinite(view(heights[:, 0])))
            found = _power_law(_Logs.of(heights[rows], errors[rows], view), other.rows(rows), most[rows], scatter[rows])
            bits[rows] = np.fmax(bits[rows], found - np.log2(2 * len(_VIEWS)))
    rows = np.flatnonzero((bits < enough) & (n_shared > 5))
    for ours, theirs in ((u, v), (v, u)):
        bits[rows] = np.fmax(bits[rows], _cubic(ours.rows(rows), theirs.rows(rows), most[rows], scatter[rows]))
    return np.nan_to_num(bits)


def _power_law(u: _Logs, v: _Logs, most: Floats, scatter: Floats) -> Floats:
    """The bits for a straight line between the logs, with a fitted power or the nearest usual one."""

    def centered(values: Floats, error: Floats) -> Floats:
        return values - (values / error**2).sum(axis=1, keepdims=True) / (error**-2).sum(axis=1, keepdims=True)

    error = _slope(v.span, u.span) * u.error + v.error
    du, dv = centered(u.value, error) / error, centered(v.value, error) / error
    fitted = _slope((du * dv).sum(axis=1, keepdims=True), (du * du).sum(axis=1, keepdims=True))
    bits = []
    for power, n_fitted in ((_POWERS[np.abs(np.log(fitted / _POWERS)).argmin(axis=1), None], 1), (fitted, 2)):
        error = power * u.error + v.error
        misfit = centered(v.value - power * u.value, error) / error
        size = _size(misfit, error, n_fitted)
        rounded = (size <= 1) & (np.abs(misfit).max(axis=1, keepdims=True, initial=0) <= 2)
        bits.append(_bits(size * error, np.where(rounded, _SCATTER, scatter) * np.minimum(power, 1), most, n_fitted))
    return np.fmax(*bits)


def _cubic(u: _Logs, v: _Logs, most: Floats, scatter: Floats) -> Floats:
    """The bits for any smooth curve."""
    error = np.hypot(v.error, 1e-3)
    place, target = u.value - u.value[:, :1], v.value / error
    basis = np.linalg.qr(np.stack([1 / error, place, place, place], axis=2).cumprod(axis=2)).Q
    misfit = target - (basis @ (basis.mT @ target[..., None]))[..., 0]
    return _bits(_size(misfit, error, 4) * error, scatter * np.minimum(_slope(v.span, u.span), 1), most, 4)


def _slope(rise: Floats, run: Floats) -> Floats:
    return np.nan_to_num(rise / run, nan=1).clip(0.05, 20)


def _size(misfit: Floats, error: Floats, n_fitted: int) -> Floats:
    """The root mean square of the misfits, which are in units of their errors."""
    freedom = np.maximum(np.isfinite(error).sum(axis=1, keepdims=True) - n_fitted, 1)
    return np.sqrt((misfit**2).sum(axis=1, keepdims=True) / freedom)


def _bits(distance: Floats, scatter: Floats, most: Floats, n_fitted: int) -> Floats:
    """Each peak gives the log of its usual scatter over its distance from the curve. The best ones fix the curve."""
    each = np.nan_to_num(np.log2(scatter / np.maximum(distance, _FINEST)), neginf=0)
    return np.sort(np.minimum(each, most).clip(0), axis=1)[:, :-n_fitted].sum(axis=1)
