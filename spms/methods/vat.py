"""Virtual adversarial training (Miyato et al. 2018): the answer should survive the small change that moves it most.

One power iteration finds that change, as in the paper. Departures: its finite difference has a step of 3% of a
spectrum's length, not 1e-6, which bfloat16 would round away; the weight is ramped up; and there is no entropy term.
"""
# ruff: noqa: RUF012

from dataclasses import dataclass

from spms.methods.base import Curve, Method, weighted
from spms.methods.space import Config, Range
from spms.neural.recipe import POSITIVE, RowLosses, Step, check

XI = 0.03  # the step of the finite difference, in the unit of `radius`


@dataclass(frozen=True)
class Vat(Method):
    radius: float = 0.2  # the paper's epsilon, as a share of a transformed spectrum's length

    def __post_init__(self) -> None:
        check(self, radius=POSITIVE)

    def loss(self, step: Step) -> RowLosses:
        import torch

        log_q = step.frozen(step.x)
        q, length = log_q.exp(), step.x.norm(dim=-1, keepdim=True)

        def divergence(log_p: torch.Tensor) -> torch.Tensor:
            return (q * (log_q - log_p)).sum(-1)

        def moved(direction: torch.Tensor, distance: float) -> torch.Tensor:
            unit = torch.nn.functional.normalize(direction, dim=-1, eps=1e-18)  # a sure row's gradient is tiny
            return step.x + distance * length * unit

        probe = moved(step.random, XI).requires_grad_()
        (steepest,) = torch.autograd.grad(divergence(step.frozen(probe)).sum(), probe)
        loss = divergence(step.student(moved(steepest, self.radius)))
        return loss, torch.ones_like(loss)

    space = {"consistency_weight": Range(0.1, 5.0, log=True), "radius": Range(0.02, 0.5, log=True)}

    title = "VAT"
    help = "A network that also learns to keep its answer to an unlabeled spectrum under the worst small change to it."
    term = "adversarial loss"
    idea = "adversarial smoothing"
    idle = "the size of the change and the ramp"
    settings = {
        "consistency_weight": "Adversarial weight",
        "ema_decay": "Moving average's decay",
        "radius": "Size of the adversarial change",
    }
    curves = {
        "consistency": Curve("Adversarial loss", "How far the worst small change to a spectrum moves the answer.")
    }

    def describe(self, config: Config) -> str:
        return (
            f"a virtual adversarial loss (KL divergence under a change of {config['radius']:.0%} of a transformed "
            f"spectrum's length, found by one power iteration) {weighted(config)}"
        )
