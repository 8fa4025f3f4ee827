"""A random forest, packed tree by tree: scikit-learn's own forest takes many times the memory."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import NODE_DTYPE, Tree

from spms.errors import UserError
from spms.models.base import Budget, Choice, Config, Development, Family, Fitted, Member, Range, Space, State
from spms.models.rows import class_weights, in_batches
from spms.models.transforms import TRANSFORMS, transform
from spms.models.trees import DAMAGED, compact, pack, unpack

MAX_DRAWS = 24_000  # of one tree's bootstrap sample


class Forest(Family):
    def space(self, budget: Budget) -> Space:
        return {
            "transform": Choice(TRANSFORMS),
            "peaks_per_split": Range(0.5, 2.5, log=True),  # times the square root of the number of peaks
            "min_samples_leaf": Range(1, 8, log=True, integer=True),
            "sample_fraction": Range(0.3, 1.0, log=True),
            "balance": Range(0.0, 1.0),
        }

    def default(self, budget: Budget) -> Config:
        return {
            "transform": "sqrt",
            "peaks_per_split": 1.0,
            "min_samples_leaf": 1,
            "sample_fraction": 0.9,
            "balance": 0.75,
        }

    def fit(
        self,
        data: Development,
        config: Config,
        members: Sequence[Member],
        budget: Budget,
        bar: Sequence[float] = (),
    ) -> list[Fitted]:
        fits = []
        for member in members:
            split = data.split(member.fold)
            z = transform(data.x[split.train], config["transform"])
            state = _grow(z, data.y[split.train], data.n_classes, config, budget.trees, member.seed)
            bounded = config["sample_fraction"] * len(z) > MAX_DRAWS
            note = f"Each tree draws at most {MAX_DRAWS:,} training spectra." if bounded else ""
            fits.append(Fitted(state, self.predict(state, config, data.x[split.validation]), note=note))
        return fits

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        trees = unpack(state, x.shape[1], ("threshold", "n_votes"))
        routers = [_router(tree, x.shape[1]) for tree in trees]
        n_classes = len(state["class_sizes"])
        # A leaf keeps only its nonzero class shares, its votes. They lie in order of tree and node.
        edges = np.cumsum([0, *(int(tree["n_votes"].sum()) for tree in trees)])
        voted = state["vote_class"]
        if not edges[-1] == len(voted) == len(state["vote_share"]) or voted.max(initial=0) >= n_classes:
            raise UserError(DAMAGED)

        def proba(batch: NDArray[np.float32]) -> NDArray[np.floating]:
            z = transform(batch, config["transform"])
            total = np.zeros((len(z), n_classes), np.float32)
            for tree, router, start, stop in zip(trees, routers, edges, edges[1:], strict=False):
                shares = np.zeros((router.node_count, n_classes), np.float32)
                nodes = np.repeat(np.arange(router.node_count), tree["n_votes"])
                shares[nodes, voted[start:stop]] = state["vote_share"][start:stop]
                total += shares.take(router.apply(z), axis=0)
            return total / len(trees)

        return in_batches(proba, x, n_classes, 8192)


def _grow(
    z: NDArray[np.float32], y: NDArray[np.int64], n_classes: int, config: Config, n_trees: int, seed: int
) -> State:
    rng = np.random.default_rng(seed)
    # Balance acts on the bootstrap, since weights do little in a tree grown until its leaves are pure.
    chances = class_weights(y, config["balance"]) / len(y)
    n_draws = min(int(np.ceil(config["sample_fraction"] * len(y))), MAX_DRAWS)
    n_peaks = int(np.clip(round(config["peaks_per_split"] * z.shape[1] ** 0.5), 1, z.shape[1]))
    trees, classes, shares = [], [], []
    for _ in range(n_trees):
        model = DecisionTreeClassifier(
            max_features=n_peaks,
            min_samples_leaf=config["min_samples_leaf"],
            random_state=int(rng.integers(2**31)),
        )
        draws = rng.multinomial(n_draws, chances)
        rows = np.flatnonzero(draws)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # many classes among few rows
            tree = model.fit(z[rows], y[rows], sample_weight=draws[rows], check_input=False).tree_
        leaves = np.flatnonzero(tree.children_left < 0)
        value = tree.value[leaves, 0]
        leaf, column = np.nonzero(value)
        classes.append(model.classes_[column])
        shares.append(value[leaf, column].astype(np.float32))
        # Rounded down, a threshold splits float32 values just as it did in float64.
        threshold = tree.threshold.astype(np.float32)
        threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold)
        trees.append(
            {
                "left": tree.children_left.astype(np.int32),
                "right": tree.children_right.astype(np.int32),
                "peak": tree.feature.astype(np.int32),
                "threshold": threshold,
                "n_votes": compact(np.bincount(leaves[leaf], minlength=tree.node_count)),
            }
        )
    return pack(trees) | {
        "vote_class": compact(np.concatenate(classes)),
        "vote_share": np.concatenate(shares),
        "class_sizes": np.bincount(y, minlength=n_classes),
    }


def _router(tree: State, n_peaks: int) -> Tree:
    """A compiled tree that takes rows to their leaves. scikit-learn has no public way to build one."""
    nodes = np.zeros(len(tree["left"]), NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = tree["left"], tree["right"]
    nodes["feature"], nodes["threshold"] = tree["peak"], tree["threshold"]
    router = Tree(n_peaks, np.ones(1, np.intp), 1)
    values = np.zeros((len(nodes), 1, 1))
    router.__setstate__({"max_depth": len(nodes), "node_count": len(nodes), "nodes": nodes, "values": values})
    return router
