"""FixMatch (Sohn et al. 2020): a confident answer to a weakly perturbed spectrum labels a strongly perturbed copy.

The paper's perturbations are for images. Here the weak one is the recipe's noise, which the labeled rows get too. The
strong one loses peaks and rescales the others, as laser shots on like particles do; no peak moves to another m/z.
Further departures: the weight is ramped up, and the optimizer and the unlabeled share of a batch are the recipe's.
"""
# ruff: noqa: RUF012

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spms.methods.base import Curve, Method, weighted
from spms.methods.space import Config, Range
from spms.neural.recipe import FRACTION, NOT_NEGATIVE, PROBABILITY, RowLosses, Step, check, draw_noise


@dataclass(frozen=True)
class FixMatch(Method):
    confidence_threshold: float = 0.95
    strong_dropout: float = 0.3  # the share of peaks that is lost
    strong_scatter: float = 0.3  # the standard deviation of the logarithm of each other peak's factor

    def __post_init__(self) -> None:
        check(self, confidence_threshold=PROBABILITY, strong_dropout=FRACTION, strong_scatter=NOT_NEGATIVE)

    def loss(self, step: Step) -> RowLosses:
        weak = step.noisy[:, step.unlabeled]
        strong = weak * step.random[:, step.unlabeled]  # on top of the weak one, so it is the stronger at any setting
        confidence, label = step.frozen(weak).exp().max(-1)
        return -step.student(strong).gather(-1, label[..., None])[..., 0], confidence >= self.confidence_threshold

    def draw(self, random: np.random.Generator, size: int) -> NDArray[np.floating]:
        kept = draw_noise("dropout", self.strong_dropout, random, size)
        return kept * draw_noise("multiplicative", self.strong_scatter, random, size)

    recipe = {"noise": 0.1}
    space = {
        "consistency_weight": Range(0.1, 5.0, log=True),
        "confidence_threshold": Range(0.5, 0.99),
        "strong_dropout": Range(0.05, 0.6),
        "strong_scatter": Range(0.05, 1.0, log=True),
    }

    title = "FixMatch"
    help = (
        "A network that also learns to keep its confident answers when unlabeled spectra lose peaks and change height."
    )
    term = "consistency loss"
    idea = "consistency"
    idle = "the strong perturbation, gate and ramp"
    settings = {
        "consistency_weight": "Consistency weight",
        "ema_decay": "Moving average's decay",
        "confidence_threshold": "Confidence gate",
        "strong_dropout": "Share of peaks lost, strong copy",
        "strong_scatter": "Scatter of heights, strong copy",
    }
    curves = {
        "consistency": Curve(
            "Consistency loss",
            "The error on a strongly perturbed spectrum, against the answer to a weakly perturbed one.",
        ),
        "gate_fraction": Curve("Confidence gate", "Only answers that are confident enough count as labels."),
    }

    def describe(self, config: Config) -> str:
        return (
            "a cross-entropy between the class predicted for a noisy spectrum and the prediction for a strongly "
            f"perturbed copy ({config['strong_dropout']:.0%} of peaks dropped, log-normal scatter of "
            f"{config['strong_scatter']:.2g}) {weighted(config)} and gated at a confidence of "
            f"{config['confidence_threshold']:.2g}"
        )
