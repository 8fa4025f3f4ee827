"""One-against-one RBF machines. Kernels come from matrix products, one pair of classes at a time."""

import warnings
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from spms.models.base import State
from spms.models.rows import in_batches, thin

N_LANDMARKS = 3000
_CLASS_LANDMARKS = 400  # bounds the width of one pair's features where classes are few
_MAX_PRECOMPUTED = 6000  # rows of a pair; libsvm wants their kernel in float64, here 290 MB
_MAX_ITERATIONS = 200_000
_NEWTON_STEPS = 12
_NO_RIVAL = 1e4  # the margin of a class over itself, or over one with no training rows

Floats = NDArray[np.float32]
Pair = tuple[NDArray[np.float64], float]  # coefficients and intercept; positive favors the first class


def rbf(a: Floats, b: Floats, gamma: float) -> Floats:
    """exp(-gamma * squared distance), (len(a), len(b))."""
    kernel = a @ (b * np.float32(2 * gamma)).T
    kernel -= np.float32(gamma) * np.einsum("ij,ij->i", a, a)[:, None]
    kernel -= np.float32(gamma) * np.einsum("ij,ij->i", b, b)
    # Rounding can leave a distance negative; far below zero, results would be denormal and slow.
    return np.exp(kernel.clip(-30, 0, out=kernel), out=kernel)


def train(
    z: Floats, y: NDArray[np.int64], cost: NDArray[np.float64], n_classes: int, gamma: float, *, exact: bool
) -> State:
    """Fit every pair of classes. `cost` is C times each row's weight.

    A machine rests on rows of its own two classes: any of them if exact, else a sample of landmarks.
    """
    present = np.unique(y).tolist()
    rows = {label: z[y == label] for label in present}
    costs = {label: cost[y == label] for label in present}
    basis = rows
    if not exact:
        landmarks, _ = thin(y, N_LANDMARKS)
        per_class = {label: z[landmarks[y[landmarks] == label]] for label in present}
        basis = {label: part[:: -(-len(part) // _CLASS_LANDMARKS)] for label, part in per_class.items()}
    coef = {label: np.zeros((len(basis[label]), n_classes), np.float32) for label in present}
    # A class's kernel with itself serves all its pairs.
    own = {label: rbf(part, part, gamma) for label, part in basis.items() if len(part) < _MAX_PRECOMPUTED / 2}
    intercept = np.full((n_classes, n_classes), -_NO_RIVAL, np.float32)
    intercept[present] = _NO_RIVAL
    for a, b in combinations(present, 2):
        n_a = len(basis[a])
        both = np.concatenate([basis[a], basis[b]])
        sign = np.repeat([1.0, -1.0], [len(rows[a]), len(rows[b])])
        pair_cost = np.concatenate([costs[a], costs[b]])
        if len(both) > _MAX_PRECOMPUTED:
            weights, bias = _libsvm(both, sign, pair_cost, kernel="rbf", gamma=gamma)
        else:
            kernel = np.empty((len(both), len(both)))
            kernel[:n_a, :n_a] = own[a] if a in own else rbf(basis[a], basis[a], gamma)
            kernel[n_a:, n_a:] = own[b] if b in own else rbf(basis[b], basis[b], gamma)
            cross = rbf(basis[a], basis[b], gamma)
            kernel[:n_a, n_a:], kernel[n_a:, :n_a] = cross, cross.T
            if exact:
                weights, bias = _libsvm(kernel, sign, pair_cost, kernel="precomputed")
            else:
                features = rbf(np.concatenate([rows[a], rows[b]]), both, gamma)
                weights, bias = _nystroem(features, kernel, sign, pair_cost)
        coef[a][:, b], coef[b][:, a] = weights[:n_a], -weights[n_a:]
        intercept[a, b], intercept[b, a] = bias, -bias

    used = {label: coef[label].any(axis=1) for label in present}
    return {
        "support": np.concatenate([basis[label][used[label]] for label in present]),
        "coef": np.concatenate([coef[label][used[label]] for label in present]),
        "n_support": np.array([used[label].sum() if label in used else 0 for label in range(n_classes)]),
        "intercept": intercept,
        "gamma": np.array([gamma]),
    }


def margins(state: State, z: Floats) -> Floats:
    """Each class's decision value against its strongest rival, (n_rows, n_classes).

    A class that wins all its pairs has the only positive margin: it is the argmax, and wins the vote.
    """
    n_classes = len(state["intercept"])
    edges = np.cumsum(state["n_support"])[:-1]
    blocks = list(zip(np.split(state["support"], edges), np.split(state["coef"], edges), strict=True))

    def worst(batch: Floats) -> Floats:
        # pull[a, b]: what class a's support vectors add to its decision value against b
        pull = np.stack([coef.T @ rbf(support, batch, state["gamma"][0]) for support, coef in blocks])
        return (pull - pull.transpose(1, 0, 2) + state["intercept"][:, :, None]).min(axis=1).T

    return in_batches(worst, z, n_classes, int(np.clip(2**23 // n_classes**2, 1, 2048)))


def _libsvm(x: NDArray[np.floating], sign: NDArray[np.float64], cost: NDArray[np.float64], **kernel: object) -> Pair:
    with (
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        model = SVC(max_iter=_MAX_ITERATIONS, random_state=0, **kernel).fit(x, sign, sample_weight=cost)
    weights = np.zeros(len(x))
    weights[model.support_] = model.dual_coef_[0]
    return weights, float(model.intercept_[0])


def _nystroem(
    features: Floats, kernel: NDArray[np.float64], sign: NDArray[np.float64], cost: NDArray[np.float64]
) -> Pair:
    """Minimize w'Kw + sum(cost * hinge**2) over the landmarks' span, by Newton's method.

    `features` is the kernel between all rows and the landmarks. A step solves the least-squares problem
    of the rows inside the margin, and reads only those that have crossed it since the last step.
    """
    m = len(kernel)
    penalty = np.pad(kernel, (0, 1)) + 1e-3 * np.eye(m + 1)  # the ridge outweighs float32's rounding

    hessian, target = penalty.copy(), np.zeros(m + 1)
    counted = np.zeros(len(sign), bool)

    def minimize_over(inside: NDArray[np.bool_]) -> NDArray[np.float64]:
        for change, crossed in ((np.add, inside & ~counted), (np.subtract, counted & ~inside)):
            for rows in np.array_split(np.flatnonzero(crossed), crossed.sum() // 8192 + 1):
                root = np.sqrt(cost[rows])
                design = np.column_stack([features[rows] * root[:, None], root])
                change(hessian, design.T @ design, out=hessian)
                change(target, (sign[rows] * root) @ design, out=target)
        counted[:] = inside
        return np.asarray(np.linalg.solve(hessian, target), np.float64)

    def slack_of(w: NDArray[np.float64]) -> NDArray[np.float64]:
        return 1 - sign * (features @ w[:-1].astype(np.float32) + w[-1])

    def loss(w: NDArray[np.float64], slack: NDArray[np.float64]) -> float:
        return float(w @ penalty @ w + cost @ np.maximum(slack, 0) ** 2)

    # Starting from a sample's solution spares the one step in which every row is inside the margin.
    w = minimize_over(np.arange(len(sign)) % max(1, len(sign) // (2 * m)) == 0)
    slack = slack_of(w)
    for _ in range(_NEWTON_STEPS):
        goal = minimize_over(slack > 0)
        goal_slack, before = slack_of(goal), loss(w, slack)
        line = [(w + t * (goal - w), slack + t * (goal_slack - slack)) for t in (1, 0.5, 0.25, 0.1, 0.02, 0)]
        w, slack = min(line, key=lambda point: loss(*point))
        if loss(w, slack) > 0.99 * before:
            break
    return w[:-1], float(w[-1])
