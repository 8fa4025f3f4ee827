"""What a sample is made of, as fractions of detected particles: in all, by time and by size."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from spms.errors import UserError
from spms.stats.composition import wilson

UNKNOWN, REJECTED = "unknown", "rejected"
COLUMNS = [
    *("by", "time_start", "time_end", "size_low", "size_high", "name", "status", "particles", "total"),
    *("fraction", "low", "high", "corrected", "corrected_low", "corrected_high", "withheld"),
]

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
# Each divides the next, so that counts can move to a wider bin without the rows.
_WIDTHS = (1, 10, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, *(86_400 * days for days in (1, 7, 28, 364, 364_000)))
_AUTOMATIC_BINS, _MAX_BINS = 60, 50_000
_MIN_PARTICLES = 30  # in the average automatic bin
_SIZE_BINS_PER_DECADE = 5

# From the counts of each outcome, and (n_outcomes, n_shown) ones that merge them, to further columns.
Correction = Callable[[NDArray[np.int64], NDArray[np.int64]], Mapping[str, Any]]


def seconds(time_bin: str) -> int:
    found = re.fullmatch(r"([1-9][0-9]{0,5})\s*(s|min|h|d)", time_bin.strip().lower())
    if not found:
        raise UserError(f"A time bin is a whole number with s, min, h or d, such as 15min, got {time_bin!r}.")
    return int(found[1]) * _SECONDS[found[2]]


def is_particle(particles: pd.DataFrame) -> NDArray[np.bool_]:
    """False for the rows that only `ReadOptions.every_row` has kept."""
    return (particles["skipped"] == "").to_numpy() if "skipped" in particles else np.ones(len(particles), bool)


class Tally:
    """Counts of outcomes, which number each class, then unknown, then rejected. The classes may be any names."""

    def __init__(self, classes: Sequence[str], time_bin: str | None = None) -> None:
        self._classes, self._time_bin = classes, time_bin
        self._width = seconds(time_bin) if time_bin else _WIDTHS[0]
        self.counts = np.zeros(len(classes) + 2, np.int64)
        self.others = 0  # rows that are no particles, such as totals, and so have no share
        self._by_time = self._by_size = _counts([], [])

    def add(self, outcome: NDArray[np.integer], particles: pd.DataFrame) -> None:
        if (other := ~is_particle(particles)).any():
            self.others += int(other.sum())
            outcome, particles = outcome[~other], particles[~other]
        self.counts += np.bincount(outcome, minlength=len(self.counts))
        size = particles["size"].to_numpy(np.float64)
        sized = np.isfinite(size) & (size > 0)
        bins = np.floor(np.log10(size[sized]) * _SIZE_BINS_PER_DECADE)
        self._by_size = _summed(self._by_size, _counts(bins, outcome[sized]))
        time = particles["time"].to_numpy("datetime64[s]")
        timed = ~np.isnat(time)
        if not timed.any():
            return
        moments = time[timed].astype(np.int64)
        while self._span(moments) > (_MAX_BINS if self._time_bin else _AUTOMATIC_BINS):
            if self._time_bin:
                raise UserError(f"The times span over {_MAX_BINS:,} bins of {self._time_bin}. Choose a wider time bin.")
            self._widen()
        self._by_time = _summed(self._by_time, _counts(moments // self._width, outcome[timed]))

    def table(self, categories: Mapping[str, str] | None = None, correct: Correction | None = None) -> pd.DataFrame:
        """A row for each bin and class or category. A bin without particles has blank fractions."""
        while not self._time_bin and self._by_time["bin"].nunique() > max(2, self._by_time["n"].sum() / _MIN_PARTICLES):
            self._widen()
        names = [(categories or {}).get(name, name) for name in self._classes]
        shown = list(dict.fromkeys(names))
        target = [*map(shown.index, names), len(shown), len(shown) + 1]
        merge = np.eye(len(shown) + 2, dtype=np.int64)[target]  # (n_outcomes, n_shown)
        labels = pd.DataFrame(
            {"name": [*shown, UNKNOWN, REJECTED], "status": ["ok"] * len(shown) + [UNKNOWN, REJECTED]}
        )

        whole = _fractions("all", self.counts[None] @ merge, labels).assign(
            **correct(self.counts, merge) if correct else {}
        )
        keys, counts = self._filled(self._by_time)
        start, end = ((keys + step) * np.timedelta64(self._width, "s") + np.datetime64(0, "s") for step in (0, 1))
        by_time = _fractions("time", counts @ merge, labels, time_start=start, time_end=end)
        keys, counts = self._filled(self._by_size)
        low, high = (10 ** ((keys + step) / _SIZE_BINS_PER_DECADE) for step in (0, 1))
        by_size = _fractions("size", counts @ merge, labels, size_low=low, size_high=high)
        return pd.concat([whole, by_time, by_size], ignore_index=True).reindex(columns=COLUMNS)

    def _span(self, moments: NDArray[np.int64]) -> int:
        return int(np.ptp(np.r_[self._by_time["bin"], moments // self._width])) + 1

    def _widen(self) -> None:
        wider = _WIDTHS[_WIDTHS.index(self._width) + 1]
        self._by_time = _summed(self._by_time.assign(bin=self._by_time["bin"] // (wider // self._width)))
        self._width = wider

    def _filled(self, counts: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The bins, with the empty ones between, and their counts (n_bins, n_outcomes)."""
        bins = np.arange(counts["bin"].min(), counts["bin"].max() + 1) if len(counts) else np.zeros(0, np.int64)
        wide = counts.pivot(index="bin", columns="outcome", values="n")
        return bins, wide.reindex(index=bins, columns=range(len(self.counts))).fillna(0).to_numpy(np.int64)


def _summed(*counts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(counts).groupby(["bin", "outcome"], as_index=False).sum()


def _counts(bins: ArrayLike, outcome: ArrayLike) -> pd.DataFrame:
    return pd.DataFrame({"bin": bins, "outcome": outcome, "n": 1}, dtype=np.int64)


def _fractions(by: str, counts: NDArray[np.int64], labels: pd.DataFrame, **edges: NDArray[Any]) -> pd.DataFrame:
    total = np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape).ravel()
    fraction, low, high = wilson(counts.ravel(), total)
    rows = labels.iloc[np.tile(np.arange(len(labels)), len(counts))]
    bins = {name: np.repeat(edge, len(labels)) for name, edge in edges.items()}
    return rows.assign(by=by, **bins, particles=counts.ravel(), total=total, fraction=fraction, low=low, high=high)
