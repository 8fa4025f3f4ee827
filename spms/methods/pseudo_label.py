"""Pseudo-Label (Lee 2013): the class that the network now predicts for an unlabeled spectrum is taken as its label.

Departures: the cross-entropy is the softmax's, not a sum over sigmoid units; the weight follows the ramp that all
methods share, not a straight line; there is no pretraining; and a threshold may leave out unsure rows, where the
paper's is zero. The label is predicted without noise or dropout, and learned with both.
"""
# ruff: noqa: RUF012

from dataclasses import dataclass

from spms.methods.base import Curve, Method, weighted
from spms.methods.space import Config, Range
from spms.neural.recipe import PROBABILITY, RowLosses, Step, check


@dataclass(frozen=True)
class PseudoLabel(Method):
    confidence_threshold: float = 0.0

    def __post_init__(self) -> None:
        check(self, confidence_threshold=PROBABILITY)

    def loss(self, step: Step) -> RowLosses:
        confidence, label = step.frozen(step.x[:, step.unlabeled]).exp().max(-1)
        log_p = step.log_p[:, step.unlabeled]
        return -log_p.gather(-1, label[..., None])[..., 0], confidence >= self.confidence_threshold

    space = {"consistency_weight": Range(0.1, 5.0, log=True), "confidence_threshold": Range(0.0, 0.95)}

    title = "Pseudo-Label"
    help = "A network that also learns from its own best guesses at the classes of unlabeled spectra."
    term = "pseudo-label loss"
    idea = "pseudo-labeling"
    idle = "the gate and ramp"
    settings = {
        "consistency_weight": "Pseudo-label weight",
        "ema_decay": "Moving average's decay",
        "confidence_threshold": "Confidence gate",
    }
    curves = {
        "consistency": Curve("Pseudo-label loss", "The training error on unlabeled spectra, against its own guesses."),
        "gate_fraction": Curve("Confidence gate", "Only guesses that are confident enough count as labels."),
    }

    def describe(self, config: Config) -> str:
        threshold = config["confidence_threshold"]
        gate = (
            f"and gated at a confidence of {threshold:.2g}" if threshold else "and applied to every unlabeled spectrum"
        )
        return f"a cross-entropy against its own predicted classes {weighted(config)} {gate}"
