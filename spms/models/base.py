"""The interface that every model family implements, and what passes through it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spms.methods.space import Config, Space

N_FOLDS = 5
POOL = -1  # the class and the fold of an unlabeled row
_BOOSTING_CHECKPOINTS = 20

State = dict[str, NDArray[Any]]  # a trained model as plain numeric arrays, which safetensors can store


@dataclass(frozen=True)
class Budget:
    """How long one fit may train. Set by the preset, never tuned."""

    epochs: int
    min_steps: int  # floor on an epoch's steps
    boosting_rounds: int
    trees: int

    @property
    def rounds_per_checkpoint(self) -> int:
        """Boosting is scored on its validation rows after this many rounds."""
        return -(-self.boosting_rounds // _BOOSTING_CHECKPOINTS)


@dataclass(frozen=True)
class Member:
    """One fit: the inner fold that it holds out (None trains on every labeled row), and its seed."""

    fold: int | None
    seed: int


@dataclass(frozen=True)
class Split:
    """Row numbers of a Development."""

    train: NDArray[np.intp]
    validation: NDArray[np.intp]
    pool: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Development:
    """All that a fit may see. The test fold, and pool rows tied to it, are not in it."""

    x: NDArray[np.float32]  # (n_rows, n_peaks), >= 0, scaled so that a typical base peak is 1
    y: NDArray[np.int64]  # class number, or POOL
    fold: NDArray[np.int8]  # inner fold, or POOL
    bundle: NDArray[np.int64]  # rows of one bundle are identical or share a group
    n_classes: int

    def split(self, fold: int | None) -> Split:
        """Hold out one inner fold, and withhold the pool rows that are tied to it."""
        labeled = self.y != POOL
        held = self.fold == fold if fold is not None else np.zeros_like(labeled)
        tied = np.isin(self.bundle, self.bundle[held])
        return Split(np.flatnonzero(labeled & ~held), np.flatnonzero(held), np.flatnonzero(~labeled & ~tied))

    def scored(self, fold: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.fold == fold)

    def arrays(self) -> list[NDArray[Any]]:
        """All that a fit on this data can depend on."""
        return [self.x, self.y, self.fold, self.bundle]


@dataclass(frozen=True)
class Fitted:
    state: State
    proba: NDArray[np.float32]  # (n_validation, n_classes), from the kept checkpoint
    # Per-epoch series of equal length: val_macro_f1 and, for networks, cross_entropy, consistency, weight
    # and gate_fraction. Empty for a model without checkpoints.
    history: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int | None = None  # index into the history, from zero
    pruned: bool = False
    note: str = ""  # a departure that the results must state, such as an approximation


class Family(ABC):
    """A kind of model. Fits run on one thread, and are a pure function of their arguments."""

    deterministic = False  # the seed changes nothing, so it is fitted once
    checkpointed = False  # chooses a checkpoint on validation rows; without any, it keeps the last
    stacked = False  # trains several members faster together than apart

    @abstractmethod
    def space(self, budget: Budget) -> Space:
        """What tuning searches."""

    @abstractmethod
    def default(self, budget: Budget) -> Config:
        """The untuned recipe and first trial. It lies within the space, and may hold more keys."""

    def resolve(self, config: Config) -> Config:
        """Turn a point drawn from the space into the configuration to train, where values depend on others."""
        return config

    def hardware(self) -> dict[str, str]:
        """The devices and precisions that its fits use in this process, for the record."""
        return {}

    @abstractmethod
    def fit(
        self,
        data: Development,
        config: Config,
        members: Sequence[Member],
        budget: Budget,
        bar: Sequence[float] = (),
    ) -> list[Fitted]:
        """Train each member. A fit whose best score so far is under `bar[epoch]` may stop there as pruned."""

    @abstractmethod
    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        """Class probabilities, (n_rows, n_classes), for rows on the scale of `Development.x`."""
