"""A seeded campaign on the simulated instrument. Only the functions that return tables need pandas."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spms.data.chemistry import N_PEAKS, PARTICLE_TYPES
from spms.data.instrument import N_DAYS, measure

if TYPE_CHECKING:
    from pandas import DataFrame

CLASSES = tuple(PARTICLE_TYPES)
PEAKS = tuple(f"-{mz}" for mz in range(1, N_PEAKS + 1))

_MIN_PER_CLASS = 14  # two in a test fold of a seventh
# Shares of the rows that pass the filter.
_EXACT_COPIES = 0.02
_NEAR_COPIES = 0.03
_MISFIRES = 0.03
_FIRST_MORNING = np.datetime64("2024-03-04T09:00:00", "ms")
_WORKDAY_MS = 8 * 3600 * 1000


@dataclass(frozen=True)
class Particles:
    """Particles in order of time."""

    counts: NDArray[np.int32]  # (n_rows, n_peaks)
    y: NDArray[np.int64]  # index into CLASSES
    day: NDArray[np.int64]  # from 1
    time: NDArray[np.datetime64]
    size_um: NDArray[np.float64]


def simulate(
    *,
    seed: int = 0,
    labeled: int = 18_678,
    unlabeled: int = 14_478,
    drift: float = 1.0,
    duplicates: float = 1.0,
) -> tuple["DataFrame", "DataFrame"]:
    """The labeled set and the pool. The sizes count rows with two or more peaks; misfires come on top."""
    known, pool = (
        draw(n, seed=seed, stream=stream, drift=drift, duplicates=duplicates, misfires=True)
        for stream, n in enumerate((labeled, unlabeled))
    )
    return _table(known, "L"), _table(pool, "U").drop(columns="label")


def mixture(shares: Mapping[str, float], n: int, *, seed: int = 0, shift: float = 0.0) -> "DataFrame":
    """A labeled sample of known composition, with no duplicates or misfires. See `draw` for `shift`."""
    return _table(draw(n, seed=seed, stream=2, shares=shares, shift=shift, duplicates=0), "M")


def draw(
    n: int,
    *,
    seed: int = 0,
    stream: int = 0,
    shares: Mapping[str, float] | None = None,
    drift: float = 1.0,
    shift: float = 0.0,
    duplicates: float = 1.0,
    misfires: bool = False,
) -> Particles:
    """Draw `n` particles with two or more peaks, and misfires besides if asked.

    `drift` scales the differences between days. `shift` adds a change of sensitivity that no day shows.
    The streams of one seed are independent samples.
    """
    for name, value in {"the number of spectra": n, "seed": seed, "drift": drift}.items():
        if not value >= 0:
            raise ValueError(f"{name} must be zero or more, got {value}")
    if not 0 <= duplicates <= 10:
        raise ValueError(f"duplicates must be between 0 and 10, got {duplicates}")
    rng = np.random.default_rng([seed, stream])
    sizes = _class_sizes(n, shares)
    # Copies count toward their class's size, so each class gives up a share of its originals.
    n_copies = (sizes * duplicates * (_EXACT_COPIES + _NEAR_COPIES)).astype(np.int64)
    originals = sizes - n_copies
    n_misfires = round(n * _MISFIRES) if misfires else 0

    y = np.repeat(np.arange(len(CLASSES)), originals)
    y = np.concatenate([y, rng.choice(y, n_misfires)])
    day = rng.integers(N_DAYS, size=len(y))
    clock = rng.integers(_WORKDAY_MS, size=len(y))
    counts, size_um = measure(rng, y, day, drift=drift, shift=shift)
    counts[originals.sum() :] = _misfire(rng, counts[originals.sum() :])

    source = np.repeat(originals.cumsum() - originals, n_copies) + rng.integers(np.repeat(originals, n_copies))
    rows = np.concatenate([np.arange(len(y)), source])
    counts, clock = counts[rows], clock[rows]
    counts[len(y) :] = _copy(rng, counts[len(y) :])
    clock[len(y) :] += rng.integers(1, 500, len(source))

    time = _FIRST_MORNING + day[rows].astype("timedelta64[D]") + clock.astype("timedelta64[ms]")
    order = np.argsort(time, kind="stable")
    rows = rows[order]
    return Particles(counts[order], y[rows], day[rows] + 1, time[order], size_um[rows].round(3))


def _class_sizes(n: int, shares: Mapping[str, float] | None) -> NDArray[np.int64]:
    """Whole numbers that sum to n. The default shares give way to a floor; requested shares do not."""
    if shares is None:
        weights = np.array([kind.share for kind in PARTICLE_TYPES.values()])
        floor = min(_MIN_PER_CLASS, n // len(CLASSES))
        excess = np.maximum(n * weights / weights.sum() - floor, 0)
        weights = excess if excess.any() else weights
    else:
        if unknown := sorted(set(shares) - set(CLASSES)):
            raise ValueError(f"shares must name classes among {CLASSES}, got {unknown}")
        weights, floor = np.array([shares.get(name, 0.0) for name in CLASSES]), 0
        if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise ValueError(f"shares must be zero or more, and not all zero, got {dict(shares)}")
    edges = np.rint((n - floor * len(CLASSES)) * weights.cumsum() / weights.sum()).astype(np.int64)
    return floor + np.diff(edges, prepend=0)


def _misfire(rng: np.random.Generator, counts: NDArray[np.int32]) -> NDArray[np.int32]:
    """The laser grazes the particle and leaves a trace of its base peak, or misses it."""
    trace = np.zeros_like(counts)
    grazed = rng.random(len(counts)) < 0.6
    trace[np.arange(len(counts)), counts.argmax(axis=1)] = grazed * rng.integers(2, 30, len(counts))
    return trace


def _copy(rng: np.random.Generator, counts: NDArray[np.int32]) -> NDArray[np.int32]:
    """A record written twice (exact), or one shot integrated twice (within a few percent)."""
    near = rng.random((len(counts), 1)) < _NEAR_COPIES / (_EXACT_COPIES + _NEAR_COPIES)
    return np.rint(counts * np.exp(near * rng.normal(0, 0.04, counts.shape))).astype(np.int32)


def _table(sample: Particles, prefix: str) -> "DataFrame":
    import pandas as pd

    about = {
        "id": pd.array([f"{prefix}{row:06d}" for row in range(1, len(sample.y) + 1)], dtype="str"),
        "label": np.array(CLASSES)[sample.y],
        "day": sample.day,
        "time": sample.time,
        "size_um": sample.size_um,
        "simulated": "yes",
    }
    return pd.concat([pd.DataFrame(about), pd.DataFrame(sample.counts, columns=list(PEAKS))], axis=1)
