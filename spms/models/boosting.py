"""Gradient-boosted trees, by XGBoost."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from spms.errors import UserError
from spms.methods.space import Choice, Config, Range, Space
from spms.models.base import Budget, Development, Family, Fitted, Member, State
from spms.models.rows import class_weights, in_batches
from spms.models.transforms import TRANSFORMS, transform
from spms.models.trees import DAMAGED, pack, unpack
from spms.models.xgboost_runtime import device, device_of, xgboost
from spms.stats.metrics import can_choose, confusion, present_macro_f1

MAX_ROUND_ROWS = 16_000
_N_BINS = 32
_MAX_NODES = 4096  # of a loaded tree; XGBoost recurses through it
_PATIENCE = 3  # checkpoints
_PASSED_ON = ("learning_rate", "max_depth", "min_child_weight", "subsample", "colsample_bytree", "reg_lambda")
# Our name and type for each of XGBoost's per-node arrays. At a leaf, the threshold holds the leaf's value.
_NODE_ARRAYS = {
    "left_children": ("left", np.int32),
    "right_children": ("right", np.int32),
    "split_indices": ("peak", np.int32),
    "split_conditions": ("threshold", np.float32),
    "default_left": ("zero_goes_left", np.uint8),
}


class Boosting(Family):
    checkpointed = True

    def space(self, budget: Budget) -> Space:
        return {
            "transform": Choice(TRANSFORMS),
            "learning_rate": Range(0.05, 0.6, log=True),
            "max_depth": Range(3, 8, integer=True),
            "min_child_weight": Range(0.05, 10.0, log=True),
            "subsample": Range(0.5, 1.0),
            "colsample_bytree": Range(0.1, 0.8, log=True),
            "reg_lambda": Range(0.1, 20.0, log=True),
            "balance": Range(0.0, 1.0),
        }

    def default(self, budget: Budget) -> Config:
        return {
            "transform": "raw",
            "learning_rate": round(min(0.5, max(0.05, 2.7 / budget.boosting_rounds**0.5)), 2),
            "max_depth": 6,
            "min_child_weight": 0.5,
            "subsample": 0.8,
            "colsample_bytree": 0.3,
            "reg_lambda": 1.0,
            "balance": 0.75,
        }

    def hardware(self) -> dict[str, str]:
        return {"xgboost device": device()}

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        return [self._fit(data, config, member, budget, prune_below) for member in members]

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        booster = _loaded(save({name: np.ascontiguousarray(array) for name, array in state.items()}), x.shape[1])

        def proba(batch: NDArray[np.float32]) -> NDArray[np.float32]:
            return booster.inplace_predict(transform(batch, config["transform"]), missing=0.0)

        return in_batches(proba, x, len(state["class_sizes"]), 16_384)

    def _fit(
        self, data: Development, config: Config, member: Member, budget: Budget, prune_below: Sequence[float]
    ) -> Fitted:
        split = member.split
        y, truth = data.y[split.train], data.y[split.checkpoint]
        weights = class_weights(y, config["balance"])

        def matrix(rows: NDArray[np.intp], **extra: Any) -> xgboost.DMatrix:
            # Sparse, so that absent peaks cost nothing: each split learns which way they go.
            z = csr_matrix(transform(data.x[rows], config["transform"]))
            return xgboost.DMatrix(z, label=data.y[rows], nthread=1, **extra)

        # XGBoost's own row sampling saves no time, so rounds take turns over stratified shards instead.
        # Not on a GPU, which has no need of it, and whose updater keeps the bins of the first matrix that it meets.
        n_shards = -(-len(y) // MAX_ROUND_ROWS) if device() == "cpu" else 1
        order = np.lexsort((np.random.default_rng(member.seed).random(len(y)), y))
        parts = [np.sort(order[shard::n_shards]) for shard in range(n_shards)]
        shards = [matrix(split.train[part], weight=weights[part]) for part in parts]
        validation = [matrix(split.checkpoint)] if len(truth) else []
        params = {name: config[name] for name in _PASSED_ON} | {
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


@lru_cache(maxsize=2)
def _loaded(state: bytes, n_peaks: int) -> xgboost.Booster:
    """A long file is classified in many calls, and loading the trees takes as long as using them once."""
    return _load(load(state), n_peaks)


def _load(state: State, n_peaks: int) -> xgboost.Booster:
    """Hand checked trees to XGBoost as JSON. Its loader trusts a file's indices, so no file is stored."""
    trees = unpack(state, n_peaks, ("threshold", "zero_goes_left"))
    n_classes = len(state["class_sizes"])
    if n_classes < 2 or len(trees) % n_classes or not np.isfinite(state["threshold"]).all():
        raise UserError(DAMAGED)
    # XGBoost steps to a right child by adding one to the left child's index.
    apart = (state["left"] != 0) & (state["right"] != state["left"].astype(np.int64) + 1)
    if apart.any() or state["n_nodes"].max() > _MAX_NODES:
        raise UserError(DAMAGED)
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(0, len(trees) + 1, n_classes)),
        "tree_info": [number % n_classes for number in range(len(trees))],
        "trees": [_tree_json(number, tree, n_peaks) for number, tree in enumerate(trees)],
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {"base_score": "0", "num_class": str(n_classes), "num_feature": str(n_peaks)},
        "objective": {"name": "multi:softprob", "softmax_multiclass_param": {"num_class": str(n_classes)}},
    }
    text = json.dumps({"learner": learner, "version": [3, 0, 0]}, separators=(",", ":"))
    # `nthread` takes effect only after the loading, and on macOS a second thread can crash beside torch's libomp.
    with threadpool_limits(1, "openmp"):
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(text.encode()))


def _tree_json(number: int, tree: State, n_peaks: int) -> dict[str, Any]:
    nodes = {theirs: tree[ours].astype(kind).tolist() for theirs, (ours, kind) in _NODE_ARRAYS.items()}
    n = len(tree["left"])
    parents = [2**31 - 1] * n  # XGBoost's mark for the root
    for node, (left, right) in enumerate(zip(nodes["left_children"], nodes["right_children"], strict=True)):
        if left > 0:
            parents[left] = parents[right] = node
    sizes = {"num_nodes": n, "num_feature": n_peaks, "num_deleted": 0, "size_leaf_vector": 1}
    return {
        "id": number,
        "tree_param": {name: str(size) for name, size in sizes.items()},
        "parents": parents,
        **nodes,
        **dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), [0.0] * n),  # unused in prediction
    }
