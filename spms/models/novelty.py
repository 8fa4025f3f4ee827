"""Whether a spectrum is unlike the training set, whichever model classifies it.

Cosine similarity alone misses a new class that lies between known ones. So a few more clues are combined, by a
rule learned from the training set itself: each class in turn is left out and plays the unknown.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
lazy from sklearn.linear_model import LogisticRegression

from spms.models.base import N_FOLDS
from spms.models.rows import Floats, class_weights, in_batches, thin
from spms.models.transforms import transform

FALSE_ALARMS = 0.02  # the share of familiar spectra that is called unknown
N_CLUES = 6
_FAR = 0.005  # the part of it that goes by similarity alone, whatever the learned rule says
_WORTHWHILE = 0.05  # the gain in detection for which the learned rule is used
_N_PROTOTYPES = 1024
_MAX_NEIGHBORS = 12_000
_MAX_ROWS = 24_000  # that place the prototypes and fit the votes
_MAX_ROTATIONS = 24  # with more classes, several are left out at once
_CELLS = 2**19  # of one batch's similarities, which then stay in the cache

Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Novelty:
    prototypes: Floats  # (n_prototypes, n_peaks): centers of clusters within classes, in order of class
    neighbors: Floats  # training spectra, where prototypes stand in poorly for them; else no rows
    votes: Floats  # (n_prototypes, n_classes): kernel ridge regression onto each class
    starts: Ints  # each class's first prototype
    gamma: float
    low: Floats  # (N_CLUES,) bounds within which the rule was learned
    high: Floats
    rule: Floats  # (N_CLUES + 1, N_CLUES + 1): a quadratic form of the clues and 1
    least_score: float
    least_similarity: float

    def judge(self, x: Floats) -> tuple[NDArray[np.bool_], Floats]:
        """Whether each spectrum is unknown, and its cosine with the nearest prototype or neighbor."""

        def clues(batch: Floats) -> Floats:
            z = transform(batch, "cbrt")
            cosines = self.prototypes @ z.T
            by_class = _class_maxima(cosines, self.starts)
            nearest = (self.neighbors @ z.T).max(axis=0) if len(self.neighbors) else by_class.max(axis=0)
            return _clues(z, nearest, by_class, self.votes.T @ _kernel(cosines, self.gamma))

        found = in_batches(clues, x, N_CLUES, max(128, _CELLS // max(len(self.prototypes), len(self.neighbors))))
        return self.unknown(found), _similarity(found)

    def unknown(self, clues: Floats) -> NDArray[np.bool_]:
        return (_similarity(clues) < self.least_similarity) | (self.score(clues) < self.least_score)

    def score(self, clues: Floats) -> Floats:
        terms = _terms(clues, self.low, self.high)
        return np.einsum("ij,ij->i", terms @ self.rule, terms)


@dataclass(frozen=True, eq=False)
class Assessment:
    """The detector, and what it does to training spectra when their fold, or their class too, is left out."""

    novelty: Novelty
    unknown: NDArray[np.bool_]
    similarity: Floats
    left_out_detection: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class _Rotation:
    """Out-of-fold clues of a sample of rows, from a detector that lacks some classes."""

    clues: Floats
    y: Ints
    new: NDArray[np.bool_]  # the row's class is among those left out


def fit_novelty(x: Floats, y: Ints, fold: NDArray[np.int8], n_classes: int) -> Assessment:
    z = transform(x, "cbrt")
    gamma = 2 / max(1 - float((z.mean(axis=0, dtype=np.float64) ** 2).sum()), 1e-3)  # over the total variance
    n_rotations = min(n_classes, _MAX_ROTATIONS)
    batch_of = np.arange(n_classes) % n_rotations
    rng = np.random.default_rng(0)
    clues = np.empty((len(y), N_CLUES), np.float32)
    parts: list[list[_Rotation]] = [[] for _ in range(n_rotations)]
    keep_neighbors = None
    for k in range(N_FOLDS):
        held = np.flatnonzero(fold == k)
        memory = _Memory(z[fold != k], y[fold != k], batch_of, gamma)
        if keep_neighbors is None:
            keep_neighbors = memory.neighbors_are_closer(z[held[:: len(held) // 1000 + 1]])
        near = memory.class_neighbors(z[held]) if keep_neighbors else None
        for rows in np.array_split(np.arange(len(held)), len(held) // 4096 + 1):
            clues[held[rows]] = memory.clues(z[held[rows]], None if near is None else near[:, rows])
        for rotation in range(n_rotations):
            new, order = batch_of[y[held]] == rotation, rng.permutation(len(held))
            rows = np.concatenate([order[new[order]][:200], order[~new[order]][:600]])
            found = memory.clues(z[held[rows]], None if near is None else near[:, rows], without=rotation)
            parts[rotation].append(_Rotation(found, y[held[rows]], new[rows]))
    rotations = [_joined(part) for part in parts]

    memory = _Memory(z, y, batch_of, gamma)
    plain = Novelty(
        prototypes=memory.prototypes,
        neighbors=memory.neighbors if keep_neighbors else z[:0],
        votes=memory.votes(None),
        starts=memory.starts,
        gamma=gamma,
        low=np.zeros(N_CLUES, np.float32),
        high=np.ones(N_CLUES, np.float32),
        rule=np.zeros((N_CLUES + 1, N_CLUES + 1), np.float32),
        least_score=0.0,
        least_similarity=0.0,
    )
    chosen, detection = plain, _detection([plain] * n_rotations, rotations, n_classes)
    if n_classes > 2:  # with one class left there is no runner-up, and the clues mean something else
        # A class's rate comes from a rule that never had it as an unknown.
        n_sides = min(n_rotations, N_FOLDS)
        rules = [
            _learned(plain, [r for i, r in enumerate(rotations) if i % n_sides != side]) for side in range(n_sides)
        ]
        learned = _detection([rules[i % n_sides] for i in range(n_rotations)], rotations, n_classes)
        if learned.mean() >= detection.mean() + _WORTHWHILE:
            chosen, detection = _learned(plain, rotations), learned
    novelty = _with_cuts(chosen, clues)
    return Assessment(novelty, novelty.unknown(clues), _similarity(clues), detection)


class _Memory:
    """A training set as prototypes and sums, from which a batch of classes can be taken out without a new pass."""

    def __init__(self, z: Floats, y: Ints, batch_of: Ints, gamma: float) -> None:
        rows, _ = thin(y, _MAX_ROWS)
        rows = rows[np.argsort(y[rows], kind="stable")]
        z, y = z[rows], y[rows]
        self._gamma, self._batch_of, self._present = gamma, batch_of, np.unique(y)
        rows, _ = thin(y, _MAX_NEIGHBORS)
        self.neighbors, self._neighbor_starts = z[rows], np.searchsorted(y[rows], self._present)
        rows, _ = thin(y, min(_N_PROTOTYPES, len(y) // 2))
        self._class, self.starts = y[rows], np.searchsorted(y[rows], self._present)
        self.prototypes = np.concatenate([_centers(z[y == k], z[rows[self._class == k]]) for k in self._present])

        size, weights = len(rows), class_weights(y, 0.5)
        # In float64: a class of one peak gives hundreds of equal prototypes, whose float32 errors would add up.
        self._grams = np.zeros((batch_of.max() + 1, size, size))
        self._targets = np.zeros((size, len(self._present)))
        for column, k in enumerate(self._present):
            kernel, weight = _kernel(self.prototypes @ z[y == k].T, gamma).astype(float), float(weights[y == k][0])
            self._grams[batch_of[k]] += weight * (kernel @ kernel.T)
            self._targets[:, column] = weight * kernel.sum(axis=1)
        self._gram, exact = self._grams.sum(axis=0), self.prototypes.astype(float)
        ridge = 0.01 + 1e-5 * self._gram.diagonal().max()
        self._gram += 0.1 * _kernel(exact @ exact.T, gamma) + ridge * np.eye(size)
        self._votes: dict[int | None, Floats] = {}

    def votes(self, without: int | None) -> Floats:
        if without not in self._votes:
            kept = self._batch_of[self._class] != without
            gram = self._gram if without is None else (self._gram - self._grams[without])[np.ix_(kept, kept)]
            votes = np.zeros(self._targets.shape, np.float32)
            if kept.any():
                votes[kept] = cho_solve(cho_factor(gram.T, check_finite=False), self._targets[kept], check_finite=False)
            self._votes[without] = votes
        return self._votes[without]

    def class_neighbors(self, z: Floats) -> Floats:
        """(n_classes, n_rows): the cosine with each class's nearest training spectrum."""

        def maxima(batch: Floats) -> Floats:
            return _class_maxima(self.neighbors @ batch.T, self._neighbor_starts).T

        return in_batches(maxima, z, len(self._present), 256).T

    def neighbors_are_closer(self, z: Floats) -> bool:
        """True of a library, where a class holds many compounds; false of particles that scatter around types."""
        nearest = self.class_neighbors(z).max(axis=0)
        return bool(np.mean(nearest - (self.prototypes @ z.T).max(axis=0)) > 0.03)

    def clues(self, z: Floats, near: Floats | None, without: int | None = None) -> Floats:
        kept = (self._batch_of[self._present] != without)[:, None]
        cosines = self.prototypes @ z.T
        by_class = _class_maxima(cosines, self.starts) * kept
        nearest = (by_class if near is None else near * kept).max(axis=0)
        return _clues(z, nearest, by_class, self.votes(without).T @ _kernel(cosines, self._gamma) * kept)


def _centers(z: Floats, centers: Floats) -> Floats:
    """Three steps of spherical k-means, which scikit-learn lacks."""
    for _ in range(3):
        members = (z @ centers.T).argmax(axis=1) == np.arange(len(centers))[:, None]
        centers = transform(members.astype(np.float32) @ z + np.float32(1e-3) * centers, "relative")
    return centers


def _kernel(cosines: Floats, gamma: float) -> Floats:
    """The RBF kernel of unit vectors, in place of their cosines. The clip keeps slow denormals out."""
    cosines -= 1
    cosines *= np.float32(2 * gamma)
    if gamma > 15:
        np.maximum(cosines, -30, out=cosines)
    return np.exp(cosines, out=cosines)


def _class_maxima(cosines: Floats, starts: Ints) -> Floats:
    return np.stack([block.max(axis=0) for block in np.split(cosines, starts[1:])])


def _clues(z: Floats, nearest: Floats, by_class: Floats, votes: Floats) -> Floats:
    """(n_rows, N_CLUES): three distances, the two strongest votes, and how many peaks carry the signal."""
    distances = np.log(np.float32(1.01) - np.stack([nearest, *_top_two(by_class)]))
    return np.stack([*distances, *_top_two(votes), np.log(np.maximum(z.sum(axis=1), 1))], axis=1)


def _top_two(values: Floats) -> Floats:
    """Of each column, the largest first. Neither is under zero."""
    return np.sort(np.vstack([values, np.zeros((2, values.shape[1]), np.float32)]), axis=0)[[-1, -2]]


def _similarity(clues: Floats) -> Floats:
    return (np.float32(1.01) - np.exp(clues[:, 0])).clip(0, 1)


def _terms(clues: Floats, low: Floats, high: Floats) -> Floats:
    scaled = (2 * (clues - low) / (high - low) - 1).clip(-1, 1)
    return np.column_stack([scaled, np.ones(len(clues), np.float32)])


def _joined(parts: list[_Rotation]) -> _Rotation:
    return _Rotation(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("clues", "y", "new")))


def _learned(plain: Novelty, rotations: list[_Rotation]) -> Novelty:
    """Logistic regression of familiar against left out, on products of the clues. Each rotation weighs the same."""
    rows = _joined(rotations)
    weight = np.concatenate(
        [np.where(r.new, 100 / r.new.sum().clip(1), 1000 / (~r.new).sum().clip(1)) for r in rotations]
    )
    low, high = np.quantile(rows.clues, [0.001, 0.999], axis=0).astype(np.float32)
    high = np.maximum(high, low + np.float32(1e-3))
    terms, upper = _terms(rows.clues, low, high).astype(np.float64), np.triu_indices(N_CLUES + 1)
    model = LogisticRegression(solver="newton-cholesky", fit_intercept=False, tol=1e-8)  # one product is 1 times 1
    rule = np.zeros_like(plain.rule)
    rule[upper] = model.fit(terms[:, upper[0]] * terms[:, upper[1]], ~rows.new, sample_weight=weight).coef_[0]
    return replace(plain, low=low, high=high, rule=rule)


def _with_cuts(novelty: Novelty, familiar: Floats) -> Novelty:
    """Cuts that call at most FALSE_ALARMS of these spectra, and of others like them, unknown."""
    similarity, n = _similarity(familiar), len(familiar)
    n_alarms = max(0, int(FALSE_ALARMS * (n + 1)) - 1)
    if not novelty.rule.any():
        return replace(novelty, least_similarity=_cut(similarity, n_alarms))
    least_similarity = _cut(similarity, int(_FAR * n))
    near = similarity >= least_similarity
    least_score = _cut(novelty.score(familiar[near]), max(0, n_alarms - int((~near).sum())))
    return replace(novelty, least_similarity=least_similarity, least_score=least_score)


def _cut(values: NDArray[Any], n_below: int) -> float:
    """A little under the value, so that rounding cannot put its ties below it."""
    return float(np.sort(values)[n_below]) - 1e-5


def _detection(detectors: list[Novelty], rotations: list[_Rotation], n_classes: int) -> NDArray[np.float64]:
    flagged, seen = np.zeros((2, n_classes))
    for detector, r in zip(detectors, rotations, strict=True):
        unknown = _with_cuts(detector, r.clues[~r.new]).unknown(r.clues[r.new])
        flagged += np.bincount(r.y[r.new], unknown, n_classes)
        seen += np.bincount(r.y[r.new], minlength=n_classes)
    return flagged / np.maximum(seen, 1)
