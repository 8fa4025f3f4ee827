"""What ties particles together besides being identical: a shared day, run or lab, or a near-copy."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spms.data.dataset import MIN_UNITS, Dataset, group_values
from spms.data.reading.names import is_metadata, words

CALENDAR_DAY = "calendar day"  # of the time column

_GROUP_WORDS = re.compile(
    r"\b(day|date|run|group|lab|laboratory|batch|sample|site|station|file|filename|session|experiment|flight"
    r"|campaign|instrument|operator|replicate|compound)\b"
)
_NUMBER_OR_CLOCK = r"[-+]?[\d.,]+(?:e[-+]?\d+)?|.*\d:\d\d.*"
_COSINES = (0.99, 0.999, 0.9999, 0.99999)
_LARGEST_SET = 0.01  # of the spectra: a larger set of "near-duplicates" is a chain through a dense class
_NEIGHBORS = 10


def group_columns(dataset: Dataset, *, fewest: int = 2) -> dict[str, pd.Series]:
    """The columns that look like groups and can be held out, with each row's value.

    Their values repeat, and most classes span at least `fewest` of them. Numbers count only under a group's name.
    """
    labeled = dataset.kept & ~dataset.pool
    found = {}
    for name, column in dataset.metadata.items():
        named = str(name) == dataset.grouped_by or _GROUP_WORDS.search(words(str(name)))
        if named or not is_metadata(str(name)):
            values = group_values(column)
            measured = values.dropna().head(1000).str.fullmatch(_NUMBER_OR_CLOCK).mean() > 0.5
            if (named or not measured) and _can_hold_out(values[labeled], dataset.particles["label"][labeled], fewest):
                found[str(name)] = column.astype(str).str.strip().groupby(values).transform("first")
    return found


def with_calendar_days(dataset: Dataset) -> dict[str, pd.Series]:
    """`group_columns` and the days of the time column. Of those that part the rows alike, the first is kept."""
    labeled = dataset.kept & ~dataset.pool
    found = group_columns(dataset)
    days = dataset.particles["time"].dt.date.astype(str).where(dataset.particles["time"].notna())
    if _can_hold_out(days[labeled], dataset.particles["label"][labeled], 2):
        found.setdefault(CALENDAR_DAY, days)
    first = {pd.factorize(values[labeled])[0].tobytes(): name for name, values in reversed(found.items())}
    return {name: values for name, values in found.items() if name in first.values()}


def group_offers(dataset: Dataset) -> dict[str, str]:
    """For a dataset without groups: each column that it could be grouped by, with a sentence that says so."""
    if dataset.grouped_by:
        return {}
    return {
        name: f"The column {name!r} looks like a group ({values.nunique():,} values). Particles of one group "
        "resemble each other, so scores are too high unless splits keep it whole."
        for name, values in group_columns(dataset, fewest=MIN_UNITS).items()
    }


def near_duplicates(z: NDArray[np.float32]) -> tuple[NDArray[np.int64], float]:
    """Number the sets of rows, of unit length, that are linked by a cosine above a cut. Returns the cut too.

    Spectra of few peaks all lie close together, so the cut is raised until no set is large.
    """
    cosine, neighbor = nearest(z, z, min(_NEIGHBORS, len(z)))
    for cut in _COSINES:
        row, rank = np.nonzero(cosine >= cut)
        links = coo_array((np.ones(len(row)), (row, neighbor[row, rank])), (len(z), len(z)))
        sets = connected_components(links, directed=False)[1].astype(np.int64)
        if np.bincount(sets).max() <= max(2 * _NEIGHBORS, _LARGEST_SET * len(z)):
            break
    return sets, cut


def nearest(z: NDArray[np.float32], among: NDArray[np.float32], n: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The cosines and positions, (len(z), n), of each row's nearest rows. All rows have unit length."""
    from sklearn.neighbors import NearestNeighbors  # slow to load, and the Data page needs none of it

    distance, position = NearestNeighbors(n_neighbors=n, algorithm="brute").fit(among).kneighbors(z)
    return 1 - distance**2 / 2, position


def _can_hold_out(values: pd.Series, labels: pd.Series, fewest: int) -> bool:
    repeats = values.nunique() <= values.count() / 2 and values.count() >= len(values) / 2
    return bool(repeats and (values.groupby(labels).nunique() >= fewest).mean() > 0.5)
