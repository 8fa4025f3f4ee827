from dataclasses import replace

import numpy as np
import pytest
import torch

from spms.methods import METHODS
from spms.methods.mean_teacher import MeanTeacher
from spms.neural.recipe import Recipe, Run
from spms.neural.train import train


class Toy:
    """Three noisy classes in twelve peaks: 90 training, 60 validation and 150 pool rows."""

    recipe = Recipe(
        epochs=4,
        min_steps=5,
        hidden=(32, 16),
        batch_size=32,
        learning_rate=0.01,
        unlabeled_fraction=0.5,
        noise=0.3,
        ema_decay=0.8,
        objective=MeanTeacher("kl", 0.4),
        consistency_weight=2.0,
        ramp_epochs=2,
    )

    def __init__(self):
        random = np.random.default_rng(0)
        self.y = np.arange(300) % 3
        self.x = (random.random((3, 12))[self.y] * 2 + random.normal(0, 0.7, (300, 12))).astype(np.float32)
        self.y[150:] = -1

    def run(self, seed=0, **changes):
        return replace(Run(seed, np.arange(90), np.arange(90, 150), np.arange(150, 300)), **changes)

    def train(self, runs=None, *, hardware=None, prune_below=(), **changes):
        recipe = replace(self.recipe, **changes)
        return train(self.x, self.y, 3, runs or [self.run()], recipe, hardware=hardware, prune_below=prune_below)


OBJECTIVES = METHODS | {
    "mean_teacher_mse": MeanTeacher("mse"),
    "fixmatch": replace(METHODS["fixmatch"], confidence_threshold=0.5),  # so short a fit never grows sure
}


@pytest.fixture(params=OBJECTIVES)
def objective(request):
    return OBJECTIVES[request.param]


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture(autouse=True)
def one_thread():
    """As in an audit's workers."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
