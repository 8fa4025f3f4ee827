"""Gradient-boosted trees, by XGBoost."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import softmax

from spms.errors import UserError
from spms.methods.space import Choice, Config, Range
from spms.models.base import Budget, Development, Fitted, Member, State
from spms.models.classic import Classic, tuned
from spms.models.rows import class_weights, in_batches
from spms.models.transforms import TRANSFORMS, transform
from spms.models.trees import DAMAGED, Router, check_nodes, pack
from spms.models.xgboost_runtime import device, device_of, xgboost
from spms.stats.metrics import can_choose, confusion, present_macro_f1

MAX_ROUND_ROWS = 16_000
_N_BINS = 32
_PATIENCE = 3  # checkpoints
# Our name and type for each of XGBoost's per-node arrays. At a leaf, the threshold holds the leaf's value.
_NODE_ARRAYS = {
    "left_children": ("left", np.int32),
    "right_children": ("right", np.int32),
    "split_indices": ("peak", np.int32),
    "split_conditions": ("threshold", np.float32),
    "default_left": ("zero_goes_left", np.uint8),
}


@dataclass(frozen=True)
class BoostingSettings:
    """All but the first and the last are XGBoost's own."""

    transform: str = tuned("raw", Choice(TRANSFORMS))
    learning_rate: float = tuned(None, Range(0.05, 0.6, log=True))  # its default follows from the rounds
    max_depth: int = tuned(6, Range(3, 8, integer=True))
    min_child_weight: float = tuned(0.5, Range(0.05, 10.0, log=True))
    subsample: float = tuned(0.8, Range(0.5, 1.0))
    colsample_bytree: float = tuned(0.3, Range(0.1, 0.8, log=True))
    reg_lambda: float = tuned(1.0, Range(0.1, 20.0, log=True))
    balance: float = tuned(0.75, Range(0.0, 1.0))


class Boosting(Classic[BoostingSettings]):
    settings = BoostingSettings
    checkpointed = True

    def default(self, budget: Budget) -> Config:
        rate = round(min(0.5, max(0.05, 2.7 / budget.boosting_rounds**0.5)), 2)
        return super().default(budget) | {"learning_rate": rate}

    def hardware(self) -> dict[str, str]:
        return {"xgboost device": device()}

    def proba(self, state: State, z: NDArray[np.float32]) -> NDArray[np.float32]:
        router, n_classes = _router(state, z.shape[1]), len(state["class_sizes"])

        def summed(batch: NDArray[np.float32]) -> NDArray[np.float32]:
            leaves = router.leaves(np.hstack([np.where(batch == 0, absent, batch) for absent in (-np.inf, np.inf)]))
            return state["threshold"].take(leaves).reshape(-1, n_classes, len(batch)).sum(axis=0).T  # over rounds

        return softmax(in_batches(summed, z, n_classes, 256), axis=1)

    def train_one(
        self,
        data: Development,
        settings: BoostingSettings,
        member: Member,
        budget: Budget,
        prune_below: Sequence[float],
    ) -> Fitted:
        split = member.split
        y, truth = data.y[split.train], data.y[split.checkpoint]
        weights = class_weights(y, settings.balance)

        def matrix(rows: NDArray[np.intp], **extra: Any) -> xgboost.DMatrix:
            # Sparse, so that absent peaks cost nothing: each split learns which way they go.
            z = csr_matrix(transform(data.x[rows], settings.transform))
            return xgboost.DMatrix(z, label=data.y[rows], nthread=1, **extra)

        # XGBoost's own row sampling saves no time, so rounds take turns over stratified shards instead.
        # Not on a GPU, which has no need of it, and whose updater keeps the bins of the first matrix that it meets.
        n_shards = -(-len(y) // MAX_ROUND_ROWS) if device() == "cpu" else 1
        order = np.lexsort((np.random.default_rng(member.seed).random(len(y)), y))
        parts = [np.sort(order[shard::n_shards]) for shard in range(n_shards)]
        shards = [matrix(split.train[part], weight=weights[part]) for part in parts]
        validation = [matrix(split.checkpoint)] if len(truth) else []
        own = {name: value for name, value in asdict(settings).items() if name not in ("transform", "balance")}
        params = own | {
            "objective": "multi:softprob",
            "num_class": data.n_classes,
            "base_score": 0.0,
            "max_bin": _N_BINS,
            "device": device(),
            "nthread": 1,
            "seed": member.seed,
            "seed_per_iteration": True,
        }
        booster = xgboost.Booster(params, [*shards, *validation])

        n_rounds, stride = budget.boosting_rounds, budget.rounds_per_checkpoint
        scores: list[float] = []
        losses: list[float] = []
        best, pruned = 0, False
        for epoch, start in enumerate(range(0, n_rounds, stride)):
            for step in range(start, min(start + stride, n_rounds)):
                booster.update(shards[step % n_shards], step)
            best = epoch
            if not validation:
                continue
            proba = booster.predict(*validation)
            scores.append(float(present_macro_f1(confusion(truth, proba.argmax(axis=1), data.n_classes))))
            if not can_choose(truth, data.n_classes):
                continue
            losses.append(float(-np.log(proba[np.arange(len(truth)), truth] + 1e-12).mean()))
            # Among equal scores, as on easy data, the first round's probabilities would be far too timid.
            best = int(np.lexsort((np.array(losses), -np.array(scores)))[0])
            # The first half of the rounds would rank trials by their learning rate, and the last saves nothing.
            prunable = n_rounds / 2 <= start + stride < n_rounds and epoch < len(prune_below)
            pruned = prunable and scores[best] < prune_below[epoch]
            if pruned or epoch - max(best, int(np.argmin(losses))) >= _PATIENCE:
                break

        if device_of(booster) != device():
            raise RuntimeError(f"XGBoost left {device()} for {device_of(booster)}")
        state = _save(booster[: min((best + 1) * stride, n_rounds)])
        state["class_sizes"] = np.bincount(y, minlength=data.n_classes)
        note = f"Rounds take turns over parts of at most {MAX_ROUND_ROWS:,} spectra." if n_shards > 1 else ""
        return Fitted(state, {"val_macro_f1": scores}, best, bool(pruned), note)


def _save(booster: xgboost.Booster) -> State:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    return pack(
        [{ours: np.array(tree[theirs], kind) for theirs, (ours, kind) in _NODE_ARRAYS.items()} for tree in trees]
    )


def _router(state: State, n_peaks: int) -> Router:
    """Each split sends absent peaks its own way, so it reads one of two copies of a spectrum, which lie side by side.

    An absent peak is minus infinity in the first and infinity in the second.
    """
    check_nodes(state, "peak", "threshold", "zero_goes_left")
    n_classes, peak = len(state["class_sizes"]), state["peak"].astype(np.intp)
    whole_rounds = n_classes > 1 and len(state["n_nodes"]) % n_classes == 0
    if not (whole_rounds and np.isfinite(state["threshold"]).all() and ((peak >= 0) & (peak < n_peaks)).all()):
        raise UserError(DAMAGED)
    at_most = np.nextafter(state["threshold"], -np.inf)  # XGBoost goes left only below its threshold
    return Router(state | {"peak": peak + n_peaks * (state["zero_goes_left"] == 0), "threshold": at_most}, 2 * n_peaks)
