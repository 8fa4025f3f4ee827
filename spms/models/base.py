"""The interface that every model family implements, and what passes through it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spms.methods.space import Config, Space
from spms.neural.recipe import no_rows
from spms.stats import N_FOLDS

POOL = -1  # the class and the fold of an unlabeled row
_BOOSTING_CHECKPOINTS = 20
_CHECKPOINT_ROWS = 1000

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


@dataclass(frozen=True, eq=False)
class Split:
    """The rows of a Development that one fit uses, by their part in it."""

    train: NDArray[np.intp]
    checkpoint: NDArray[np.intp] = field(default_factory=no_rows)  # they choose it; without any, the last is kept
    scored: NDArray[np.intp] = field(default_factory=no_rows)  # predicted once training has ended
    pool: NDArray[np.intp] = field(default_factory=no_rows)  # their labels, if they have any, are never looked at

    def blind(self) -> Self:
        """So that the scored rows choose nothing."""
        return replace(self, checkpoint=no_rows())

    def known(self, y: NDArray[np.int64]) -> Self:
        """Without the scored rows of classes that it does not train on, which no model could get right."""
        return replace(self, scored=self.scored[np.isin(y[self.scored], y[self.train])])


@dataclass(frozen=True)
class Member:
    """One fit."""

    split: Split
    seed: int
    fold: int | None = None  # for the record: the inner fold that it holds out


@dataclass(frozen=True, eq=False)
class Development:
    """All that a fit may see. The test fold, and pool rows tied to it, are not in it."""

    x: NDArray[np.float32]  # (n_rows, n_peaks), >= 0, scaled so that a typical base peak is 1
    y: NDArray[np.int64]  # class number, or POOL
    fold: NDArray[np.int8]  # inner fold, or POOL
    bundle: NDArray[np.int64]  # rows of one bundle are identical or share a group
    n_classes: int

    def split(self, fold: int | None) -> Split:
        """Hold out one inner fold, for the checkpoint and the score, and withhold the pool rows that are tied to it."""
        labeled = self.y != POOL
        held = self.fold == fold if fold is not None else np.zeros_like(labeled)
        tied, rows = np.isin(self.bundle, self.bundle[held]), np.flatnonzero(held)
        return Split(np.flatnonzero(labeled & ~held), rows, rows, np.flatnonzero(~labeled & ~tied))

    def member(self, fold: int | None, seed: int) -> Member:
        return Member(self.split(fold), seed, fold)

    def stopping_early(self, member: Member) -> Member:
        """Its checkpoint is chosen on a part of the next fold, as in plans of the protocol's first revision."""
        train = member.split.train
        following = self.fold[train] == ((member.seed if member.fold is None else member.fold) + 1) % N_FOLDS
        bundles = np.unique(self.bundle[train[following]])[:: max(1, following.sum() // _CHECKPOINT_ROWS)]
        choosing = np.isin(self.bundle[train], bundles)
        return replace(member, split=replace(member.split, train=train[~choosing], checkpoint=train[choosing]))

    def without_folds(self) -> Self:
        """For fits that the caller calibrates: with its rows in a single fold, no family spends fits on that."""
        return replace(self, fold=np.zeros_like(self.fold))


@dataclass(frozen=True)
class Fitted:
    state: State
    # Per-epoch series of equal length: val_macro_f1 and, for networks, cross_entropy, consistency, weight
    # and gate_fraction. Empty for a model without checkpoints.
    history: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int | None = None  # index into the history, from zero
    pruned: bool = False
    note: str = ""  # a departure that the results must state, such as an approximation
    proba: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # of the scored rows


@dataclass(frozen=True)
class Outcome:
    """Of members that trained together."""

    fits: list[Fitted]
    scores: list[float]  # each one's macro-F1 on its scored rows; NaN where it has none
    seconds: float
    environment: dict[str, str]


class Family(ABC):
    """A kind of model. Fits run on one thread, and are a pure function of their arguments."""

    deterministic = False  # the seed changes nothing, so it is fitted once
    checkpointed = False  # chooses a checkpoint on the split's rows for that
    stacked = False  # trains several members faster together than apart

    def space(self, budget: Budget) -> Space:
        """What tuning searches; nothing, for a fixed recipe."""
        return {}

    @abstractmethod
    def default(self, budget: Budget) -> Config:
        """The untuned recipe and first trial. It lies within the space, and may hold more keys."""

    def resolve(self, config: Config) -> Config:
        """Turn a point drawn from the space into the configuration to train, where values depend on others."""
        return config

    def hardware(self) -> dict[str, str]:
        """The devices and precisions that its fits use in this process, for the record."""
        return {}

    def fit(
        self,
        data: Development,
        config: Config,
        members: Sequence[Member],
        budget: Budget,
        prune_below: Sequence[float] = (),
    ) -> list[Fitted]:
        """Train each member, and predict its scored rows."""
        fits = []
        for member, fit in zip(members, self.train(data, config, members, budget, prune_below), strict=True):
            x = data.x[member.split.scored]
            proba = self.predict(fit.state, config, x) if len(x) else np.zeros((0, data.n_classes), np.float32)
            fits.append(replace(fit, proba=proba))
        return fits

    @abstractmethod
    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        """One for each member. A fit whose best score so far is under `prune_below[epoch]` may stop as pruned."""

    @abstractmethod
    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        """Class probabilities, (n_rows, n_classes), for rows on the scale of `Development.x`."""
