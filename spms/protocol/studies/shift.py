"""Does the pool help when the air differs? A day, run or lab is held out, and half of it serves as the pool."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from spms.data.groups import with_calendar_days
from spms.data.split import assign_folds
from spms.errors import UserError
from spms.models.base import POOL, Development
from spms.models.holdouts import Holdout
from spms.models.transforms import transform
from spms.protocol.studies.bench import Arm, Bench, Tables, results, twin
from spms.stats.intervals import MIN_GROUPS, Resampled

MAX_TARGETS = 5  # the largest
N_SEEDS = 5
ALL_TARGETS = "Mean of the targets"
MIN_SCORED = 20  # spectra of a target, and of the pool and of the labeled set for their distance
_DISTANCE_ROWS = 4000  # of each kind


def run(bench: Bench) -> Tables:
    tables = _pool_distance(bench) if min(bench.round.n_pool, len(bench.labeled)) >= MIN_SCORED else {}
    columns = with_calendar_days(bench.dataset)
    if name := _column(bench.column, columns):
        tables |= _targets(bench, name, bench.of_rows(columns[name].fillna("")))
    else:
        bench.notes.append("No column looks like a day, run or lab, so there is no target to hold out.")
    if not tables:
        raise UserError(f"{bench.notes[-1]} Nor is there a pool of {MIN_SCORED} unlabeled spectra to compare.")
    return tables


def _column(asked: str | None, columns: dict[str, pd.Series]) -> str | None:
    """By default the coarsest one that has enough values, since its targets are the largest."""
    if asked is None:
        return min(columns, key=lambda name: ((n := columns[name].nunique()) < MAX_TARGETS, n), default=None)
    if found := [name for name in columns if name.casefold() == asked.strip().casefold()]:
        return found[0]
    raise UserError(f"Values of {asked!r} cannot be held out. The columns that can: {', '.join(columns) or 'none'}.")


def _targets(bench: Bench, name: str, values: NDArray[Any]) -> Tables:
    identical = bench.of_rows(bench.dataset.particles["duplicate"])
    units = identical if name == bench.dataset.grouped_by else bench.data.unit
    config, arms = bench.mean_teacher(), list[Arm]()
    sizes = pd.Series(values[bench.labeled]).value_counts().drop("", errors="ignore")
    for value in sizes.index[:MAX_TARGETS].sort_values(key=lambda texts: texts.str.zfill(12)):
        holdout = _holdout(bench.data, values == value, identical, units)
        if len(holdout.scored) >= MIN_SCORED and len(np.unique(bench.data.y[holdout.scored])) > 1:
            baseline = Arm(f"{name} {value}", "twin", twin(config), [holdout] * N_SEEDS)
            arms += [replace(baseline, model="mean_teacher", config=config, baseline=baseline), baseline]
    if not arms:
        bench.notes.append(f"No {name} has {MIN_SCORED} spectra to score, in two classes that occur elsewhere.")
        return {}
    bench.notes.append(f"The targets are {len(arms) // 2} of the {len(sizes):,} values of {name}, the largest first.")
    scores = bench.score(arms, units)
    pairs = [(arm, arm.baseline) for arm in scores if arm.baseline in scores and arm.baseline]
    if len(pairs) > 1:
        teachers, twins = zip(*pairs, strict=True)
        baseline = Arm(ALL_TARGETS, "twin", {}, [])
        overall = {replace(baseline, model="mean_teacher", baseline=baseline): teachers, baseline: twins}
        scores = {arm: _mean([scores[part] for part in parts]) for arm, parts in overall.items()} | scores
    return {"study_results": results(scores)}


def _mean(targets: list[Resampled]) -> Resampled:
    """Seed by seed. Its interval holds for these targets, and not for others."""
    return Resampled(
        np.mean([target.by_seed for target in targets], axis=0),
        np.mean([target.resamples for target in targets], axis=0),
        sum(target.n_groups for target in targets),
        sum(target.n_particles for target in targets),
    )


def _holdout(data: Development, target: NDArray[np.bool_], identical: NDArray[Any], units: NDArray[Any]) -> Holdout:
    """Half of the target is scored. The rest is the pool: it shares their group on purpose, but no spectrum."""
    labeled = data.y != POOL
    rows = np.flatnonzero(target & labeled)
    scored = rows[assign_folds(data.y[rows], identical[rows], 2, seed=0) == 0]
    train = np.flatnonzero(labeled & ~target & ~np.isin(units, units[scored]))
    pool = np.flatnonzero(target & ~np.isin(identical, identical[scored]))
    return Holdout(train, scored[np.isin(data.y[scored], data.y[train])], pool)


def _pool_distance(bench: Bench) -> Tables:
    """How well trees tell pool from labeled spectra, out of fold, and each peak's mean share of the signal in both."""
    data, rng = bench.data, np.random.default_rng(0)
    pooled = data.y == POOL
    rows = np.concatenate([rng.permutation(np.flatnonzero(kind))[:_DISTANCE_ROWS] for kind in (~pooled, pooled)])
    units = data.unit[rows]
    if pd.Series(units).groupby(pooled[rows]).nunique().min() < MIN_GROUPS:  # as where the pool is one run
        units = bench.of_rows(bench.dataset.particles["duplicate"])[rows]
    fold = assign_folds(pooled[rows].astype(np.int64), units, 3, seed=0)
    folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    trees = HistGradientBoostingClassifier(max_iter=40, max_bins=32, early_stopping=False, random_state=0)
    odds = cross_val_predict(trees, transform(data.x[rows], "sqrt"), pooled[rows], cv=folds, method="decision_function")
    shares = data.x / data.x.sum(axis=1, keepdims=True)
    peaks = {"labeled_share": shares[~pooled].mean(0, np.float64), "pool_share": shares[pooled].mean(0, np.float64)}
    return {
        "study_pool": pd.DataFrame({"peak": bench.dataset.peaks, **peaks, "auc": roc_auc_score(pooled[rows], odds)})
    }
