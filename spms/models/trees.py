"""Decision trees as flat arrays. Compiled code follows their indices blindly, so loading checks them all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spms.errors import UserError
from spms.models.base import State

DAMAGED = "The saved model is damaged: its trees do not fit together."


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
