"""Does the pool help when the air differs? A day, run or lab is held out, and half of it serves as the pool."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from spms.data.groups import lumped_columns, with_calendar_days
from spms.data.split import assign_folds
from spms.errors import UserError
from spms.models.base import POOL, Development, Split
from spms.models.transforms import transform
from spms.protocol.studies import SCORES_ARE_ON
from spms.protocol.studies.bench import Arm, Bench, Tables, resample, results, with_and_without_pool
from spms.stats.intervals import MIN_GROUPS, mean_of_groups

MAX_TARGETS = 5  # the largest
N_SEEDS = 5
ALL_TARGETS = "Mean of the targets"
MIN_SCORED = 20  # spectra of a target, and of the pool and of the labeled set for their distance
_DISTANCE_ROWS = 4000  # of each kind


def run(bench: Bench) -> Tables:
    tables = _pool_distance(bench) if min(bench.n_pool, len(bench.labeled)) >= MIN_SCORED else {}
    columns = _columns(bench)
    for name, values in columns.items():
        if targets := _targets(bench, name, bench.of_rows(values.fillna(""))):
            bench.notes.append(
                f"The targets are the largest {len(targets)} of the {values.nunique():,} values of {name}. "
                f"{SCORES_ARE_ON} a target that gave no label to training, and whose other particles are the pool."
            )
            return tables | {"study_results": _compare(bench, targets)}
    if columns:
        reason = f"No {' or '.join(columns)} has {MIN_SCORED} spectra to score, in two classes that occur elsewhere."
    elif lumped := lumped_columns(bench.dataset):
        reason = f"Most classes have one {lumped[0]} only, so there is no target to hold out."
    else:
        reason = "No column looks like a day, run or lab, so there is no target to hold out."
    if not tables:
        raise UserError(f"{reason} Nor is there a pool of {MIN_SCORED} unlabeled spectra to compare.")
    bench.notes.append(reason)
    return tables


def _columns(bench: Bench) -> dict[str, pd.Series]:
    """Those to try. First comes the coarsest that has enough values, since its targets are the largest."""
    found = with_calendar_days(bench.dataset)
    if bench.column is None:
        return dict(sorted(found.items(), key=lambda item: ((n := item[1].nunique()) < MAX_TARGETS, n)))
    if asked := {name: values for name, values in found.items() if name.casefold() == bench.column.strip().casefold()}:
        return asked
    raise UserError(
        f"Values of {bench.column!r} cannot be held out. The columns that can: {', '.join(found) or 'none'}."
    )


def _targets(bench: Bench, name: str, values: NDArray[Any]) -> dict[str, Split]:
    identical = bench.of_rows(bench.dataset.likely_copies)
    bundles = identical if name == bench.dataset.grouped_by else bench.data.bundle
    sizes = pd.Series(values[bench.labeled]).value_counts().drop("", errors="ignore")
    found: dict[str, Split] = {}
    for value in sizes.index[sizes >= MIN_SCORED]:
        holdout = _holdout(bench.data, values == value, identical, bundles)
        if len(holdout.scored) >= MIN_SCORED and len(np.unique(bench.data.y[holdout.scored])) > 1:
            found[value] = holdout
        if len(found) == MAX_TARGETS:
            break
    return {f"{name} {value}": found[value] for value in sorted(found, key=lambda text: text.zfill(12))}


def _compare(bench: Bench, targets: dict[str, Split]) -> pd.DataFrame:
    data, config, scores = bench.data, bench.selected(), {}
    with_pool = [Arm(setting, bench.method, config, [holdout] * N_SEEDS) for setting, holdout in targets.items()]
    for arm, probas in bench.train([arm for each in with_pool for arm in with_and_without_pool(each)]).items():
        rows = arm.holdouts[0].scored
        groups = data.bundle[rows]
        if (groups == groups[0]).all():  # the target is that group, and its interval is for more of its particles
            groups = bench.of_rows(bench.dataset.likely_copies)[rows]
        scores[arm] = resample(data.y[rows], np.argmax(probas, axis=2), groups)
    pairs = [(scores[arm], scores[arm.baseline]) for arm in scores if arm.baseline in scores and arm.baseline]
    if len(pairs) > 1:
        bench.notes.append("A target's interval holds for that target alone, and that of their mean for new targets.")
        means = map(mean_of_groups, zip(*pairs, strict=True))
        scores = dict(zip(with_and_without_pool(Arm(ALL_TARGETS, bench.method, {}, [])), means, strict=True)) | scores
    return results(scores)


def _holdout(data: Development, target: NDArray[np.bool_], identical: NDArray[Any], bundles: NDArray[Any]) -> Split:
    """Half of the target is scored. The rest is the pool: it shares their group on purpose, but no spectrum."""
    labeled = data.y != POOL
    rows = np.flatnonzero(target & labeled)
    scored = rows[assign_folds(data.y[rows], identical[rows], 2, seed=0) == 0]
    train = np.flatnonzero(labeled & ~target & ~np.isin(bundles, bundles[scored]))
    pool = np.flatnonzero(target & ~np.isin(identical, identical[scored]))
    return Split(train, scored=scored, pool=pool).known(data.y)


def _pool_distance(bench: Bench) -> Tables:
    """How well trees tell pool from labeled spectra, out of fold, and each peak's mean share of the signal in both."""
    data, rng = bench.data, np.random.default_rng(0)
    pooled = data.y == POOL
    rows = np.concatenate([rng.permutation(np.flatnonzero(kind))[:_DISTANCE_ROWS] for kind in (~pooled, pooled)])
    # Groups are held out only where both kinds have enough: the pool may be one run, or name none.
    n_groups = pd.Series(bench.of_rows(bench.dataset.particles["group"])[rows]).groupby(pooled[rows]).nunique().min()
    bundles = data.bundle if n_groups >= MIN_GROUPS else bench.of_rows(bench.dataset.likely_copies)
    folds = PredefinedSplit(assign_folds(pooled[rows].astype(np.int64), bundles[rows], 3, seed=0))
    trees = HistGradientBoostingClassifier(max_iter=40, max_bins=32, early_stopping=False, random_state=0)
    odds = cross_val_predict(trees, transform(data.x[rows], "sqrt"), pooled[rows], cv=folds, method="decision_function")
    shares = data.x / data.x.sum(axis=1, keepdims=True)
    peaks = {"labeled_share": shares[~pooled].mean(0, np.float64), "pool_share": shares[pooled].mean(0, np.float64)}
    auc = roc_auc_score(pooled[rows], odds)
    return {"study_pool": pd.DataFrame({"peak": bench.dataset.peaks.names, **peaks, "auc": auc})}
