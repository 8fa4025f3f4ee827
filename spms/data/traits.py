"""Recognizing particles whose heights have changed, by what an export keeps: id, time, size and the set of peaks.

One row that agrees with another in its id and its size proves little. So each row is also looked up with the size of
its neighbor, which shows how often that succeeds by chance. Rows are copies where a stretch of them does far better.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import rel_entr

from spms.data.evidence import Floats, Pairs
from spms.data.sketch import Sketch

Codes = NDArray[np.int64]  # equal for equal values, and -1 for none

MAX_EXPORTS = 4  # what more rows share names no particle
_STRETCH = 128  # lookups that are judged together
_MIN_FOUND, _TIMES_CHANCE = 0.25, 4
_MIN_SIZES = 12
_ZONE = 900  # seconds; time zones differ by multiples of it
_BURST = 16  # rows, within which different particles may well share a time and a size


class Trait(NamedTuple):
    value: Codes
    neighbors: NDArray[np.int64]  # (2, n_rows), the like row before and after; the row itself where there is none


class Traits:
    def __init__(self, spectra: Sketch, border: int | None, enough: float) -> None:
        """With a `border`, only rows across it can be copies. A stretch needs `enough` bits."""
        particles, file = spectra.particles, spectra.file
        self._side, self._enough = None if border is None else np.arange(len(spectra)) >= border, enough
        self._file, self._id, self._sizes = file, _codes(particles["particle_id"]), particles["size"].to_numpy(float)
        time = (particles["time"] - pd.Timestamp(0)).dt.total_seconds().to_numpy(float)
        second, minute, nearest_minute = (_measured(each, file) for each in (time // 1, time // 60, (time + 30) // 60))
        self._times = [_codes(each) for each in (second, second % _ZONE, minute)]

        in_time, kind = _beside(file, time), _codes(particles["label"]) * (file.max(initial=0) + 1) + file
        self._clocks = [
            Trait(_codes(each), in_time) for each in (second % _ZONE, minute * 60 % _ZONE, nearest_minute * 60 % _ZONE)
        ]
        self._size = [Trait(_codes(_measured(each, file)), _beside(file)) for each in _sizes(self._sizes, file)]
        # Two runs may list their classes in one order, so a set of peaks is compared with those of its own kind.
        # Without a label to tell the kind, only a rare set is compared.
        sets, kind = _codes(particles["peak_set"].to_numpy(float)), kind * 2**16 + spectra.columns[:, 0] + 1
        alone = (particles["label"] == "") & (np.bincount(sets + 1)[sets + 1] > MAX_EXPORTS)
        self._set = Trait(sets, _beside(np.where(alone, -1 - np.arange(len(file)), kind)))

    def by_id_or_time(self) -> Iterator[Pairs]:
        rows = np.arange(len(self._id))
        for trait in (*self._size, self._set, *self._clocks):
            yield self._agreeing(rows, self._id, trait)
        for time, trait in [*product(self._times, self._size), (self._times[0], self._set)]:
            pairs = self._agreeing(rows, time, trait)
            yield pairs[(np.diff(pairs) >= _BURST)[:, 0] | np.not_equal(*self._file[pairs.T])]

    def along(self, pairs: Pairs) -> Iterator[Pairs]:
        """Of pairs that lie side by side, those that agree."""
        for trait in (*self._size, self._set, self._clocks[0]):
            same = np.equal(*trait.value[pairs.T]) & (trait.value[pairs[:, 0]] >= 0)
            near = pairs[pd.Series(same).rolling(_BURST, center=True, min_periods=1).mean().to_numpy() > _MIN_FOUND / 2]
            yield self._agreeing(near.T.ravel(), np.tile(np.arange(len(near)), 2), trait)

    def _agreeing(self, rows: NDArray[np.int64], place: Codes, trait: Trait) -> Pairs:
        """The pairs of `rows` with one place and one value of the trait, in the stretches where chance is ruled out."""
        known = (place >= 0) & (trait.value[rows] >= 0)
        rows, place = rows[known], place[known]
        if len(rows) < _BURST or np.bincount(place).max() < 2:
            return np.zeros((0, 2), np.int64)
        side = np.zeros(len(rows), np.int64) if self._side is None else self._side[rows].astype(np.int64)
        other = side if self._side is None else 1 - side
        own, n_values = trait.value[rows], trait.value.max() + 2
        entry = place * n_values + own
        listed = pd.Series(2 * entry + side).value_counts(sort=False)

        def n_rows_with(value: Codes) -> NDArray[np.int64]:
            return listed.reindex(2 * (place * n_values + value) + other, fill_value=0).to_numpy(np.int64)

        n_twins = n_rows_with(own) - (side == other)
        if not n_twins.any():
            return np.zeros((0, 2), np.int64)
        place_of = np.full(len(trait.value), -1)
        place_of[rows] = place
        theirs = trait.value[trait.neighbors[:, rows]]
        tried = (theirs >= 0) & (theirs != own) & (place_of[trait.neighbors[:, rows]] != place)
        by_chance = (tried & (np.stack([n_rows_with(each) for each in theirs]) > 0)).sum(axis=0)
        stretch = _stretches(self._file[rows], tried.sum(axis=0))
        proven = _beyond_chance(stretch, tried.sum(axis=0), n_twins > 0, by_chance, self._enough)
        # Two files that are sorted by the trait agree for long stretches, but not without fail.
        is_sorted = _mean(np.sign(theirs - own).prod(axis=0) <= 0, stretch) > 0.9
        proven &= ~is_sorted | (_mean(n_twins > 0, stretch) > 0.98)
        # A row with more twins than those around it has met a stranger too, and which that is cannot be told.
        usual = pd.Series(n_twins).where(n_twins > 0).groupby(stretch).transform("median").to_numpy()
        twins = np.isin(entry, entry[proven & (n_twins > 0) & (n_twins <= np.minimum(usual, MAX_EXPORTS - 1))])
        crowded = np.bincount(_codes(entry[twins]))[_codes(entry[twins])] > 2 * MAX_EXPORTS
        table = pd.DataFrame({"entry": entry, "row": rows, "side": side, "other": other})[twins][~crowded]
        met = table.merge(table, left_on=["entry", "other"], right_on=["entry", "side"])
        pairs: Pairs = met.loc[met["row_x"] < met["row_y"], ["row_x", "row_y"]].to_numpy(np.int64)
        first, second = self._sizes[pairs.T]
        return pairs[~(np.abs(first - second) > 0.2 * first)]


def _beyond_chance(
    stretch: Codes, n_tried: NDArray[np.int64], found: NDArray[np.bool_], by_chance: NDArray[np.int64], enough: float
) -> NDArray[np.bool_]:
    """For each row, whether its stretch finds far more twins than chance does. The bits bound a binomial tail."""
    n = np.bincount(stretch, n_tried)
    share, chance = np.bincount(stretch, n_tried * found) / n.clip(1), (np.bincount(stretch, by_chance) + 1) / (n + 2)
    bits = n / 2 * (rel_entr(share, chance) + rel_entr(1 - share, 1 - chance)) / np.log(2)  # a row tries two neighbors
    return np.asarray((bits >= enough) & (share > np.maximum(_MIN_FOUND, _TIMES_CHANCE * chance)))[stretch]


def _mean(values: NDArray[np.bool_], stretch: Codes) -> Floats:
    return np.asarray(np.bincount(stretch, values) / np.bincount(stretch))[stretch]


def _sizes(sizes: Floats, file: Codes) -> list[Floats]:
    """The sizes to the decimals of each file, since one export may have fewer than another.

    A file with few sizes, or the same one in row after row, had them selected, and another run may have done the same.
    """
    by_file = pd.Series(sizes).groupby(file)
    repeats = (by_file.diff() == 0).groupby(file).transform("mean")
    sizes = np.where((by_file.transform("nunique") < _MIN_SIZES) | (repeats > 0.5), np.nan, sizes)
    exact = pd.DataFrame({n: ~(np.abs(sizes - sizes.round(n)) > 2e-7 * sizes) for n in range(1, 6)})
    n_decimals = 6 - exact.groupby(file).all().sum(axis=1)[pd.Series(sizes).groupby(file).count() > 0]
    return [sizes.round(n) for n in np.unique(n_decimals)]


def _stretches(file: Codes, n_tried: NDArray[np.int64]) -> Codes:
    """Cut the rows of each file into equal parts."""
    by_file = pd.Series(n_tried).groupby(file)
    before, total = by_file.cumsum().to_numpy() - n_tried, by_file.transform("sum").to_numpy()
    part = np.minimum(before, total - 1).clip(0) * (total // _STRETCH).clip(1) // total.clip(1)
    return _codes(part * (file.max() + 1) + file)


def _beside(kind: Codes, order: Floats | None = None) -> NDArray[np.int64]:
    rows = np.argsort(kind, kind="stable") if order is None else np.lexsort((order, kind))
    like = kind[rows[1:]] == kind[rows[:-1]]
    neighbors = np.tile(np.arange(len(kind)), (2, 1))
    neighbors[0, rows[1:][like]], neighbors[1, rows[:-1][like]] = rows[:-1][like], rows[1:][like]
    return neighbors


def _measured(values: Floats, file: Codes) -> Floats:
    """NaN in a file where the values are evenly spaced, as on a clock that any other run may share."""
    counts = pd.DataFrame({"file": file, "value": values}).groupby(["file", "value"]).size().reset_index(name="n")
    steps = counts.assign(value=counts.groupby("file")["value"].diff().round(9)).dropna().value_counts()
    even = steps.groupby("file").head(2).groupby("file").sum() >= 0.9 * steps.groupby("file").sum()
    return np.where(np.isin(file, even.index[even]), np.nan, values)


def _codes(values: pd.Series | Floats | Codes) -> Codes:
    """Numbers keep their order."""
    return pd.factorize(values, sort=isinstance(values, np.ndarray))[0].astype(np.int64)
