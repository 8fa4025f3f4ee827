"""The plain network and the study's two arms: three search spaces over one training function."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import fields

import numpy as np
import torch
from numpy.typing import NDArray

from spms.methods.space import Choice, Config, Range, Space
from spms.models.base import Budget, Development, Family, Fitted, Member, State
from spms.models.transforms import TRANSFORMS, transform
from spms.neural.checkpoints import Checkpoints
from spms.neural.device import detect, environment
from spms.neural.predict import probabilities
from spms.neural.recipe import LOSSES, NOISE_KINDS, Recipe, Run
from spms.neural.train import train

SHARED = ("transform", "hidden", "dropout", "weight_decay")  # tuned on the plain network, copied to both arms

_STUDY_RAMP = 35  # epochs
_SHORTEST_RAMP, _LONGEST_RAMP = 5, 50
_RAMP_SHARE = 0.95  # of training, at most, so that every trial also trains at its full weight
_STUDY_EPOCHS = 40  # the fewest in which the study's ramp is kept as it is
_MSE_WEIGHT = 4.0  # squared error on probabilities pulls several times less than KL at the same weight
_CHUNK = 2**14  # rows transformed at once in predict


def network_inputs(x: NDArray[np.float32], kind: str) -> NDArray[np.float32]:
    """Transformed spectra whose entries have a root mean square near 1, the unit of additive noise."""
    x = np.ascontiguousarray(x)  # a DataFrame's values come column by column
    signed = x.min(initial=0) < 0  # as in baseline-subtracted spectra, which the estimator accepts
    z = np.copysign(transform(np.abs(x), kind), x) if signed else transform(x, kind)
    return z * np.float32(math.sqrt(x.shape[1]))


def predict_members(
    members: Sequence[State], x: NDArray[np.float32], kind: str, device: torch.device
) -> NDArray[np.float32]:
    """The members' mean probabilities for untransformed spectra, in memory that does not grow with them."""
    means = []
    for chunk in np.split(x, range(_CHUNK, len(x), _CHUNK)):
        inputs = network_inputs(chunk, kind)
        means.append(np.mean([probabilities(weights, inputs, device) for weights in members], axis=0))
    proba = np.concatenate(means)
    if not np.isfinite(proba).all():
        raise FloatingPointError("the network overflowed: intensities lie far beyond those it trained on")
    return proba


def recipe_of(config: Config, budget: Budget) -> Recipe:
    """Any field of Recipe may be a key of the configuration."""
    values: Config = {"epochs": budget.epochs, "min_steps": budget.min_steps}
    values |= {field.name: config[field.name] for field in fields(Recipe) if field.name in config}
    values["hidden"] = tuple(int(width) for width in config["hidden"].split("-"))
    return Recipe(**values)


def fitting_ramp(n_epochs: int, ramp: int = _STUDY_RAMP) -> int:
    """A ramp's length, shortened in proportion where training is too short for the study's."""
    return max(1, min(round(ramp * min(1, n_epochs / _STUDY_EPOCHS)), int(_RAMP_SHARE * n_epochs)))


class Plain(Family):
    """The network alone: no mixed batches, noise or moving average."""

    checkpointed = True
    stacked = True

    def space(self, budget: Budget) -> Space:
        return {
            "transform": Choice(TRANSFORMS),
            "hidden": Choice(("128-64", "256", "256-128", "256-256", "384-192", "256-128-64")),
            "dropout": Range(0.0, 0.5),
            "weight_decay": Range(1e-4, 0.3, log=True),
            "learning_rate": Range(3e-4, 1e-2, log=True),
            "batch_size": Choice((64, 128, 256, 512)),
        }

    def default(self, budget: Budget) -> Config:
        return {
            "transform": "sqrt",
            "hidden": "256-128",
            "dropout": 0.1,
            "weight_decay": 0.01,
            "learning_rate": 0.0022,
            "batch_size": 128,
        }

    def hardware(self) -> dict[str, str]:
        return environment()

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        x = network_inputs(data.x, config["transform"])
        recipe = recipe_of(config, budget)
        runs = []
        for member in members:
            split = member.split
            runs.append(self._prepare(Run(member.seed, split.train, split.checkpoint, split.pool), x, config, budget))
        # The first epochs rank trials by how fast they start, not by where they end, so none is pruned in them.
        grace = fitting_ramp(budget.epochs, _LONGEST_RAMP)
        prune_below = [score if epoch >= grace else -math.inf for epoch, score in enumerate(prune_below)]
        return [_fitted(record) for record in train(x, data.y, data.n_classes, runs, recipe, prune_below=prune_below)]

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        return predict_members([state], x, config["transform"], detect().device)

    def _prepare(self, run: Run, x: NDArray[np.float32], config: Config, budget: Budget) -> Run:
        """A chance to give the run its initial weights."""
        return run


class Control(Plain):
    """Mean Teacher's whole recipe, with a consistency weight of zero."""

    def space(self, budget: Budget) -> Space:
        return {
            "learning_rate": Range(3e-4, 1e-2, log=True),
            "batch_size": Choice((128, 256, 384, 512)),
            "ema_decay": Range(0.9, 0.999),
            "noise": Range(0.02, 0.7, log=True),
            "noise_kind": Choice(NOISE_KINDS),
            "unlabeled_fraction": Range(0.2, 0.7),
        }

    def default(self, budget: Budget) -> Config:
        return super().default(budget) | {
            "batch_size": 256,
            "ema_decay": 0.974,
            "noise": 0.2,
            "noise_kind": "dropout",
            "unlabeled_fraction": 0.5,
            "consistency_weight": 0.0,
            "consistency_loss": "kl",
            "confidence_threshold": 0.5,
            "ramp_epochs": fitting_ramp(budget.epochs),
        }


class MeanTeacher(Control):
    def space(self, budget: Budget) -> Space:
        shortest, longest = (fitting_ramp(budget.epochs, ramp) for ramp in (_SHORTEST_RAMP, _LONGEST_RAMP))
        return super().space(budget) | {
            "consistency_weight": Range(0.25, 10.0, log=True),
            "consistency_loss": Choice(LOSSES),
            "confidence_threshold": Range(0.0, 0.95),
            "ramp_epochs": Range(shortest, longest, integer=True),
        }

    def default(self, budget: Budget) -> Config:
        return super().default(budget) | {"consistency_weight": 1.37}

    def resolve(self, config: Config) -> Config:
        """The weight's range is KL's; squared error gets the same range, moved up."""
        if config["consistency_loss"] == "mse":
            return config | {"consistency_weight": config["consistency_weight"] * _MSE_WEIGHT}
        return config


def _fitted(record: Checkpoints) -> Fitted:
    note = "A fit diverged, and its best checkpoint before that was kept." if record.diverged else ""
    return Fitted(record.weights, record.history, record.best_epoch, record.pruned, note)
