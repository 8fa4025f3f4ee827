"""What the training loop asks of a semi-supervised term, and what it hands to it. Loads without torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor


class Step(NamedTuple):
    """Spectra are (n_members, n_rows, n_peaks), and log-probabilities (n_members, n_rows, n_classes)."""

    x: Tensor  # the batch, labeled rows first
    unlabeled: slice  # the rows that follow them
    noisy: Tensor  # a copy of x under the recipe's noise
    random: Tensor  # fresh numbers from `Objective.draw`, shaped like x
    log_p: Tensor  # the student's answer to another noisy copy, with dropout; the cross-entropy is taken on it
    student: Callable[[Tensor], Tensor]  # from spectra to log-probabilities, without dropout
    frozen: Callable[[Tensor], Tensor]  # the same, but no gradient reaches the weights
    teacher: Callable[[Tensor], Tensor]  # the moving average of the student's weights; no gradient at all


class Objective(ABC):
    @abstractmethod
    def loss(self, step: Step) -> tuple[Tensor, Tensor]:
        """Each row's loss, and whether the row counts, both (n_members, n_rows).

        The term is the mean of their product, so a row that does not count still counts in the denominator. A GPU
        replays the first call: nothing here may branch on a tensor's values, draw a number or mix members.
        """

    def draw(self, random: np.random.Generator, size: int) -> NDArray[np.floating]:
        """Independent numbers for `Step.random`."""
        return random.standard_normal(size, np.float32)
