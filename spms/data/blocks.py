"""The runs that times show, and the blocks into which the time axis is cut."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.split import ENOUGH_BLOCKS, TIME_BLOCKS, time_blocks

_PAUSE = 25  # times the median wait for a particle; at a steady rate, one wait in 30 million is as long
_STRETCH = 10  # so many particles of one class in a row were measured together
_TELLING = 0.25  # of the way from guessing to a perfect score: runs that get so far by themselves stay whole


def time_groupings(particles: pd.DataFrame, labeled: NDArray[np.bool_]) -> Iterator[pd.Series]:
    """Ways to cut the time axis, the best first. A block that ended within a run would leave its rest to train on."""
    timed, times, waits = _in_order(particles, labeled)
    if waits.any():
        changes, pauses, interleaved = _breaks(timed["label"], waits)
        divisible = interleaved and not tell_classes(time_runs(particles, labeled)[timed.index], timed["label"])
        for n_pauses in (TIME_BLOCKS - 1, ENOUGH_BLOCKS - 1, len(pauses)):
            # Pauses of about one length are alike, so all of them are cut at or none.
            longest = pauses[waits[pauses] >= waits[pauses[:n_pauses]].min(initial=np.inf) / 4]
            starts = np.union1d(changes, longest) + 1
            if divisible:
                yield _blocks(particles["time"], times, _shortened(starts, len(times)))
            yield _blocks(particles["time"], times, starts)
        if interleaved:
            yield _blocks(particles["time"], times, _shortened(np.zeros(0, np.intp), len(times)))
    yield time_blocks(particles)


def time_runs(particles: pd.DataFrame, labeled: NDArray[np.bool_]) -> pd.Series:
    """The stretches of time between pauses and changes of class. The labeled rows must have two different times."""
    timed, times, waits = _in_order(particles, labeled)
    changes, pauses, _ = _breaks(timed["label"], waits)
    return _blocks(particles["time"], times, np.union1d(changes, pauses) + 1)


def tell_classes(groups: pd.Series, labels: pd.Series) -> bool:
    """Whether a model could score by knowing only in which of these groups a particle lies."""
    known = groups.notna()
    (group, names), (y, classes) = pd.factorize(groups[known]), pd.factorize(labels[known])
    if len(classes) < 2:
        return False
    counts = np.zeros((2, len(names), len(classes)))  # learned from one half, and tried on the other
    np.add.at(counts, (np.random.default_rng(0).integers(2, size=len(y)), group, y), 1)
    taught, tried = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    recalls = np.take_along_axis(tried, taught.argmax(axis=1, keepdims=True), axis=1).sum()
    return bool(recalls - 1 > _TELLING * (len(classes) - 1))


def _in_order(
    particles: pd.DataFrame, labeled: NDArray[np.bool_]
) -> tuple[pd.DataFrame, NDArray[np.datetime64], NDArray[np.float64]]:
    """The labeled rows that have a time, by time; those times; and the waits between them."""
    timed = particles.loc[labeled & particles["time"].notna(), ["time", "label"]].sort_values("time", kind="stable")
    times = timed["time"].to_numpy()
    return timed, times, np.diff(times) / np.timedelta64(1, "us")


def _breaks(labels: pd.Series, waits: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp], bool]:
    """The waits at which the class changes for good; the pauses, longest first; and whether classes are interleaved."""
    stretch = (labels != labels.shift()).cumsum().to_numpy()
    steady = np.bincount(stretch)[stretch] >= _STRETCH
    changes = np.flatnonzero((np.diff(stretch) > 0) & steady[1:] & steady[:-1])
    pauses = np.flatnonzero(waits > _PAUSE * np.median(waits[waits > 0]))
    interleaved = steady.mean() < 0.5 or stretch[-1] > TIME_BLOCKS * labels.nunique()
    return changes, pauses[np.argsort(-waits[pauses], kind="stable")], interleaved


def _shortened(starts: NDArray[np.intp], n_rows: int) -> NDArray[np.intp]:
    """The starts of these blocks, each cut into equal parts so that there are enough for a verdict."""
    first = np.r_[0, starts]
    sizes = np.diff(first, append=n_rows)
    n_parts = -(-sizes * ENOUGH_BLOCKS // n_rows)
    return np.concatenate([at + np.arange(n) * size // n for at, size, n in zip(first, sizes, n_parts, strict=True)])


def _blocks(time: pd.Series, labeled_times: NDArray[np.datetime64], starts: NDArray[np.intp]) -> pd.Series:
    """Blocks that begin at these of the sorted times. A pool row belongs to the block during which it was measured."""
    first = np.unique(labeled_times[np.r_[0, starts]])
    last = labeled_times[np.r_[np.searchsorted(labeled_times, first[1:]), len(labeled_times)] - 1]
    block = np.searchsorted(first, time.to_numpy(), side="right")
    within = (block > 0) & (time.to_numpy() <= last[block - 1])
    return ("block " + pd.Series(block, time.index).astype(str)).where(within)
