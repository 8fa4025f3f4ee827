"""Decision trees as flat arrays, which NumPy walks: no library's loader ever sees a stored tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spms.errors import UserError
from spms.models.base import State

DAMAGED = "The saved model is damaged: its trees do not fit together."
_WALKS = 2**15  # rows times trees that are walked at once, so that the walks stay in the cache
_STEPS = 4  # between two looks at which walks have ended


def compact(indices: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers, zero or more, in the narrowest type that holds them."""
    return indices.astype(np.min_scalar_type(int(indices.max(initial=0))))


def pack(trees: Sequence[State]) -> State:
    """Join the arrays of trees: `left`, `right` and `peak` of each node (negative at a leaf), and any others."""
    state = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    for name in ("left", "right", "peak"):
        state[name] = compact(state[name].clip(min=0))  # no node has the root as its child, so 0 marks a leaf
    return state | {"n_nodes": compact(np.array([len(tree["left"]) for tree in trees]))}


class Router:
    """Takes rows to their leaves in the trees of `pack`: left where a peak is at most the threshold.

    Node n has two slots in each table, 2n and 2n + 1, so that the outcome of a comparison picks the child. A leaf is
    its own child.
    """

    def __init__(self, state: State, n_peaks: int) -> None:
        self._roots, children = _links(state)
        if not 0 <= state["peak"].min() <= state["peak"].max() < n_peaks:
            raise UserError(DAMAGED)
        self._child = 2 * children.ravel()
        self._inner = np.repeat(state["left"] != 0, 2)
        self._peak = np.repeat(state["peak"].astype(np.intp), 2)
        self._threshold = np.repeat(state["threshold"], 2)

    def leaves(self, z: NDArray[np.float32]) -> NDArray[np.intp]:
        """(n_trees, n_rows) positions in the packed arrays."""
        n_trees = max(1, _WALKS // len(z))
        groups = np.split(self._roots, range(n_trees, len(self._roots), n_trees))
        return np.concatenate([self._walk(roots, z) for roots in groups]).reshape(-1, len(z))

    def _walk(self, roots: NDArray[np.intp], z: NDArray[np.float32]) -> NDArray[np.intp]:
        values = z.ravel()
        slot = np.repeat(2 * roots, len(z))
        row = np.tile(np.arange(0, z.size, z.shape[1]), len(roots))  # where a walk's row starts among the values
        walk, ends = np.arange(len(slot)), np.empty_like(slot)
        while len(walk):
            for _ in range(_STEPS):  # no index is out of bounds; "wrap" is merely the fastest mode
                place = self._peak.take(slot, mode="wrap")
                place += row
                slot += values.take(place, mode="wrap") <= self._threshold.take(slot, mode="wrap")
                slot = self._child.take(slot, mode="wrap")
            ends[walk] = slot
            going = np.flatnonzero(self._inner.take(slot, mode="wrap"))
            slot, row, walk = slot.take(going), row.take(going), walk.take(going)
        return ends >> 1


def check_nodes(state: State, *names: str) -> None:
    """Refuse trees unless each of these arrays has one value for each node."""
    if any(state[name].shape != (state["n_nodes"].sum(),) for name in names):
        raise UserError(DAMAGED)


def _links(state: State) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Positions of the roots and of each node's (right, left) child, once every path is known to end in a leaf."""
    check_nodes(state, "left", "right", "peak", "threshold")
    n_nodes, own = state["n_nodes"].astype(np.intp), np.arange(len(state["left"]))
    if n_nodes.ndim != 1 or not len(n_nodes) or not 1 <= n_nodes.min() <= n_nodes.max() <= len(own):
        raise UserError(DAMAGED)
    roots, inner = n_nodes.cumsum() - n_nodes, state["left"] != 0
    root, end = np.repeat(roots, n_nodes), np.repeat(roots + n_nodes, n_nodes)
    children = np.stack([np.where(inner, root + state[side].astype(np.intp), own) for side in ("right", "left")])
    onward = ((own < children) & (children < end))[:, inner].all()
    if not (onward and np.array_equal(np.bincount(children[:, inner].ravel(), minlength=len(own)), own != root)):
        raise UserError(DAMAGED)  # each node but a root must be the child of one earlier node of its tree
    return roots, children.T
