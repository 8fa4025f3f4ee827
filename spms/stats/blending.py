"""Combining several models' out-of-fold probabilities, and scaling one model's so that its confidence holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from spms.stats.metrics import confusion, macro_f1

SURE = 0.95  # a first opinion this confident stands
_LEAST = 1e-7  # so that no model can veto a class
_TOWARD_EQUAL = 20.0  # the pull of weights toward their mean, in nats for a squared difference of 1
_TILTS = np.linspace(-0.3, 0.8, 23)
_TILT_BLUR = 0.15
_MAX_CELLS = 1_000_000  # rows times classes; plenty for a handful of weights

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Opinion:
    """A weighted geometric mean: softmax(sum of weight * log p, plus prior * log class size)."""

    weights: tuple[float, ...]
    prior: float

    def logits(self, logs: Floats, sizes: NDArray[np.int64]) -> Floats:
        """From (n_models, n_rows, n_classes) logarithms. It reads as many models as it has weights."""
        pooled = np.einsum("m,mnk->nk", np.array(self.weights, logs.dtype), logs[: len(self.weights)])
        return pooled + (self.prior * _log_sizes(sizes)).astype(logs.dtype)

    def times(self, factor: float) -> Opinion:
        return Opinion(tuple(factor * weight for weight in self.weights), factor * self.prior)


@dataclass(frozen=True)
class Blend:
    """The first few models answer every row; all of them answer the rows on which those are unsure."""

    first: Opinion
    second: Opinion
    sure_sharpness: float

    def first_opinion(self, logs: Floats, sizes: NDArray[np.int64]) -> tuple[Floats, NDArray[np.bool_]]:
        """Probabilities, and the rows on which a second opinion replaces them."""
        logits = self.first.logits(logs, sizes)
        return softmax(self.sure_sharpness * logits, axis=1), _unsure(logits)

    def second_opinion(self, logs: Floats, sizes: NDArray[np.int64]) -> Floats:
        return softmax(self.second.logits(logs, sizes), axis=1)

    def proba(self, logs: Floats, sizes: NDArray[np.int64]) -> Floats:
        proba, unsure = self.first_opinion(logs, sizes)
        proba[unsure] = self.second_opinion(logs[:, unsure], sizes)
        return proba


def logarithm(proba: Floats) -> Floats:
    return np.log(np.maximum(proba, _LEAST))


def fit_blend(logs: Floats, y: NDArray[np.int64], sizes: NDArray[np.int64], n_first: int) -> Blend:
    """Weights by log loss, then a tilt toward rare classes by macro-F1, then a temperature for each opinion."""
    stride = -(-logs[0].size // _MAX_CELLS)
    logs, y = logs[:, ::stride].astype(np.float64), y[::stride]
    first, second = _least_loss(logs[:n_first], y, sizes), _least_loss(logs, y, sizes)
    quick = first.logits(logs, sizes)
    unsure = _unsure(quick)

    def f1(tilt: float) -> float:
        predicted = (second.logits(logs, sizes) - tilt * _log_sizes(sizes)).argmax(axis=1)
        return float(macro_f1(confusion(y, np.where(unsure, predicted, quick.argmax(axis=1)), len(sizes))))

    # Macro-F1 jumps with single rows of a rare class, so take the top of its smoothed curve. Ties go to no tilt.
    blur = np.exp(-0.5 * ((_TILTS[:, None] - _TILTS) / _TILT_BLUR) ** 2)
    smoothed = blur @ [f1(tilt) for tilt in _TILTS] / blur.sum(axis=1)
    second = Opinion(second.weights, second.prior - float(_TILTS[(smoothed - 0.003 * np.abs(_TILTS)).argmax()]))
    return Blend(
        first,
        second.times(sharpness(second.logits(logs[:, unsure], sizes), y[unsure])),
        sharpness(quick[~unsure], y[~unsure]),
    )


def cross_fitted(
    logs: Floats, y: NDArray[np.int64], fold: NDArray[np.int8], sizes: NDArray[np.int64], n_first: int
) -> Floats:
    """Each fold's probabilities from a blend fitted on the other folds, so that their score flatters nothing."""
    proba = np.empty_like(logs[0])
    for held in (fold == k for k in np.unique(fold)):
        proba[held] = fit_blend(logs[:, ~held], y[~held], sizes, n_first).proba(logs[:, held], sizes)
    return proba


def sharpness(logits: Floats, y: NDArray[np.int64]) -> float:
    """The factor on logits under which the top probability best predicts being right; it changes no label.

    A weak prior keeps it near 1 where the rows are few or none is wrong.
    """
    right = logits.argmax(axis=1) == y
    gaps = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)

    def loss(log_factor: float) -> float:
        confidence = 1 / np.exp(np.exp(log_factor) * gaps).sum(axis=1)
        return float(2 * log_factor**2 - np.log(np.where(right, confidence, 1 - confidence) + 1e-9).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))


def _least_loss(logs: Floats, y: NDArray[np.int64], sizes: NDArray[np.int64]) -> Opinion:
    n_models, rows = len(logs), np.arange(len(y))
    terms = np.concatenate([logs, np.broadcast_to(_log_sizes(sizes), logs[:1].shape)])
    of_truth = terms[:, rows, y].sum(axis=1)
    flat = terms.reshape(n_models + 1, -1)

    def loss(values: Floats) -> tuple[float, Floats]:
        log_proba = log_softmax((values @ flat).reshape(len(y), -1), axis=1)
        apart = np.append(values[:-1] - values[:-1].mean(), 0.1 * values[-1])
        value = _TOWARD_EQUAL * apart @ apart - log_proba[rows, y].sum()
        pull = 2 * _TOWARD_EQUAL * np.append(apart[:-1], 0.1 * apart[-1])
        return value / len(y), (flat @ np.exp(log_proba).ravel() - of_truth + pull) / len(y)

    start = np.append(np.full(n_models, 1 / n_models), 0)
    # A weight stays above zero, so that a fit on hopeless data still ranks the classes as its models do.
    found = minimize(loss, start, jac=True, bounds=[(1e-3, 5)] * n_models + [(-2, 2)], options={"ftol": 1e-6}).x
    return Opinion(tuple(found[:-1].tolist()), float(found[-1]))


def _unsure(logits: Floats) -> NDArray[np.bool_]:
    return softmax(logits, axis=1).max(axis=1) < SURE


def _log_sizes(sizes: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.log(np.maximum(sizes, 1) / sizes.max())
