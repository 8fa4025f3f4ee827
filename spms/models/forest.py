"""A random forest, packed tree by tree: scikit-learn's own forest takes many times the memory."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.tree import DecisionTreeClassifier

from spms.errors import UserError
from spms.methods.space import Choice, Range
from spms.models.base import Budget, Development, Fitted, Member, State
from spms.models.classic import Classic, Settings, tuned
from spms.models.rows import class_weights, in_batches
from spms.models.transforms import TRANSFORMS, transform
from spms.models.trees import DAMAGED, Router, check_nodes, compact, pack

MAX_DRAWS = 24_000  # of one tree's bootstrap sample


@dataclass(frozen=True)
class ForestSettings(Settings):
    transform: str = tuned("sqrt", Choice(TRANSFORMS))
    peaks_per_split: float = tuned(1.0, Range(0.5, 2.5, log=True))  # times the square root of the number of peaks
    min_samples_leaf: int = tuned(1, Range(1, 8, log=True, integer=True))
    sample_fraction: float = tuned(0.9, Range(0.3, 1.0, log=True))
    balance: float = tuned(0.75, Range(0.0, 1.0))


class Forest(Classic[ForestSettings]):
    settings = ForestSettings

    def train_one(
        self, data: Development, settings: ForestSettings, member: Member, budget: Budget, prune_below: Sequence[float]
    ) -> Fitted:
        z = transform(data.x[member.split.train], settings.transform)
        state = _grow(z, data.y[member.split.train], data.n_classes, settings, budget.trees, member.seed)
        bounded = settings.sample_fraction * len(z) > MAX_DRAWS
        return Fitted(state, note=f"Each tree draws at most {MAX_DRAWS:,} training spectra." if bounded else "")

    def proba(self, state: State, z: NDArray[np.float32]) -> NDArray[np.float32]:
        router, votes, n_trees = Router(state, z.shape[1]), _votes(state), len(state["n_nodes"])

        def mean_vote(batch: NDArray[np.float32]) -> NDArray[np.floating]:
            leaves = router.leaves(batch).T.ravel()
            edges = np.arange(0, len(leaves) + 1, n_trees)
            reached = csr_array((np.ones(len(leaves), np.float32), leaves, edges), (len(batch), votes.shape[0]))
            return (reached @ votes).toarray() / n_trees

        return in_batches(mean_vote, z, votes.shape[1], int(np.clip(2**22 // n_trees, 1, 4096)))


def _votes(state: State) -> csr_array:
    """(n_nodes, n_classes). A leaf keeps only its nonzero class shares, its votes, in order of tree and node."""
    check_nodes(state, "n_votes")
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
    z: NDArray[np.float32], y: NDArray[np.int64], n_classes: int, settings: ForestSettings, n_trees: int, seed: int
) -> State:
    rng = np.random.default_rng(seed)
    # Balance acts on the bootstrap, since weights do little in a tree grown until its leaves are pure.
    chances = class_weights(y, settings.balance) / len(y)
    n_draws = min(int(np.ceil(settings.sample_fraction * len(y))), MAX_DRAWS)
    n_peaks = int(np.clip(round(settings.peaks_per_split * z.shape[1] ** 0.5), 1, z.shape[1]))
    trees, classes, shares = [], [], []
    for _ in range(n_trees):
        model = DecisionTreeClassifier(
            max_features=n_peaks,
            min_samples_leaf=settings.min_samples_leaf,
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
