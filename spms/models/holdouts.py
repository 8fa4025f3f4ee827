"""Splits of a development set other than its inner folds, for the studies."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spms.models.base import Development, Split
from spms.neural.recipe import no_rows


@dataclass(frozen=True, eq=False)
class Holdout:
    """Row numbers. The scored rows choose nothing, and the labels of pool rows are never looked at."""

    train: NDArray[np.intp]
    scored: NDArray[np.intp]
    pool: NDArray[np.intp] = field(default_factory=no_rows)
    validation: NDArray[np.intp] = field(default_factory=no_rows)  # without any, the last checkpoint is kept

    def known(self, y: NDArray[np.int64]) -> Self:
        """Without the scored rows of classes that it does not train on, which no model could get right."""
        return replace(self, scored=self.scored[np.isin(y[self.scored], y[self.train])])


@dataclass(frozen=True, eq=False)
class Holdouts(Development):
    """Here a member's `fold` is a position in `holdouts`."""

    holdouts: tuple[Holdout, ...]

    def split(self, fold: int | None) -> Split:
        assert fold is not None
        holdout = self.holdouts[fold]
        return Split(holdout.train, holdout.validation, holdout.pool)

    def scored(self, fold: int) -> NDArray[np.intp]:
        return self.holdouts[fold].scored

    def arrays(self) -> list[NDArray[Any]]:
        return [*super().arrays(), *(rows for holdout in self.holdouts for rows in vars(holdout).values())]
