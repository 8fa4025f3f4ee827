"""Whether a file, or a part of it, was measured or exported over a shorter range of masses than the model's.

A peak list names only what was detected, so an absent m/z is a zero. But beyond the list's first and last mass it may
just as well never have been measured, and a class that is known by those peaks would then pass for another.

A wide table may show a short part by blank cells where it otherwise writes zeros. Elsewhere it shows as many spectra
together that all end at one mass, although the training spectra of the classes that they were given mostly go on.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.classify.checks import SLIGHT, Finding, signal_share
from spms.classify.trained import Judgement, TrainedModel
from spms.data.grouping import kind_of
from spms.data.peaks import SIGNS, PeakAxis
from spms.data.spectra import Aligned, Spectra
from spms.errors import UserError, abridged

_MANY_CALLS = 0.1  # of a class's examples
_FEW_PARTICLES = 20  # so few may well lack the outer peaks by chance
_MANY_ROWS, _MANY_COLUMNS = 20, 5  # blank cells that line up so far are no scattered gaps
_WITHIN = (1, 0.99, 0.95)  # shares of a window's spectra that end at the cut or before; the rest are strays
_EDGE, _STEEP = 10, 10  # a cut is sharp: in the last peaks before it, so many times more spectra end than just after
_SURPRISE = 60.0  # minus the log of the chance that sound spectra all end so early
_MOST_PER_ROW = 2.5
# The least mean surprise of a cut. Small fragments come and go with the energy, so their absence says less.
_UPPER, _LOWER = 0.5, 1.5
_FAR = 30  # rows between spectra that are no longer repeats of each other
_MAX_TRIED = 10  # cuts that the model is asked about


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
            if beyond.any() and _matter(model, beyond):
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


def _matter(model: TrainedModel, peaks: NDArray[np.bool_]) -> bool:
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
    return n_particles < _FEW_PARTICLES and float(share.max(initial=0)) ** n_particles > 0.01


class _Cut(NamedTuple):
    weight: float
    peaks: NDArray[np.bool_]  # that were lost
    cause: str


class _End:
    """The upper or lower end of one polarity. A spectrum's reach is the number of peaks up to its outermost one."""

    def __init__(self, model: TrainedModel, columns: NDArray[np.intp], verb: str, least: float) -> None:
        self.columns = columns  # from the inside out
        self.verb, self.least = verb, least
        known = model.reference
        counts = np.zeros((len(model.classes), len(columns) + 1))
        np.add.at(counts, (known.example_class, self.reach(known.examples > 0)), 1)
        within = counts[:, 1:].cumsum(axis=1) + 1
        # (n_classes, n_reaches): minus the log of the share of a class's spectra that reach no farther
        self.surprise = np.c_[np.zeros(len(counts)), np.log(within[:, -1:] / within).clip(max=_MOST_PER_ROW)]

    def reach(self, detected: NDArray[np.bool_]) -> NDArray[np.int16]:
        inward = detected[:, self.columns[::-1]]
        return ((len(self.columns) - inward.argmax(axis=1)) * inward.any(axis=1)).astype(np.int16)


class RangeCheck:
    """Takes a file chunk by chunk and keeps a few numbers for each row."""

    def __init__(self, model: TrainedModel, file: str) -> None:
        self._model, self._file, self._n_rows = model, file, 0
        self._polarities = [model.peaks.side(each) for each in sorted(model.peaks.polarities)]
        self._ends = [
            _End(model, side[::step], verb, least)
            for side in self._polarities
            for step, verb, least in ((1, "end at", _UPPER), (-1, "start at", _LOWER))
        ]
        self._rows: list[pd.DataFrame] = []
        self._reaches: list[list[NDArray[np.int16]]] = []
        self._blank: dict[bytes, tuple[int, int]] = {}  # by pattern: the first row, and how many have it
        self._unfilled = np.ones(len(model.peaks), bool)  # columns that are blank throughout
        self._missing = np.zeros(len(model.peaks), bool)  # that the whole file lacks, which has its own finding

    def add(self, spectra: Spectra, aligned: Aligned, kept: NDArray[np.bool_], judged: Judgement) -> None:
        """`judged` has a row for each `kept` row."""
        numbers = self._n_rows + 1 + np.arange(len(kept))
        self._n_rows += len(kept)
        self._missing = self._model.peaks.among(aligned.missing)
        detected = aligned.x > 0
        if (blank := aligned.blank) is not None:
            self._unfilled &= blank[kept].all(axis=0)
            if (rows := blank.any(axis=1)).any():
                self._add_blanks(blank[rows], numbers[rows])
        elif kept.any():
            self._unfilled[:] = False
        runs = {
            f"by {name}": pd.util.hash_pandas_object(column.astype(str), index=False).to_numpy(np.uint32)[kept]
            for name, column in spectra.metadata.items()
            if kind_of(str(name))
        }
        time = spectra.particles["time"].to_numpy("datetime64[s]")[kept]
        called = judged.proba.argmax(axis=1).astype(np.int16)
        marks = {"spectrum": _marks(aligned.x)[kept], "peaks": _marks(detected)[kept]}
        self._rows.append(pd.DataFrame({"row": numbers[kept], "called": called, "by time": time, **marks, **runs}))
        self._reaches.append([end.reach(detected)[kept] for end in self._ends])

    def findings(self, *, missing_as_zero: bool, shifted: bool) -> list[Finding]:
        """Raises where peaks that matter were lost, unless they may be zeros. A `shifted` axis moves the ends too."""
        for cuts in (self._blank_cuts(), () if shifted else self._early_ends()):
            for cut in sorted(cuts, key=lambda cut: -cut.weight)[:_MAX_TRIED]:
                if (lost := cut.peaks & ~self._missing).any() and _matter(self._model, lost):
                    names = self._model.peaks.where(lost)
                    fault = f"{self._file}: {cut.cause}."
                    peaks = f"{len(names):,} peak{'s' * (len(names) > 1)} ({abridged(names)})"
                    if missing_as_zero:
                        return [Finding("missing-peaks", f"{fault} Zero was taken there for {peaks}.")]
                    raise UserError(
                        f"{fault} Those spectra lack {peaks} that the model needs to tell its classes apart. Export "
                        "the whole mass range, or leave those rows out. If the peaks were measured and never "
                        "detected, pass --missing-as-zero."
                    )
        return []

    def _add_blanks(self, blank: NDArray[np.bool_], numbers: NDArray[np.int64]) -> None:
        for side in self._polarities:  # many particles give no ions of one polarity
            blank[np.ix_(np.flatnonzero(blank[:, side].all(axis=1)), side)] = False
        packed = np.ascontiguousarray(np.packbits(blank, axis=1))
        _, first, which, counts = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True, return_counts=True
        )
        lined_up = (counts > 1) & (blank[first].sum(axis=1) >= _MANY_COLUMNS)
        order, gap = np.argsort(which, kind="stable"), _MANY_ROWS - 1
        starts, ends = order[:-gap], order[gap:]
        lined_up[which[starts[(which[starts] == which[ends]) & (numbers[ends] - numbers[starts] == gap)]]] = True
        for index, count in zip(first[lined_up], counts[lined_up], strict=True):
            row, before = self._blank.get(pattern := blank[index].tobytes(), (numbers[index], 0))
            self._blank[pattern] = (row, before + count)

    def _blank_cuts(self) -> Iterator[_Cut]:
        where = "blank cells where the table otherwise writes zeros"
        if self._unfilled.any() and not self._unfilled.all():
            yield _Cut(np.inf, self._unfilled, f"every row has {where}")
        for pattern, (row, count) in self._blank.items():
            peaks = np.frombuffer(pattern, bool)
            yield _Cut(count * peaks.sum(), peaks, f"{count:,} rows, from row {row:,} on, have {where}")

    def _early_ends(self) -> Iterator[_Cut]:
        """Neighbors in the file, in time, and within each column that names runs. Copies count once."""
        rows = pd.concat(self._rows, ignore_index=True).drop_duplicates("spectrum")
        keys = [name for name in rows if name.startswith("by ") and rows[name].nunique() > 1]
        distinct = {"by time": rows.drop_duplicates(["by time", "peaks"])}
        orders = [rows.index, *(distinct.get(key, rows)[key].sort_values(kind="stable").index for key in keys)]
        for order in [orders[0], *(each for each in orders[1:] if not each.equals(orders[0]))]:
            for end, parts in zip(self._ends, zip(*self._reaches, strict=True), strict=True):
                reach = np.concatenate(parts)[order]
                own, reach = rows.loc[order[reach > 0], ["row", "called"]], reach[reach > 0]
                for surprise, limit, window in _windows(reach, own["called"].to_numpy(), end):
                    numbers = own["row"].to_numpy()[_widened(reach <= limit, window)]
                    peaks = np.isin(np.arange(len(self._model.peaks)), end.columns[limit:])
                    cause = (
                        f"{len(numbers):,} spectra in rows {numbers.min():,} to {numbers.max():,} {end.verb} m/z "
                        f"{self._model.peaks[end.columns[limit - 1]]}, unlike the training spectra of their classes"
                    )
                    yield _Cut(surprise, peaks, cause)


def _marks(x: NDArray[Any]) -> NDArray[np.float64]:
    """A number for each row, which other rows rarely share."""
    return np.einsum("ij,j->i", x, np.random.default_rng(0).random(x.shape[1]))


def _windows(reach: NDArray[Any], called: NDArray[Any], end: _End) -> Iterator[tuple[float, int, slice]]:
    """Of each size, the window whose common limit of reach is most surprising, if it is so beyond chance."""
    size, chance = len(reach), _SURPRISE * _repeats(reach)
    while size * _MOST_PER_ROW > chance:
        starts = np.r_[np.arange(0, len(reach) - size, size // 2), len(reach) - size]
        reaches, calls = (np.lib.stride_tricks.sliding_window_view(each, size)[starts] for each in (reach, called))
        ranked = np.sort(reaches, axis=1, kind="stable")  # a radix sort, for these small integers
        for limits in ranked[:, np.unique(np.ceil(np.multiply(_WITHIN, size - 1)).astype(int))].T:
            rows = np.flatnonzero(end.surprise.max(axis=0)[limits] > end.least)
            past = reaches[rows] - limits[rows, None]
            totals = (end.surprise[calls[rows], limits[rows, None]] * (past <= 0)).sum(axis=1)
            inside, outside = (((past > low) & (past <= low + _EDGE)).sum(axis=1) for low in (-_EDGE, 0))
            totals[inside < _STEEP * outside] = 0
            if totals.max(initial=0) > max(chance, end.least * size):
                best = rows[totals.argmax()]
                yield float(totals.max()), int(limits[best]), slice(starts[best], starts[best] + size)
        size = size * 2 // 3


def _repeats(reach: NDArray[Any]) -> float:
    """How many rows count as one: more where neighbors are alike, as are a library's spectra of one compound."""
    if len(reach) < 2 * _FAR:
        return 1.0
    near, far = (np.abs(reach[lag:] - reach[:-lag]).clip(max=_FAR).mean() for lag in (1, _FAR))
    return float(max((far + 1) / (near + 1), 1) ** 2)


def _widened(short: NDArray[np.bool_], window: slice) -> NDArray[np.intp]:
    """The short rows of a window, and those that join it on either side."""
    full = np.flatnonzero(~short)
    start, stop = full[full < window.start].max(initial=-1) + 1, full[full >= window.stop].min(initial=len(short))
    return start + np.flatnonzero(short[start:stop])
