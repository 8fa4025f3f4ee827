"""What to train, on which rows, and the schedules that follow from it. Loads without torch."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

NOISE_KINDS = ("additive", "multiplicative", "dropout")

Weights = dict[str, NDArray[Any]]  # one member's float32 parameters, by "<layer>.<name>"
RowLosses = tuple["Tensor", "Tensor"]
Rule = tuple[Callable[[Any], bool], str]  # a test of a setting's value, and what it demands

COUNT: Rule = (lambda value: isinstance(value, Integral) and int(value) >= 1, "an integer of at least 1")
POSITIVE: Rule = (lambda value: isinstance(value, Real) and 0 < float(value) < math.inf, "positive")
NOT_NEGATIVE: Rule = (lambda value: value == 0 or POSITIVE[0](value), "finite and at least 0")
FRACTION: Rule = (lambda value: NOT_NEGATIVE[0](value) and value < 1, "in [0, 1)")
PROBABILITY: Rule = (lambda value: NOT_NEGATIVE[0](value) and value <= 1, "in [0, 1]")


def one_of(*options: object) -> Rule:
    return lambda value: value in options, f"one of {options}"


def check(settings: object, **rules: Rule) -> None:
    for name, (holds, demand) in rules.items():
        if not holds(value := getattr(settings, name)):
            raise ValueError(f"{name} must be {demand}, got {value!r}")


class Step(NamedTuple):
    """What an objective may use. Spectra are (n_members, n_rows, n_peaks); log-probabilities have classes last."""

    x: Tensor  # the batch, labeled rows first
    unlabeled: slice  # the rows that follow them
    noisy: Tensor  # a copy of x under the recipe's noise
    random: Tensor  # fresh numbers from `Objective.draw`, shaped like x
    log_p: Tensor  # the student's answer to another noisy copy, with dropout; the cross-entropy is taken on it
    student: Callable[[Tensor], Tensor]  # from spectra to log-probabilities, without dropout
    frozen: Callable[[Tensor], Tensor]  # the same, but no gradient reaches the weights
    teacher: Callable[[Tensor], Tensor]  # the moving average of the student's weights; no gradient at all


class Objective(ABC):
    """A semi-supervised term of the loss."""

    @abstractmethod
    def loss(self, step: Step) -> RowLosses:
        """Each row's loss, and whether the row counts, both (n_members, n_rows).

        The term is the mean of their product, so a row that does not count still counts in the denominator. A GPU
        replays the first call: nothing here may branch on a tensor's values, draw a number or mix members.
        """

    def draw(self, random: np.random.Generator, size: int) -> NDArray[np.floating]:
        """Independent numbers for `Step.random`."""
        return random.standard_normal(size, np.float32)


@dataclass(frozen=True)
class Recipe:
    """How a stack trains. The defaults switch off all that the methods add, leaving a plain network."""

    epochs: int
    min_steps: int = 1  # floor on an epoch's steps
    hidden: tuple[int, ...] = (256, 128)
    dropout: float = 0.1
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    batch_size: int = 256  # labeled and unlabeled rows together
    balanced: bool = False  # weight the cross-entropy so that every class counts the same
    unlabeled_fraction: float = 0.0
    noise: float = 0.0
    noise_kind: str = "additive"
    ema_decay: float = 0.0
    objective: Objective | None = None
    consistency_weight: float = 0.0  # of the objective's term, beside the cross-entropy
    ramp_epochs: float = 0
    use_pool: bool = True  # False fills the unlabeled part of a batch with training rows, as an empty pool does

    def __post_init__(self) -> None:
        check(self, epochs=COUNT, min_steps=COUNT, batch_size=COUNT, learning_rate=POSITIVE, weight_decay=NOT_NEGATIVE)
        check(self, hidden=(lambda widths: min(widths, default=0) > 1, "one or more widths of at least 2"))
        check(self, dropout=FRACTION, unlabeled_fraction=FRACTION, ema_decay=FRACTION, ramp_epochs=NOT_NEGATIVE)
        check(self, noise_kind=one_of(*NOISE_KINDS), noise=FRACTION if self.noise_kind == "dropout" else NOT_NEGATIVE)
        check(self, balanced=one_of(False, True), use_pool=one_of(False, True))
        check(
            self, consistency_weight=NOT_NEGATIVE if self.objective else (lambda value: value == 0, "0 without a loss")
        )

    @property
    def n_labeled(self) -> int:
        """Labeled rows in a batch."""
        return max(1, round(self.batch_size * (1 - self.unlabeled_fraction)))

    def weight_at(self, epoch: int) -> float:
        """The consistency weight in an epoch, counted from zero."""
        progress = min(epoch / self.ramp_epochs, 1) if self.ramp_epochs else 1
        return self.consistency_weight * math.exp(-5 * (1 - progress) ** 2)

    def decay_at(self, step: int) -> float:
        """The teacher's decay after a step, counted from zero. Early on it is the mean of all students."""
        return min(1 - 1 / (step + 1), self.ema_decay)


def draw_noise(kind: str, level: float, random: np.random.Generator, size: int) -> NDArray[np.floating]:
    """Summands for "additive", else factors. Every kind leaves a peak's expected height as it is."""
    if kind == "dropout":
        return (random.random(size, np.float32) >= level) / np.float32(1 - level)
    normal = level * random.standard_normal(size, np.float32)
    return normal if kind == "additive" else np.exp(normal - level**2 / 2)


def no_rows() -> NDArray[np.intp]:
    return np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Run:
    """One member of a stack: its seed and its row numbers."""

    seed: int
    train: NDArray[np.intp]
    validation: NDArray[np.intp] = field(default_factory=no_rows)
    pool: NDArray[np.intp] = field(default_factory=no_rows)
    initial: Weights = field(default_factory=dict)  # replaces the random start of the parameters it names

    def random(self, purpose: str) -> np.random.Generator:
        """A stream for one purpose, so that more draws for one (a larger pool, say) never shift another."""
        return np.random.default_rng([self.seed, *purpose.encode()])
