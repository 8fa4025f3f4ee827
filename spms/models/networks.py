"""The plain network and a method's two arms: three search spaces over one training function."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields, replace

import numpy as np
import torch
from numpy.typing import NDArray

from spms.methods import METHODS, Method
from spms.methods.space import Choice, Config, Range, Space
from spms.models.base import Budget, Development, Family, Fitted, Member, State
from spms.models.transforms import TRANSFORMS, transform
from spms.neural.device import detect, environment
from spms.neural.network import probabilities
from spms.neural.recipe import NOISE_KINDS, Recipe, Run
from spms.neural.train import train

SHARED = ("transform", "hidden", "dropout", "weight_decay")  # tuned on the plain network, copied to both arms

_STUDY_RAMP = 35  # epochs
_SHORTEST_RAMP, _LONGEST_RAMP = 5, 50
_RAMP_SHARE = 0.95  # of training, at most, so that every trial also trains at its full weight
_STUDY_EPOCHS = 40  # the fewest in which the study's ramp is kept as it is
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


def recipe_of(settings: Config, method: Method | None) -> Recipe:
    """From the settings that are fields of `Recipe` or of the method."""

    def among(kind: Method | type[Recipe]) -> Config:
        return {field.name: settings[field.name] for field in fields(kind) if field.name in settings}

    return Recipe(**among(Recipe), objective=method and replace(method, **among(method)))


def fitting_ramp(n_epochs: int, ramp: int = _STUDY_RAMP) -> int:
    """A ramp's length, shortened in proportion where training is too short for the study's."""
    return max(1, min(round(ramp * min(1, n_epochs / _STUDY_EPOCHS)), int(_RAMP_SHARE * n_epochs)))


class Plain(Family):
    """The network alone: no mixed batches, noise or moving average."""

    checkpointed = True
    stacked = True
    method: Method | None = None
    other_settings: tuple[str, ...] = ("transform",)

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

    def recipe(self, config: Config, budget: Budget) -> Recipe:
        """A configuration may set the transform and any field of `Recipe` or of the method, and nothing else."""
        default = {"epochs": budget.epochs, "min_steps": budget.min_steps} | self.default(budget)
        settings = default | config
        typed = [*fields(Recipe), *(fields(self.method) if self.method else ())]
        known = {*self.other_settings, *(field.name for field in typed)} - {"objective"}
        if unknown := sorted(set(settings) - known):
            raise ValueError(f"unknown setting {', '.join(unknown)}; this network has {', '.join(sorted(known))}")
        if not re.fullmatch(r"\d+(-\d+)*", hidden := str(settings["hidden"])):
            raise ValueError(f"hidden must be widths as in '256-128', got {hidden!r}")
        return recipe_of(settings | {"hidden": tuple(map(int, hidden.split("-")))}, self.method)

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        recipe, x = self.recipe(config, budget), network_inputs(data.x, config["transform"])
        runs = []
        for member in members:
            split = member.split
            runs.append(self._prepare(Run(member.seed, split.train, split.checkpoint, split.pool), x, config, budget))
        # The first epochs rank trials by how fast they start, not by where they end, so none is pruned in them.
        grace = fitting_ramp(budget.epochs, _LONGEST_RAMP)
        prune_below = [score if epoch >= grace else -math.inf for epoch, score in enumerate(prune_below)]
        for record in train(x, data.y, data.n_classes, runs, recipe, prune_below=prune_below):
            note = "A fit diverged, and its best checkpoint before that was kept." if record.diverged else ""
            yield Fitted(record.weights, record.history, record.best_epoch, record.pruned, note)

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        return predict_members([state], x, config["transform"], detect().device)

    def _prepare(self, run: Run, x: NDArray[np.float32], config: Config, budget: Budget) -> Run:
        """A chance to give the run its initial weights."""
        return run


class Control(Plain):
    """A method's whole recipe, with its term switched off."""

    method: Method

    def __init__(self, method: str) -> None:
        self.method = METHODS[method]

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
        return self._switched_on(budget) | self.method.off

    def _switched_on(self, budget: Budget) -> Config:
        shared = {
            "batch_size": 256,
            "ema_decay": 0.974,
            "noise": 0.2,
            "noise_kind": "dropout",
            "unlabeled_fraction": 0.5,
            "consistency_weight": 1.0,
            "ramp_epochs": fitting_ramp(budget.epochs),
        }
        return super().default(budget) | shared | asdict(self.method) | self.method.recipe


class SemiSupervised(Control):
    """The control, with the method's term switched on and its settings searched too."""

    def space(self, budget: Budget) -> Space:
        shortest, longest = (fitting_ramp(budget.epochs, ramp) for ramp in (_SHORTEST_RAMP, _LONGEST_RAMP))
        return super().space(budget) | self.method.space | {"ramp_epochs": Range(shortest, longest, integer=True)}

    def default(self, budget: Budget) -> Config:
        return self._switched_on(budget)

    def scarce(self, budget: Budget) -> Config:
        """For a few labels a class. It is fixed beforehand, since choosing settings would take more labels."""
        longer = {"ramp_epochs": 0.3 * budget.epochs, "min_steps": round(2.5 * budget.min_steps)}
        return self.default(budget) | longer | self.method.scarce

    def resolve(self, config: Config) -> Config:
        return self.method.resolve(config)
