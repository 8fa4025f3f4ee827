"""How a scored set's particles fall into classes and groups, and so how much it can show of each class."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

Floats = NDArray[np.float64]

MIN_GROUPS = 5  # with fewer there is no verdict
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Design:
    """Arrays have an entry for each class that has particles."""

    sizes: Floats
    spread: Floats  # the number of equal groups that the class's groups are worth (Kish)
    weights: Floats  # in the score
    crossing: Floats  # how many classes share one of its groups
    n_groups: int
    freedom: float  # of a variance between groups

    @property
    def few_groups(self) -> bool:
        """Also where a few large groups hold nearly everything."""
        return self.n_groups < MIN_GROUPS or self.freedom < MIN_GROUPS / 2

    def effective_sizes(self, variance: float, independent: Floats, level: float) -> Floats:
        """The independent particles that each class is worth, as in Korn and Graubard's interval.

        `variance` is that between groups, and `independent` each class's part if particles were independent. They
        measure the correlation within groups, of which the upper bound at this `level` is taken. A class of few groups
        cannot show that correlation, so it is at least that of one pseudo-group whose particles are all right or all
        wrong together, shared out to the classes that have the fewest groups and to those that vary most.
        """
        in_class = self.sizes / self.spread
        in_group = in_class * self.crossing
        measured = 0.0
        if (utmost := independent @ (in_group - 1)) > 0:
            unsure = self.freedom / chdtri(self.freedom, level)
            measured = float(np.clip((variance - independent.sum()) * unsure / utmost, 0, 1))
        doubt = self.spread**-2 * np.stack([np.ones(len(self.sizes)), independent * self.sizes + _TINY])
        assumed = (doubt / doubt.sum(axis=1, keepdims=True)).max(axis=0) / self.spread
        together = in_group if self.few_groups else in_class
        return self.sizes / (1 + np.maximum((in_group - 1) * measured, (together - 1) * assumed))

    def scaled(self, n_particles: int, n_groups: int) -> Self:
        """That of a stratified sample of this size."""
        sizes = np.maximum(self.sizes * n_particles / self.sizes.sum(), 1)
        spread = np.clip(self.spread * n_groups / self.n_groups, 1, sizes)
        freedom = min((self.freedom + 1) * n_groups / self.n_groups - 1, _within_classes(spread))
        return replace(self, sizes=sizes, spread=spread, n_groups=n_groups, freedom=max(freedom, 1))


class Cells:
    """The particles of one class in one group make a cell. Classes and groups are numbered from zero, with no gaps."""

    def __init__(self, y: NDArray[Any], group: NDArray[Any]) -> None:
        self._y, self._sizes = y, np.bincount(y).astype(float)
        n_classes = len(self._sizes)
        codes, self._of_particle, self._counts = np.unique(
            group * n_classes + y, return_inverse=True, return_counts=True
        )
        self._group, self._class = np.divmod(codes, n_classes)
        share = self._counts / self._sizes[self._class]
        squares = np.bincount(self._class, share**2)
        self._lone = share == 1  # the only cell of its class
        # A cell pulls its class's mean toward itself, and keeps this part of its variance (Bell and McCaffrey).
        self._kept = np.where(self._lone, 1, 1 - 2 * share + squares[self._class])
        in_score = np.bincount(self._group, share) / n_classes
        freedom = max(min(1 / (in_score**2).sum() - 1, _within_classes(1 / squares)), 1)
        crossing = np.bincount(self._class, share * np.bincount(self._group)[self._group]).astype(float)
        weights = np.full(n_classes, 1 / n_classes)
        self.design = Design(self._sizes, 1 / squares, weights, crossing, len(in_score), freedom)

    def by_group(self, influence: Floats, f1: Floats) -> Floats:
        """Each group's effect on the score, from each particle's, scaled so that the squares sum to the variance.

        Classes that lie in one group each are compared with each other by their `f1`, as collapsed strata are.
        """
        expected = (np.bincount(self._y, influence) / self._sizes)[self._class] * self._counts
        effect = expected + (np.bincount(self._of_particle, influence) - expected) / np.sqrt(self._kept)
        if (n_lone := self._lone.sum()) > 1:
            lone = f1[self._class[self._lone]] / len(f1)
            effect[self._lone] += (lone - lone.mean()) * np.sqrt(n_lone / (n_lone - 1))
        return np.bincount(self._group, effect).astype(np.float64)


def _within_classes(spread: Floats) -> float:
    """Degrees of freedom: a class spends one on its mean, and those that lie in one group spend one together."""
    return float((spread - 1).sum() + max(int((spread == 1).sum()) - 1, 0))
