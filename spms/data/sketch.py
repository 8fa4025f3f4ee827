"""What is needed to recognize a particle again: its peaks, its id, time and size, and its place in a file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.fingerprint import peak_sets
from spms.data.peaks import UNSIGNED, PeakAxis

N_TALLEST = 40  # ledgers store so many
_CHUNK_CELLS = 2_000_000
_N_SAMPLED = 200_000


@dataclass(frozen=True, eq=False)
class Sketch:
    peaks: PeakAxis
    columns: NDArray[np.int16]  # (n_rows, N_TALLEST), places in `peaks` from the tallest down; then -1
    heights: NDArray[np.float64]  # (n_rows, N_TALLEST); then 0
    particles: pd.DataFrame  # row (in its dataset), file (from 0), particle_id, label, time, size, n_peaks, peak_set
    measured: NDArray[np.bool_]  # (n_files, n_peaks), False where a file lacks the column or has only zeros in it

    def __len__(self) -> int:
        return len(self.heights)

    @cached_property
    def file(self) -> NDArray[np.int64]:
        return self.particles["file"].to_numpy(np.int64)

    def frequency(self, heights: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of all peaks that have exactly this height, beyond the few that a copy explains."""
        values, share = self._common
        place = np.searchsorted(values, heights)
        return np.where(values[place] == heights, share[place], 0)

    @cached_property
    def _common(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        sample = self.heights[:: 1 + np.count_nonzero(self.heights) // _N_SAMPLED]
        values, counts = np.unique(sample[sample > 0], return_counts=True)
        return np.r_[values[counts > 3], np.inf], np.r_[(counts[counts > 3] - 3) / counts.sum(), 0]


def sketch(x: csr_array, peaks: PeakAxis, particles: pd.DataFrame) -> Sketch:
    """Where a spectrum is cut short, a tie across the cut is left out whole, so that every copy keeps the same."""
    width = min(N_TALLEST, x.shape[1])
    columns, heights = np.full((x.shape[0], N_TALLEST), -1, np.int16), np.zeros((x.shape[0], N_TALLEST))
    file = pd.factorize(particles["file"])[0] if "file" in particles else np.zeros(len(particles), np.int64)
    measured = np.zeros((file.max(initial=0) + 1, len(peaks)), dtype=bool)
    step = max(1, _CHUNK_CELLS // x.shape[1])
    for start in range(0, x.shape[0], step):
        rows, part = slice(start, start + step), x[start : start + step].sorted_indices()
        n_peaks = np.diff(part.indptr)
        measured[np.repeat(file[rows], n_peaks), part.indices] = True
        filled = np.arange(max(n_peaks.max(), width + 1)) < n_peaks[:, None]
        packed, places = np.zeros(filled.shape), np.zeros(filled.shape, np.int16)
        packed[filled], places[filled] = part.data, part.indices
        order = np.argsort(-packed, axis=1, kind="stable")[:, : width + 1]
        tallest = np.take_along_axis(packed, order, axis=1)
        kept = tallest[:, :width] > tallest[:, width:]
        heights[rows, :width] = tallest[:, :width] * kept
        columns[rows, :width] = np.where(kept, np.take_along_axis(places, order[:, :width], axis=1), -1)
    about = particles[["particle_id", "label", "time", "size", "n_peaks"]].reset_index(drop=True)
    about = about.assign(row=about.index, file=file, peak_set=peak_sets(x, peaks))
    return Sketch(peaks, columns, heights, about, measured)


def stacked(first: Sketch, second: Sketch) -> Sketch:
    """The rows of both on one axis of peaks."""
    names = _one_spelling(first, second)
    peaks = PeakAxis(dict.fromkeys([*names[0], *names[1]]))
    columns, measured = [], []
    for part, own in zip((first, second), names, strict=True):
        place = peaks.columns(own)
        columns.append(np.r_[place, -1].astype(np.int16)[part.columns])
        measured.append(np.zeros((len(part.measured), len(peaks)), dtype=bool))
        measured[-1][:, place] = part.measured
    later = second.particles.assign(file=second.file + len(first.measured))
    return Sketch(
        peaks,
        np.vstack(columns),
        np.vstack([first.heights, second.heights]),
        pd.concat([first.particles, later], ignore_index=True),
        np.vstack(measured),
    )


def _one_spelling(first: Sketch, second: Sketch) -> tuple[PeakAxis, PeakAxis]:
    """An m/z without a sign takes the other's. Channels that were all renamed are matched by position."""
    ours, theirs = _signed(first, like=second), _signed(second, like=first)
    theirs = theirs.spelled_as(ours, file="") if theirs.is_channel.any() else theirs
    channels = ours.is_channel.all() or theirs.is_channel.all()
    return (ours, ours) if channels and len(ours) == len(theirs) and not set(ours) & set(theirs) else (ours, theirs)


def _signed(own: Sketch, *, like: Sketch) -> PeakAxis:
    """Against both polarities, the one whose peaks are common where these are."""
    if own.peaks.polarity.any() or not (signs := sorted(like.peaks.polarities - {UNSIGNED}, reverse=True)):
        return own.peaks
    ours, theirs = (np.bincount(each.columns[each.columns >= 0], minlength=len(each.peaks)) for each in (own, like))
    spellings = [own.peaks.with_polarity(each) for each in signs]
    found = [np.r_[theirs, 0.0][like.peaks.columns(names)] for names in spellings]
    return spellings[int(np.argmax([ours @ each / (1 + np.linalg.norm(each)) for each in found]))]
