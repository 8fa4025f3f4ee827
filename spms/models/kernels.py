"""One-against-one RBF machines as plain arrays: scikit-learn's, or an approximation for very many rows.

`python -m benchmarks.libraries` gives the timings in the docstrings.
"""

import warnings
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from spms.models.base import State
from spms.models.rows import Floats, in_batches, thin

N_LANDMARKS = 3000
_CLASS_LANDMARKS = 400  # bounds the width of one pair's features where classes are few
_MAX_ITERATIONS = 200_000
_NEWTON_STEPS = 12
_NO_RIVAL = 1e4  # the margin of a class over itself, or over one with no training rows

Pair = tuple[NDArray[np.float64], float]  # coefficients and intercept; positive favors the first class
Machines = tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]  # support rows, weights, intercepts


def rbf(a: Floats, b: Floats, gamma: float) -> Floats:
    """exp(-gamma * squared distance), (len(a), len(b)). scikit-learn's `rbf_kernel` takes twice as long."""
    kernel = a @ (b * np.float32(2 * gamma)).T
    kernel -= np.float32(gamma) * np.einsum("ij,ij->i", a, a)[:, None]
    kernel -= np.float32(gamma) * np.einsum("ij,ij->i", b, b)
    # Rounding can leave a distance negative; far below zero, results would be denormal and slow.
    return np.exp(kernel.clip(-30, 0, out=kernel), out=kernel)


def train(
    z: Floats, y: NDArray[np.int64], cost: NDArray[np.float64], n_classes: int, gamma: float, *, exact: bool
) -> State:
    """Fit every pair of classes. `cost` is C times each row's weight.

    A machine rests on rows of its own two classes: any of them if exact, else a sample of landmarks. `coef[i, b]` is
    the weight with which support vector i speaks for its own class against class b.
    """
    present = np.unique(y)
    labels = np.searchsorted(present, y)
    if len(present) == 1:
        rows, weights, biases = np.arange(0), np.zeros((0, 1)), np.zeros(0)
    else:
        rows, weights, biases = (_exact if exact else _approximate)(z, labels, cost, gamma)
    coef = np.zeros((len(rows), n_classes), np.float32)
    coef[:, present] = weights
    intercept = np.full((n_classes, n_classes), -_NO_RIVAL, np.float32)
    intercept[present] = _NO_RIVAL
    a, b = present[np.stack(np.triu_indices(len(present), 1))]
    intercept[a, b], intercept[b, a] = biases, -biases
    n_support = np.bincount(y[rows], minlength=n_classes)
    return {
        "support": z[rows],
        "coef": coef,
        "n_support": n_support,
        "intercept": intercept,
        "gamma": np.array([gamma]),
    }


def margins(state: State, z: Floats) -> Floats:
    """Each class's decision value against its strongest rival, (n_rows, n_classes).

    A class that wins all its pairs has the only positive margin: it is the argmax, and wins the vote.
    `SVC.predict` takes over 15 times as long, and needs a pickle.
    """
    n_classes = len(state["intercept"])
    edges = np.cumsum(state["n_support"])[:-1]
    blocks = list(zip(np.split(state["support"], edges), np.split(state["coef"], edges), strict=True))

    def worst(batch: Floats) -> Floats:
        # pull[a, b]: what class a's support vectors add to its decision value against b
        pull = np.stack([coef.T @ rbf(support, batch, state["gamma"][0]) for support, coef in blocks])
        return (pull - pull.transpose(1, 0, 2) + state["intercept"][:, :, None]).min(axis=1).T

    return in_batches(worst, z, n_classes, int(np.clip(2**23 // n_classes**2, 1, 2048)))


def _exact(z: Floats, y: NDArray[np.intp], cost: NDArray[np.float64], gamma: float) -> Machines:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = SVC(gamma=gamma, max_iter=_MAX_ITERATIONS, random_state=0).fit(z, y, sample_weight=cost)
    # A support vector has a coefficient for each class but its own, whose sign only tells which of the two comes first.
    rivals = y[model.support_, None] != model.classes_
    weights = np.zeros(rivals.shape)
    weights[rivals] = np.abs(model.dual_coef_).T.ravel()
    return model.support_, weights, model.intercept_ * (-1 if len(model.classes_) == 2 else 1)  # as libsvm signs them


def _approximate(z: Floats, y: NDArray[np.intp], cost: NDArray[np.float64], gamma: float) -> Machines:
    landmarks, _ = thin(y, N_LANDMARKS)
    by_class = [landmarks[y[landmarks] == label] for label in range(y.max() + 1)]
    basis = np.concatenate([rows[:: -(-len(rows) // _CLASS_LANDMARKS)] for rows in by_class])
    weights, biases = np.zeros((len(basis), len(by_class))), []
    for a, b in combinations(range(len(by_class)), 2):
        rows, own = (np.r_[np.flatnonzero(labels == a), np.flatnonzero(labels == b)] for labels in (y, y[basis]))
        both, first = z[basis[own]], y[basis[own]] == a
        kernel, sign = rbf(both, both, gamma).astype(np.float64), np.where(y[rows] == a, 1.0, -1.0)
        found, bias = _nystroem(rbf(z[rows], both, gamma), kernel, sign, cost[rows])
        weights[own, np.where(first, b, a)] = np.where(first, found, -found)
        biases.append(bias)
    return basis, weights, np.array(biases)


def _nystroem(
    features: Floats, kernel: NDArray[np.float64], sign: NDArray[np.float64], cost: NDArray[np.float64]
) -> Pair:
    """Minimize w'Kw + sum(cost * hinge**2) over the landmarks' span, by Newton's method.

    `features` is the kernel between all rows and the landmarks. A step solves the least-squares problem
    of the rows inside the margin, and reads only those that have crossed it since the last step.

    scikit-learn's `LinearSVC` takes three to six times as long on four or five large classes, and more memory.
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
