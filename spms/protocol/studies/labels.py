"""When would the pool start to help? The method with and without it, as labels are hidden."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.models import NO_POOL, family
from spms.models.base import N_FOLDS, Development, Split
from spms.models.networks import SemiSupervised
from spms.protocol.plan import EMPTY_POOL
from spms.protocol.studies.bench import Arm, Bench, Tables, results, with_and_without_pool

BUDGETS = (5, 10, 20, 50, 200)  # labels a class
ALL = "All labels"


def run(bench: Bench) -> Tables:
    data, config = bench.data, SemiSupervised(bench.method).scarce(bench.budget)
    # Trees must be able to split five spectra from the rest.
    trees = family("xgboost").default(bench.budget) | {"transform": "sqrt", "min_child_weight": 0.05}
    largest = max(int(np.bincount(data.y[data.split(fold).train]).max()) for fold in range(N_FOLDS))
    arms = []
    for n in [*(n for n in BUDGETS if n < largest), largest]:
        holdouts = [keeping(n, data, fold) for fold in range(N_FOLDS)]
        columns = {"labels_per_class": n, "labels": round(np.mean([len(holdout.train) for holdout in holdouts]))}
        arm = Arm(ALL if n == largest else f"{n} a class", bench.method, config, holdouts, columns=columns)
        arms += with_and_without_pool(replace(arm, note="" if len(holdouts[0].pool) else EMPTY_POOL))
        arms.append(replace(arm, model="xgboost", config=trees))
    table = results(bench.score(arms))
    return {"study_results": table.join(worth(table))}


def worth(table: pd.DataFrame) -> pd.DataFrame:
    """Where the pool helps: how many more labels it takes to gain as much without it, and at the interval's ends.

    Scores without the pool are interpolated over the logarithm of the labels. Infinite where all do not suffice.
    """
    curve, helped = table[table["model"] == NO_POOL], table[table["verdict"] == "helps"]
    helped = helped[helped["setting"] != ALL]  # there is no score beyond it
    found = pd.DataFrame(index=helped.index)
    for name, gain in {"worth": "difference", "worth_low": "low", "worth_high": "high"}.items() if len(helped) else ():
        goal = helped["macro_f1"] - helped["difference"] + helped[gain]
        needed = np.exp(np.interp(goal, curve["macro_f1"].cummax(), np.log(curve["labels"]), right=np.inf))
        found[name] = (needed - helped["labels"]).clip(lower=0).round()
    return found


def keeping(n: int, data: Development, fold: int) -> Split:
    """Up to n labels of each class; the other spectra join the pool. A larger n keeps those of a smaller one."""
    split = data.split(fold)
    rows: NDArray[np.intp] = np.random.default_rng(fold).permutation(split.train)
    kept = pd.Series(rows).groupby(data.y[rows]).cumcount().to_numpy() < n
    return Split(np.sort(rows[kept]), scored=split.scored, pool=np.union1d(split.pool, rows[~kept])).known(data.y)
