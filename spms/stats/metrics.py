"""Scores from confusion matrices. Leading axes are kept, so that one call scores many seeds or resamples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def confusion(y: NDArray[Any], predicted: NDArray[Any], n_classes: int) -> NDArray[np.int64]:
    """Counts by (true class, predicted class)."""
    cells = y.astype(np.int64) * n_classes + predicted
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def class_f1(counts: NDArray[Any]) -> NDArray[np.float64]:
    """F1 of each class from (..., true, predicted) counts; NaN for a class in neither."""
    with np.errstate(invalid="ignore"):
        return 2 * np.diagonal(counts, axis1=-2, axis2=-1) / (counts.sum(-1) + counts.sum(-2))


def macro_f1(counts: NDArray[Any]) -> NDArray[np.float64]:
    """Mean F1 over the classes that are present or predicted, as in scikit-learn."""
    return np.nanmean(class_f1(counts), axis=-1)


def present_macro_f1(counts: NDArray[Any]) -> NDArray[np.float64]:
    """Mean F1 over the classes that are present."""
    return np.mean(class_f1(counts), axis=-1, where=counts.sum(-1) > 0)


def can_choose(y: NDArray[Any], n_classes: int) -> bool:
    """Whether these rows may choose a checkpoint. Rows of a few classes would choose one that favors those classes."""
    return 4 * len(np.unique(y)) >= 3 * n_classes


def accuracy(counts: NDArray[Any]) -> NDArray[np.float64]:
    return np.trace(counts, axis1=-2, axis2=-1) / counts.sum((-2, -1))


def balanced_accuracy(counts: NDArray[Any]) -> NDArray[np.float64]:
    """Mean recall over the classes that are present."""
    with np.errstate(invalid="ignore"):
        return np.nanmean(np.diagonal(counts, axis1=-2, axis2=-1) / counts.sum(-1), axis=-1)
