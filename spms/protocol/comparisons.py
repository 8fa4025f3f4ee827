"""A plan's comparisons: each difference with its interval and verdict."""

import pandas as pd

from spms.protocol.plan import EMPTY_POOL, Plan
from spms.protocol.rounds import Round, fold_rows
from spms.stats.design import MIN_GROUPS
from spms.stats.forecast import way_on
from spms.stats.intervals import Resampled, bootstrap, paired_interval, verdict
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.rounds import predicted_classes

_USE_THE_POOL = ("self_training_svm", "autoencoder")


def judged(plan: Plan, resampled: dict[str, Resampled], n_pool: int) -> pd.DataFrame:
    rows = []
    for position, (model, baseline) in enumerate(plan.comparisons):
        if not {model, baseline} <= set(resampled):
            continue
        pair = resampled[model], resampled[baseline]
        difference = paired_interval(*pair)
        outcome, note = verdict(difference, plan.margin)
        if outcome == "inconclusive":
            note = f"{note * (difference.n_groups < MIN_GROUPS)} {way_on(*pair, difference, plan.margin)}".strip()
        if not n_pool and model in (plan.tuning.method, *_USE_THE_POOL):
            note = f"{note} {EMPTY_POOL}".strip()
        rows.append((position, model, baseline, difference.value, difference.low, difference.high, outcome, note))
    columns = ["position", "model", "baseline", "difference", "low", "high", "verdict", "note"]
    return pd.DataFrame(rows, columns=columns)


def judged_again(workspace: Workspace, current: Round) -> pd.DataFrame:
    """A read round's comparisons as they would be made now, from its stored predictions."""
    assert current.plan is not None
    dataset, rows = load_dataset(workspace, current.dataset), fold_rows(workspace, current)
    predicted = {
        str(model): pd.Index(dataset.classes).get_indexer(calls["predicted"]).reshape(-1, len(rows))
        for model, calls in predicted_classes(workspace, current.id).groupby("model")
    }
    resampled = bootstrap(dataset.y[rows], list(predicted.values()), dataset.bundles[rows])
    return judged(current.plan, dict(zip(predicted, resampled, strict=True)), current.n_pool)
