"""One member's record: its curves, and the teacher at its best validation macro-F1."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from spms.neural.predict import probabilities
from spms.neural.recipe import Weights
from spms.stats.metrics import can_choose, confusion, present_macro_f1


class Checkpoints:
    """Without validation rows of most classes the latest teacher is kept. A teacher that is not finite never is."""

    def __init__(self, weights: Weights, x: NDArray[np.float32], y: NDArray[np.int64], device: torch.device) -> None:
        self._x, self._y, self._device = x, y, device
        self.weights = weights  # the untrained start, until an epoch ends with finite weights
        self.proba = probabilities(weights, x, device)  # of the validation rows, from `weights`
        self._chooses = can_choose(y, self.proba.shape[1])
        self.history: dict[str, list[float]] = {}
        self.best_epoch = 0
        self.best_score = -math.inf
        self.diverged = False
        self.pruned = False

    def add(self, epoch: int, weights: Weights, curves: dict[str, float], prune_below: Sequence[float]) -> None:
        proba = probabilities(weights, self._x, self._device)
        self.diverged = not all(np.isfinite(array).all() for array in (proba, *weights.values()))
        score = 0.0
        if len(self._y):
            if not self.diverged:
                score = float(present_macro_f1(confusion(self._y, proba.argmax(1), proba.shape[1])))
            curves = {"val_macro_f1": score} | curves
        if not self.diverged and (score > self.best_score or not self._chooses):
            self.weights, self.proba, self.best_epoch, self.best_score = weights, proba, epoch, score
        for name, value in curves.items():
            self.history.setdefault(name, []).append(value)
        self.pruned = len(self._y) > 0 and epoch < len(prune_below) and self.best_score < prune_below[epoch]

    @property
    def stopped(self) -> bool:
        return self.diverged or self.pruned
