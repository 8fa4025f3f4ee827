"""A random forest, packed tree by tree: scikit-learn's own forest takes many times the memory."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.tree import DecisionTreeClassifier

from spms.errors import UserError
from spms.methods.space import Choice, Config, Range, Space
from spms.models.base import Budget, Development, Family, Fitted, Member, State
from spms.models.rows import class_weights, in_batches
from spms.models.transforms import TRANSFORMS, transform
from spms.models.trees import DAMAGED, Router, compact, pack, unpack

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

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        for member in members:
            split = member.split
            z = transform(data.x[split.train], config["transform"])
            state = _grow(z, data.y[split.train], data.n_classes, config, budget.trees, member.seed)
            bounded = config["sample_fraction"] * len(z) > MAX_DRAWS
            note = f"Each tree draws at most {MAX_DRAWS:,} training spectra." if bounded else ""
            yield Fitted(state, note=note)

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        n_trees = len(unpack(state, x.shape[1], ("threshold", "n_votes")))
        router, votes = Router(state), _votes(state)

        def proba(batch: NDArray[np.float32]) -> NDArray[np.floating]:
            leaves = router.leaves(transform(batch, config["transform"])).T.ravel()
            edges = np.arange(0, len(leaves) + 1, n_trees)
            reached = csr_array((np.ones(len(leaves), np.float32), leaves, edges), (len(batch), votes.shape[0]))
            return (reached @ votes).toarray() / n_trees

        return in_batches(proba, x, votes.shape[1], int(np.clip(2**22 // n_trees, 1, 4096)))


def _votes(state: State) -> csr_array:
    """(n_nodes, n_classes). A leaf keeps only its nonzero class shares, its votes, in order of tree and node."""
    n_votes, voted = state["n_votes"].astype(np.int64), state["vote_class"].astype(np.int64)
    n_classes = len(state["class_sizes"])
    if not (
        0 <= n_votes.min() <= n_votes.max() <= n_classes
        and (n_votes.sum(),) == voted.shape == state["vote_share"].shape
        and ((voted >= 0) & (voted < n_classes)).all()
    ):
        raise UserError(DAMAGED)
    return csr_array((state["vote_share"], voted, np.append(0, n_votes.cumsum())), (len(n_votes), n_classes))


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
            tree = model.fit(z[rows], y[rows], sample_weight=draws[rows]).tree_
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
