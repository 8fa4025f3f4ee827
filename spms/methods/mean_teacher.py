"""Mean Teacher (Tarvainen and Valpola 2017): the student should agree with the moving average of its weights.

As in the study, and unlike the paper, the divergence is KL by default, only rows on which the teacher is confident
count, and the teacher has no dropout.
"""
# ruff: noqa: RUF012

from dataclasses import dataclass

from spms.methods.base import Curve, Method, weighted
from spms.methods.space import Choice, Config, Range
from spms.neural.recipe import PROBABILITY, RowLosses, Step, check, one_of

LOSSES = {"kl": "KL divergence", "mse": "squared error"}
_MSE_WEIGHT = 4.0  # squared error on probabilities pulls several times less than KL at the same weight


@dataclass(frozen=True)
class MeanTeacher(Method):
    consistency_loss: str = "kl"
    confidence_threshold: float = 0.5

    def __post_init__(self) -> None:
        check(self, consistency_loss=one_of(*LOSSES), confidence_threshold=PROBABILITY)

    def loss(self, step: Step) -> RowLosses:
        log_p, log_q = step.log_p, step.teacher(step.noisy)
        q = log_q.exp()
        terms = q * (log_q - log_p) if self.consistency_loss == "kl" else (log_p.exp() - q) ** 2
        return terms.sum(-1), q.amax(-1) >= self.confidence_threshold

    recipe = {"consistency_weight": 1.37}
    space = {
        "consistency_weight": Range(0.25, 10.0, log=True),
        "consistency_loss": Choice(tuple(LOSSES)),
        "confidence_threshold": Range(0.0, 0.95),
    }
    scarce = {
        "learning_rate": 0.002,
        "noise": 0.3,
        "ema_decay": 0.99,
        "consistency_loss": "mse",
        "consistency_weight": 3.0,
        "confidence_threshold": 0.0,
    }

    def resolve(self, config: Config) -> Config:
        """The weight's range is KL's; squared error gets the same range, moved up."""
        if config["consistency_loss"] == "mse":
            return config | {"consistency_weight": config["consistency_weight"] * _MSE_WEIGHT}
        return config

    title = "Mean Teacher"
    help = "A network that also learns to give the same answer on noisy copies of unlabeled spectra."
    term = "consistency loss"
    idea = "consistency"
    idle = "the loss, gate and ramp"
    average = "teacher"
    values = LOSSES
    settings = {
        "consistency_weight": "Consistency weight",
        "ema_decay": "Teacher's EMA decay",
        "confidence_threshold": "Confidence gate",
    }
    curves = {
        "consistency": Curve(
            "Consistency loss", "How far student and teacher disagree on two noisy copies of a spectrum."
        ),
        "gate_fraction": Curve(
            "Confidence gate", "Only spectra on which the teacher is confident enough count in the consistency loss."
        ),
    }

    def describe(self, config: Config) -> str:
        return (
            f"a consistency loss ({LOSSES[config['consistency_loss']]}) {weighted(config)} "
            f"and gated at a teacher confidence of {config['confidence_threshold']:.2g}"
        )
