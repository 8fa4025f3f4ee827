"""Decision trees as flat arrays. Compiled code follows their indices blindly, so loading checks them all."""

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
    """Join trees of per-node arrays: `left`, `right` and `peak` (negative at a leaf), and any others."""
    state = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    for name in ("left", "right", "peak"):
        state[name] = compact(state[name].clip(min=0))  # no node has the root as its child, so 0 marks a leaf
    return state | {"n_nodes": compact(np.array([len(tree["left"]) for tree in trees]))}


def unpack(state: State, n_peaks: int, others: Sequence[str]) -> list[State]:
    """The trees of `pack`, with -1 as the children of a leaf, once every path is known to end in one."""
    n_nodes = state["n_nodes"].astype(np.int64)
    nodes = {name: state[name].astype(np.int64) for name in ("left", "right", "peak")}
    nodes |= {name: state[name] for name in others}
    total = len(nodes["left"])
    if n_nodes.ndim != 1 or not len(n_nodes) or not 1 <= n_nodes.min() <= n_nodes.max() <= total:
        raise UserError(DAMAGED)
    if any(array.shape != (n_nodes.sum(),) for array in nodes.values()):
        raise UserError(DAMAGED)
    starts = n_nodes.cumsum() - n_nodes
    root, size = np.repeat(starts, n_nodes), np.repeat(n_nodes, n_nodes)
    inner = nodes["left"] != 0
    children = np.stack([nodes["left"], nodes["right"]])[:, inner]
    own = (np.arange(total) - root)[inner]
    if not (
        ((own < children) & (children < size[inner])).all()
        and np.array_equal(np.bincount((children + root[inner]).ravel(), minlength=total), np.arange(total) != root)
        and 0 <= nodes["peak"].min() <= nodes["peak"].max() < n_peaks
    ):
        raise UserError(DAMAGED)
    nodes["left"][~inner] = nodes["right"][~inner] = -1
    return [
        {name: array[start : start + n] for name, array in nodes.items()}
        for start, n in zip(starts.tolist(), n_nodes.tolist(), strict=True)
    ]


class Router:
    """Takes rows to their leaves in trees that `unpack` has accepted: left where a peak is at most the threshold.

    Node n has two slots in each table, 2n and 2n + 1, so that the outcome of a comparison picks the child. A leaf is
    its own child.
    """

    def __init__(self, state: State) -> None:
        n_nodes = state["n_nodes"].astype(np.intp)
        self._roots = n_nodes.cumsum() - n_nodes
        children = np.column_stack([state[side].astype(np.intp) for side in ("right", "left")])
        children += np.repeat(self._roots, n_nodes)[:, None]
        leaves = np.flatnonzero(state["left"] == 0)
        children[leaves] = leaves[:, None]
        self._child = 2 * children.ravel()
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
                before = slot
                place = self._peak.take(slot, mode="wrap")
                place += row
                goes_left = values.take(place, mode="wrap") <= self._threshold.take(slot, mode="wrap")
                slot = self._child.take(slot + goes_left, mode="wrap")
            ends[walk] = slot
            going = np.flatnonzero(slot != before)
            slot, row, walk = slot.take(going), row.take(going), walk.take(going)
        return ends // 2
