"""Whether a mean spectrum fits the training classes better once their mass axis is stretched or shifted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls
from scipy.sparse import csr_array

from spms.data.peaks import POSITIVE, PeakAxis

MAX_STRETCH = 0.04
_STEP = 0.001
_MIN_PEAKS = 20  # a few chosen masses make no axis
_MIN_FIT = 0.7  # a cosine; under it, the spectra are of other materials or another instrument, wherever the axis lies
# Another axis must raise the cosine by this share of what it lacks to 1, within these bounds.
_MISFIT_REMOVED, _GAIN = 0.75, (0.04, 0.15)
_MIN_MOVED = 3  # one or two peaks beside their usual places may well be other ions


@dataclass(frozen=True)
class Fault:
    """A peak of mass m appears at `factor * m + offset`."""

    factor: float
    offset: int


class MassAxis:
    """Fits a mixture of the class means, so that a file's own class shares do not pass for a fault."""

    def __init__(self, peaks: PeakAxis, class_means: NDArray[np.floating]) -> None:
        self._columns = np.flatnonzero(peaks.mz > 0)
        self.checkable = len(self._columns) >= _MIN_PEAKS
        if self.checkable:
            self._mz = peaks.mz[self._columns].astype(np.int64)
            # Both polarities lie on one line of whole masses, far enough apart that neither spills into the other.
            length = int(self._mz.max() * (1 + MAX_STRETCH)) + 10
            self._origin = (peaks.polarity[self._columns] == POSITIVE) * length
            self._length = 2 * length
            self._places = self._origin + self._mz
            self._means = class_means[:, self._columns].astype(np.float64)

    def faults(self, spectra: NDArray[np.floating]) -> list[Fault | None]:
        """For each mean root spectrum (n_spectra, n_peaks), the axis that fits it clearly better, if one does."""
        if not self.checkable:
            return [None] * len(spectra)
        targets = self._sharpened(spectra[:, self._columns])
        usual = self._templates(1.0, 0, spread=False)
        as_is = [_mixture(usual, target) for target in targets]
        fits = np.einsum("ij,ij->i", as_is, targets)
        to_beat = np.maximum(_MIN_FIT, fits + np.clip(_MISFIT_REMOVED * (1 - fits), *_GAIN))
        best: list[Fault | None] = [None] * len(targets)
        for factor, offset, spread in _trials() if (to_beat < 1).any() else ():
            templates = self._templates(factor, offset, spread=spread)
            # A fit that may use negative amounts is quick, and bounds the true one.
            at_most = np.linalg.norm(targets @ np.linalg.qr(templates.T)[0], axis=1)
            for index in np.flatnonzero(at_most > to_beat).tolist():
                fitted = _mixture(templates, targets[index])
                fit = float(fitted @ targets[index])
                if fit > to_beat[index] and _n_moved(targets[index], fitted, as_is[index]) >= _MIN_MOVED:
                    best[index], to_beat[index] = Fault(factor, offset), fit + 1e-9
        return best

    def _templates(self, factor: float, offset: int, *, spread: bool) -> NDArray[np.float64]:
        """The class means on another axis. A broad peak is `spread` over two masses; a centroid goes to the nearest."""
        position = self._origin + self._mz * factor + offset
        below = np.floor(position).astype(np.intp)
        upper = position - below if spread else np.rint(position - below)
        rows = np.tile(np.arange(len(below)), 2)
        move = csr_array((np.r_[1 - upper, upper], (rows, np.r_[below, below + 1])), (len(below), self._length))
        return self._sharpened((self._means @ move)[:, self._places])

    def _sharpened(self, spectra: NDArray[np.floating]) -> NDArray[np.float64]:
        """Unit-length rows without their broad envelope, which says nothing of where the peaks are."""
        line = np.zeros((len(spectra), self._length))
        line[:, self._places] = spectra
        peaks = (line - uniform_filter1d(line, 7, mode="constant"))[:, self._places]
        return peaks / np.maximum(np.linalg.norm(peaks, axis=1, keepdims=True), 1e-30)


def _trials() -> list[tuple[float, int, bool]]:
    """Factor, offset and spread, the mildest first."""
    steps = range(2, round(MAX_STRETCH / _STEP) + 1)
    factors = [round(1 + side * step * _STEP, 3) for step in steps for side in (1, -1)]
    return [(1.0, 1, False), (1.0, -1, False), *((factor, 0, spread) for factor in factors for spread in (False, True))]


def _mixture(templates: NDArray[np.float64], target: NDArray[np.float64]) -> NDArray[np.float64]:
    """The unit-length mixture of the templates that lies nearest the target."""
    fitted = nnls(templates.T, target, maxiter=100 * len(templates))[0] @ templates
    return fitted / max(float(np.linalg.norm(fitted)), 1e-30)


def _n_moved(target: NDArray[np.float64], fitted: NDArray[np.float64], as_is: NDArray[np.float64]) -> int:
    """The peaks of the target that the other axis has and the usual one mostly lacks."""
    stands_out = target > 0.12 * target.max()
    return int(np.count_nonzero(stands_out & (fitted > 0.4 * target) & (as_is < 0.5 * np.minimum(fitted, target))))
