"""The simulated instrument: a particle's class and day in, ion counts out. Needs numpy alone."""

import numpy as np
from numpy.typing import NDArray

from spms.data.chemistry import COMPONENTS, CONTAMINANTS, N_PEAKS, PARTICLE_TYPES

N_DAYS = 40

# Spreads are standard deviations of natural logarithms.
_COMPONENT_SPREAD = 0.65
_ION_SPREAD = 0.35
_SIGNAL_SPREAD = 0.8
_SIZE_SPREAD = 0.35
_MEDIAN_IONS = 1500.0
_BACKGROUND_PEAKS = 2.0  # stray peaks in an average spectrum
_THRESHOLD = 2  # counts; the digitizer records less as zero
_CHUNK = 8192  # rows; bounds scratch memory
_INSTRUMENT_SEED = 194
_MASS = np.linspace(-0.3, 0.7, N_PEAKS, dtype=np.float32)  # zero near the typical ion, m/z 60
_YIELDS = np.array(  # (n_components, n_peaks)
    [[ions.get(mz, 0) for mz in range(1, N_PEAKS + 1)] for ions in COMPONENTS.values()], np.float32
)
_AMOUNTS = np.array(  # (n_classes, n_components)
    [[kind.parts.get(name, 0) for name in COMPONENTS] for kind in PARTICLE_TYPES.values()], np.float32
)

# Logs of what changes over time, drawn once and in this order.
_rng = np.random.default_rng(_INSTRUMENT_SEED)
# The ion optics wander slowly, which favors light or heavy ions; each peak's gain also jumps daily.
_TILT = _rng.normal(0, 0.2, N_DAYS).cumsum()
_DAY_GAIN = ((_TILT - _TILT.mean())[:, None] * _MASS + _rng.normal(0, 0.15, (N_DAYS, N_PEAKS))).astype(np.float32)
_BATCH = _rng.normal(0, 0.2, (N_DAYS, *_AMOUNTS.shape)).astype(np.float32)  # a sample is prepared anew each day
_FIELD_GAIN = (_rng.normal(0, 0.3, N_PEAKS) - _MASS).astype(np.float32)  # a change that no day shows


def measure(
    rng: np.random.Generator, y: NDArray[np.int64], day: NDArray[np.int64], *, drift: float, shift: float
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Counts (n_rows, n_peaks), with at least two peaks a row, and sizes in micrometers."""
    relative_size = rng.lognormal(0, _SIZE_SPREAD, len(y))
    counts = np.zeros((len(y), N_PEAKS), np.int32)
    for start in range(0, len(y), _CHUNK):
        rows = np.arange(start, min(start + _CHUNK, len(y)))
        while len(rows):
            counts[rows] = _shoot(rng, y[rows], day[rows], relative_size[rows], drift, shift)
            rows = rows[np.count_nonzero(counts[rows], axis=1) < 2]
    return counts, relative_size * np.array([kind.size_um for kind in PARTICLE_TYPES.values()])[y]


def _shoot(
    rng: np.random.Generator,
    y: NDArray[np.int64],
    day: NDArray[np.int64],
    relative_size: NDArray[np.float64],
    drift: float,
    shift: float,
) -> NDArray[np.int32]:
    n = len(y)
    shape = (n, len(COMPONENTS))
    # Student's t, since a grain now and then holds far more or less of a component than its bulk does.
    spread = _COMPONENT_SPREAD * rng.standard_t(8, shape) + drift * _BATCH[day, y]
    amounts = _AMOUNTS[y] * np.exp(spread)
    picked_up = np.isin(list(COMPONENTS), CONTAMINANTS) & (rng.random(shape) < 0.12)
    amounts += picked_up * rng.lognormal(np.log(0.02), 1.2, shape)

    # A particle in the hot center of the beam breaks into lighter ions.
    fragmentation = rng.normal(0, 1.0, (n, 1))
    expected = amounts @ _YIELDS
    expected *= np.exp(drift * _DAY_GAIN[day] + shift * _FIELD_GAIN - fragmentation * _MASS)
    present = expected > 0
    expected[present] *= rng.lognormal(0, _ION_SPREAD, np.count_nonzero(present))
    signal = _MEDIAN_IONS * relative_size * rng.lognormal(0, _SIGNAL_SPREAD, n)
    expected *= (signal / expected.sum(axis=1))[:, None]

    counts = np.zeros((n, N_PEAKS), np.int32)
    counts[present] = rng.poisson(expected[present])
    n_stray = rng.poisson(_BACKGROUND_PEAKS * n)
    counts[rng.integers(n, size=n_stray), rng.integers(N_PEAKS, size=n_stray)] += 1 + rng.geometric(0.4, n_stray)
    counts[counts < _THRESHOLD] = 0
    return counts
