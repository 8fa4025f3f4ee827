"""Stratified splits that keep every bundle (identical spectra, and rows of one group) whole."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spms.errors import UserError
from spms.stats import N_FOLDS

Rows = NDArray[np.int64]

TIME_BLOCKS = 14  # two for each of the seven test folds that a dataset can give
ENOUGH_BLOCKS = 42  # of all classes: six for each test fold, since a verdict needs five groups
MIN_SPECTRA, MIN_BUNDLES = 7, 3  # of a class: one bundle to test on, one to validate on and one to train on
TEST_SHARE = 1 / 7
MIN_TEST_SPECTRA = 10
MAX_SKEW = 0.2  # the share of a fold that would have to change class to match the labeled set


def link(*keys: NDArray[Any]) -> Rows:
    """Number the sets of rows that are joined by an equal value of any key, in order of first appearance.

    A missing value joins nothing.
    """
    rows = pd.Series(np.arange(len(keys[0])))
    firsts = [rows.groupby(key, sort=False).transform("min").fillna(rows).to_numpy(np.int64) for key in keys]
    return join(len(rows), np.vstack([np.c_[rows, first] for first in firsts]))


def join(n_rows: int, pairs: Rows) -> Rows:
    """Number the sets of rows that these (n_pairs, 2) pairs connect, in order of first appearance."""
    _, component = connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), (n_rows, n_rows)), False)
    return pd.factorize(component)[0].astype(np.int64)


def bundles(groups: pd.Series, sure: Rows, likely: pd.Series) -> Rows:
    """Number the sets of rows that share a group or are copies of one particle.

    Among many spectra of few peaks some are alike by chance, and would chain all groups into one. Where likely copies
    do so, they only attach rows that have no group.
    """
    group = groups.to_numpy()
    joined = link(likely.to_numpy(), group)
    if groups.isna().all():
        return joined
    first_grouped = ~likely.where(groups.notna()).duplicated()
    apart = link(sure, group, likely.where(groups.isna() | first_grouped).to_numpy())
    chained = np.bincount(joined).max() > max(2 * int(np.bincount(apart).max()), len(joined) / 50)
    return apart if chained or len(np.unique(joined[groups.notna()])) < TIME_BLOCKS else joined


def time_blocks(particles: pd.DataFrame) -> pd.Series:
    """Cut each class into contiguous blocks, in order of time, or of rows where there is no time."""
    by_class = particles.sort_values("time", kind="stable").groupby("label")["label"]
    n_classes = particles["label"][particles["label"] != ""].nunique()
    block = by_class.cumcount() * max(TIME_BLOCKS, ENOUGH_BLOCKS // max(n_classes, 2)) // by_class.transform("size")
    names = particles["label"] + " block " + (block + 1).astype(str)
    return names.reindex(particles.index).where(particles["label"] != "")


def assign_folds(y: Rows, bundle: Rows, n_folds: int, *, seed: int) -> Rows:
    """Deal bundles to folds, largest first, each to the fold that most lacks its classes.

    The result depends on the order of rows, their classes and their bundles, and never on a peak.
    scikit-learn's StratifiedGroupKFold takes about 80 times as long on 5,000 bundles.
    """
    bundle = pd.factorize(bundle)[0]
    counts = coo_array((np.ones(len(y)), (bundle, y))).tocsr()  # (n_bundles, n_classes)
    totals, sizes = np.bincount(y), np.bincount(bundle)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    # Lists, since NumPy takes longer to start on five numbers than Python to finish.
    bounds, classes, added = (
        counts.indptr.tolist(),
        counts.indices.tolist(),
        (counts.data / totals[counts.indices]).tolist(),
    )
    share = [[0.0] * n_folds for _ in totals]  # of each class, in each fold
    filled, tie = [0] * n_folds, [0.0] * n_folds  # ties go to the smallest fold
    fold = [0] * len(sizes)
    order = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    for index, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        start, end = bounds[index], bounds[index + 1]
        if end - start == 1:  # rounded as the mean below is, since rounding can break a tie
            crowding = [added[start] * part / added[start] for part in share[classes[start]]]
        else:
            weights = np.array(added[start:end])
            crowding = (weights @ np.array([share[k] for k in classes[start:end]]) / weights.sum()).tolist()
        costs = list(map(operator.add, crowding, tie, strict=True))
        best = fold[index] = costs.index(min(costs))
        for entry in range(start, end):
            share[classes[entry]][best] += added[entry]
        filled[best] += size
        tie[best] = 1e-9 * filled[best] / len(y)
    return np.array(fold, dtype=np.int64)[bundle]


def draw_fold(y: Rows, bundle: Rows, eligible: NDArray[np.bool_], share: float, *, seed: int) -> NDArray[np.bool_]:
    """Choose about `share` of all rows from the eligible bundles, with every class that they hold."""
    rows = np.flatnonzero(eligible)
    n_folds = max(1, round(len(rows) / (share * len(y))))
    fold = assign_folds(y[rows], bundle[rows], n_folds, seed=seed)
    wanted = np.bincount(y) * share
    counts = np.stack([np.bincount(y[rows[fold == k]], minlength=len(wanted)) for k in range(n_folds)])
    misfit = (np.abs(counts - wanted) / wanted).sum(axis=1)
    chosen = np.zeros(len(y), dtype=bool)
    chosen[rows[fold == misfit.argmin()]] = True

    # A class of fewer bundles than folds may have been dealt none: add its smallest.
    sizes = np.bincount(bundle)
    for label in np.unique(y[rows]):
        if not chosen[y == label].any():
            candidates = bundle[eligible & (y == label)]
            chosen |= bundle == candidates[sizes[candidates].argmin()]
    return chosen


def draw_test(
    y: Rows, bundle: Rows, eligible: NDArray[np.bool_], classes: Sequence[str], number: int
) -> NDArray[np.bool_]:
    """Which rows round `number` would test on. Raises UserError where it is refused."""
    refused = f"Round {number} is refused"
    if len(classes) < 2:
        raise UserError(
            f"{refused}: it needs two classes of at least {MIN_SPECTRA} labeled spectra in {MIN_BUNDLES} "
            f"separate groups, and the dataset has {len(classes)}."
        )
    needed = max(MIN_TEST_SPECTRA, round(0.5 * TEST_SHARE * len(y)))
    left = f"{eligible.sum():,} of {len(y):,} labeled spectra are unread in this workspace"
    if eligible.sum() < needed:
        raise UserError(f"{refused}: only {left}, and a test fold needs at least {needed:,}.")
    if spent := [name for k, name in enumerate(classes) if not eligible[y == k].any()]:
        raise UserError(f"{refused}: {left}, but none of {', '.join(spent)}.")

    test = draw_fold(y, bundle, eligible, TEST_SHARE, seed=number)
    if test.sum() < needed:
        raise UserError(f"{refused}: its test fold would be too small, {test.sum():,} spectra of {needed:,}.")
    skew = np.abs(np.bincount(y[test]) / test.sum() - np.bincount(y) / len(y)).sum() / 2
    if skew > MAX_SKEW:
        raise UserError(
            f"{refused}: with groups kept whole, the class shares of its test fold would differ from the "
            f"labeled set's by {skew:.0%}, over the limit of {MAX_SKEW:.0%}. {left}."
        )
    _check_development(y[~test], bundle[~test], classes, refused)
    return test


def draw_outer(
    y: Rows, bundle: Rows, eligible: NDArray[np.bool_], first: NDArray[np.bool_], classes: Sequence[str], number: int
) -> list[NDArray[np.bool_]]:
    """Test folds of about a seventh each that hold every eligible row once, starting with the round's own."""
    rest = np.flatnonzero(eligible & ~first)
    fold = np.full(len(y), -1)
    if len(rest):
        n_more = max(1, round(eligible.sum() / (TEST_SHARE * len(y))) - 1)
        fold[rest] = assign_folds(y[rest], bundle[rest], n_more, seed=number)
    others = [fold == k for k in np.unique(fold[rest])]
    for test in others:
        _check_development(y[~test], bundle[~test], classes, "Scoring every label is refused")
    return [first, *others]


def _check_development(y: Rows, bundle: Rows, classes: Sequence[str], refused: str) -> None:
    n_bundles = pd.Series(bundle).groupby(y).nunique().reindex(range(len(classes)), fill_value=0)
    if len(np.unique(bundle)) < N_FOLDS or n_bundles.min() < MIN_BUNDLES - 1:
        raise UserError(
            f"{refused}: beside the test fold, {N_FOLDS} inner folds need {N_FOLDS} separate groups, with each "
            f"class in {MIN_BUNDLES - 1}. There would be {len(np.unique(bundle))}, with "
            f"{classes[n_bundles.argmin()]} in {n_bundles.min()}. Import the data with finer groups."
        )
