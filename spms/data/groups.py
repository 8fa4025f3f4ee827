"""What ties particles together besides being identical: a shared day, run or lab, or a near-copy."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from sklearn.neighbors import NearestNeighbors

from spms.data.columns import column_groups, group_like, kind_of, repeats
from spms.data.dataset import Dataset
from spms.data.grouping import BY_FILE, is_inferred
from spms.data.split import join

CALENDAR_DAY = "calendar day"  # of the time column

_COSINES = (0.99, 0.999, 0.9999, 0.99999)
_LARGEST_SET = 0.01  # of the spectra: a larger set of "near-duplicates" is a chain through a dense class
_NEIGHBORS = 10


def group_columns(dataset: Dataset) -> dict[str, pd.Series]:
    """The columns that look like groups and of which most classes span several values, with each row's value."""
    found = group_like(dataset.particles, dataset.metadata, dataset.labeled)
    if dataset.grouped_by in dataset.metadata:
        found[str(dataset.grouped_by)] = column_groups(dataset.metadata[dataset.grouped_by], dataset.particles)
    in_order = [name for name in map(str, dataset.metadata) if name in found]
    return {name: found[name] for name in in_order if _spanned(dataset, found[name]) > 0.5}


def lumped_columns(dataset: Dataset) -> list[str]:
    """The columns under a group's name in which most classes have a single value, as with one run a class."""
    named = {str(name): column for name, column in dataset.metadata.items() if kind_of(str(name))}
    return [
        name for name, column in named.items() if _spanned(dataset, column_groups(column, dataset.particles)) <= 0.5
    ]


def with_calendar_days(dataset: Dataset) -> dict[str, pd.Series]:
    """`group_columns`, the dataset's own first, and the days of the time column if no column tells them."""
    found = group_columns(dataset)
    if dataset.grouped_by and (dataset.grouped_by == BY_FILE or is_inferred(dataset.grouped_by)):
        found[dataset.grouped_by] = dataset.particles["group"]
    found = dict(sorted(found.items(), key=lambda item: item[0] != dataset.grouped_by))
    days = dataset.particles["time"].dt.date.astype(str).where(dataset.particles["time"].notna())
    labeled = dataset.y >= 0
    told = any(
        np.array_equal(*(pd.factorize(each[labeled])[0] for each in (days, values))) for values in found.values()
    )
    return found if told or not _spanned(dataset, days) > 0.5 else found | {CALENDAR_DAY: days}


def near_duplicates(z: NDArray[np.float32]) -> tuple[NDArray[np.int64], float]:
    """Number the sets of distinct rows, of unit length, that are linked by a cosine above a cut. Returns the cut too.

    Spectra of few peaks all lie close together, so the cut is raised until no set is large.
    """
    cosine, neighbor = nearest(z, z, min(_NEIGHBORS, len(z)))
    for cut in _COSINES:
        row, rank = np.nonzero(cosine >= cut)
        sets = join(len(z), np.c_[row, neighbor[row, rank]])
        if np.bincount(sets).max() <= max(2 * _NEIGHBORS, _LARGEST_SET * len(z)):
            break
    return sets, cut


def nearest(z: NDArray[np.float32], among: NDArray[np.float32], n: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The cosines and positions, (len(z), n), of each row's nearest rows. All rows have unit length."""
    distance, position = NearestNeighbors(n_neighbors=n, algorithm="brute").fit(among).kneighbors(z)
    return 1 - distance**2 / 2, position


def _spanned(dataset: Dataset, values: pd.Series) -> float:
    """The share of classes that span several values; NaN unless most labeled rows have a value that repeats."""
    labeled = dataset.labeled
    values = values[labeled]
    if not repeats(values):
        return np.nan
    return float((values.groupby(dataset.particles["label"][labeled]).nunique() > 1).mean())
