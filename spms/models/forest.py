"""scikit-learn's random forest, packed a few trees at a time: its own trees take many times the memory."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from spms.errors import UserError
from spms.methods.space import Choice, Range
from spms.models.base import Budget, Development, Fitted, Member, State
from spms.models.classic import Classic, tuned
from spms.models.rows import class_weights, in_batches
from spms.models.transforms import TRANSFORMS, transform
from spms.models.trees import DAMAGED, Router, check_nodes, compact, pack

MAX_DRAWS = 24_000  # of one tree's bootstrap sample
_TREES_AT_ONCE = 10


@dataclass(frozen=True)
class ForestSettings:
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
        z, y = transform(data.x[member.split.train], settings.transform), data.y[member.split.train]
        n_draws = math.ceil(settings.sample_fraction * len(y))
        model = RandomForestClassifier(
            max_features=int(np.clip(round(settings.peaks_per_split * z.shape[1] ** 0.5), 1, z.shape[1])),
            min_samples_leaf=settings.min_samples_leaf,
            max_samples=min(n_draws, MAX_DRAWS),
            random_state=np.random.RandomState(member.seed),
        )
        # These are chances in the bootstrap: weights do little in a tree grown until its leaves are pure.
        chances, trees = class_weights(y, settings.balance), list[State]()
        while n_left := budget.trees - len(trees):
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # many classes among few rows
                model.set_params(n_estimators=min(n_left, _TREES_AT_ONCE)).fit(z, y, sample_weight=chances)
            trees += [_arrays(tree, compact(model.classes_)) for tree in model.estimators_]
        state = pack(trees) | {"class_sizes": np.bincount(y, minlength=data.n_classes)}
        note = f"Each tree draws at most {MAX_DRAWS:,} training spectra." if n_draws > MAX_DRAWS else ""
        return Fitted(state, note=note)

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


def _arrays(model: DecisionTreeClassifier, classes: NDArray[np.integer]) -> State:
    tree = model.tree_
    shares = tree.value[:, 0] * (tree.children_left < 0)[:, None]
    node, column = np.nonzero(shares)
    # Rounded down, a threshold splits float32 values just as it did in float64.
    threshold = tree.threshold.astype(np.float32)
    return {
        "left": tree.children_left.astype(np.int32),
        "right": tree.children_right.astype(np.int32),
        "peak": tree.feature.astype(np.int32),
        "threshold": np.where(threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold),
        "n_votes": compact(np.bincount(node, minlength=tree.node_count)),
        "vote_class": classes[column],
        "vote_share": shares[node, column].astype(np.float32),
    }
