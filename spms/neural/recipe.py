"""What to train, on which rows, and the schedules that follow from it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

NOISE_KINDS = ("additive", "multiplicative", "dropout")
LOSSES = ("kl", "mse")

Weights = dict[str, NDArray[Any]]  # one member's float32 parameters, by "<layer>.<name>"


@dataclass(frozen=True)
class Recipe:
    """How a stack trains. The defaults switch every part of Mean Teacher off, leaving a plain network."""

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
    consistency_loss: str | None = None  # None: the teacher is never asked, so nothing is measured either
    consistency_weight: float = 0.0
    ramp_epochs: float = 0
    confidence_threshold: float = 0.0
    use_pool: bool = True  # False fills the unlabeled part of a batch with training rows, as an empty pool does

    def __post_init__(self) -> None:
        rules: dict[str, tuple[bool, str]] = {
            "hidden": (len(self.hidden) > 0 and min(self.hidden) > 1, "one or more widths of at least 2"),
            "learning_rate": (self.learning_rate > 0, "positive"),
            "noise_kind": (self.noise_kind in NOISE_KINDS, f"one of {NOISE_KINDS}"),
            "consistency_loss": (
                self.consistency_loss in LOSSES or (self.consistency_loss is None and not self.consistency_weight),
                f"one of {LOSSES}",
            ),
            "confidence_threshold": (0 <= self.confidence_threshold <= 1, "in [0, 1]"),
        }
        for name in ("epochs", "min_steps", "batch_size"):
            value = getattr(self, name)
            rules[name] = (isinstance(value, int | np.integer) and int(value) >= 1, "an integer of at least 1")
        for name in ("weight_decay", "noise", "consistency_weight", "ramp_epochs"):
            rules[name] = (0 <= getattr(self, name) < math.inf, "finite and at least 0")
        shares = ["dropout", "unlabeled_fraction", "ema_decay"] + ["noise"] * (self.noise_kind == "dropout")
        for name in shares:
            rules[name] = (0 <= getattr(self, name) < 1, "in [0, 1)")
        for name, (holds, rule) in rules.items():
            if not holds:
                raise ValueError(f"{name} must be {rule}, got {getattr(self, name)!r}")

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
