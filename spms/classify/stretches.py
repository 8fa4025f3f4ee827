"""Running sums over consecutive stretches of a file, in bounded memory and for rows in any order."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

_MAX_BINS = 1024


class Stretches:
    """Sums in bins along an axis of whole numbers. The bins double in width whenever too many are occupied."""

    def __init__(self, n_values: int) -> None:
        self._shift = 0
        self.first = np.zeros(0, np.int64)  # the least position in each bin, ascending
        self.last = np.zeros(0, np.int64)
        self.sums: NDArray[np.floating] = np.zeros((0, n_values))

    def add(self, positions: NDArray[np.int64], values: NDArray[np.floating]) -> None:
        if not len(positions):
            return
        occupied = np.unique(np.r_[self.first, positions] >> self._shift)
        while len(occupied) > _MAX_BINS:
            occupied, self._shift = np.unique(occupied >> 1), self._shift + 1
        first, last, sums = _merged(positions >> self._shift, positions, positions, values)
        first, last, sums = np.r_[self.first, first], np.r_[self.last, last], np.vstack([self.sums, sums])
        self.first, self.last, self.sums = _merged(first >> self._shift, first, last, sums)

    def split(self, size: int) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.floating]]:
        """First and last position, and sums, of stretches in which the first value sums to about `size`."""
        counts = self.sums[:, 0]
        n_parts = max(1, int(counts.sum() // size))
        part = (counts.cumsum() - counts / 2) * n_parts // max(counts.sum(), 1)
        return _merged(part.astype(np.int64), self.first, self.last, self.sums)


def _merged(
    keys: NDArray[np.int64], first: NDArray[np.int64], last: NDArray[np.int64], values: NDArray[np.floating]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.floating]]:
    """By key. For spectra, pandas' groupby takes about eight times as long as this sparse product."""
    order = np.argsort(keys, kind="stable")
    starts = np.unique(keys[order], return_index=True)[1]
    members = csr_array((np.ones(len(keys), values.dtype), order, np.r_[starts, len(keys)]), (len(starts), len(keys)))
    return np.minimum.reduceat(first[order], starts), np.maximum.reduceat(last[order], starts), members @ values
