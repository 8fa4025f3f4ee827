from dataclasses import replace

import numpy as np
import pytest
import torch

from spms.neural.device import detect
from spms.neural.recipe import Recipe, Run
from spms.neural.sampling import Batches, Noise

EXACT = detect("cpu", "float32")
ROWS = np.arange(100, dtype=np.float32)[:, None]  # a spectrum is its own row number
Y = (np.arange(100) % 4 == 0).astype(np.int64)
RUN = Run(0, np.arange(40), np.arange(40, 60), np.arange(60, 100))
RECIPE = Recipe(epochs=1, batch_size=16, unlabeled_fraction=0.5)


def epoch(run=RUN, **changes):
    """Row numbers, labels and weights, each (n_steps, n_rows)."""
    steps = Batches(ROWS, Y, [run], replace(RECIPE, **changes), EXACT).epoch()
    return [torch.stack(part).flatten(1).numpy() for part in zip(*steps, strict=True)]


def test_an_epoch_is_one_pass_with_a_floor_on_its_steps():
    rows, labels, _ = epoch()
    assert sorted(rows[:, :8].ravel()) == list(RUN.train)
    assert sorted(rows[:, 8:].ravel()) == list(RUN.pool)
    assert np.array_equal(labels, Y[rows[:, :8].astype(int)])
    assert len(epoch(min_steps=12)[0]) == 12


def test_without_a_pool_training_rows_take_its_place_and_the_labeled_draws_stay():
    for rows, _, _ in (epoch(use_pool=False), epoch(replace(RUN, pool=RUN.pool[:0]))):
        assert set(rows.ravel()) == set(RUN.train)
        assert np.array_equal(rows[:, :8], epoch()[0][:, :8])


def test_balanced_classes_carry_equal_weights_of_the_same_total():
    _, labels, weights = epoch(balanced=True)
    assert [weights[labels == label].sum() for label in (0, 1)] == pytest.approx([2.5, 2.5])


@pytest.mark.parametrize(
    ("kind", "variance"), [("additive", 0.09), ("multiplicative", np.exp(0.09) - 1), ("dropout", 0.3 / 0.7)]
)
def test_noise_is_unbiased_and_independent_between_draws_and_members(kind, variance):
    recipe = replace(RECIPE, batch_size=256, noise=0.3, noise_kind=kind)
    noise = Noise([RUN, replace(RUN, seed=1)], recipe, 200, EXACT)
    views = torch.cat([noise.perturb(torch.ones(2, 256, 200)) for _ in range(2)]).flatten(1).numpy()
    assert views.mean(1) == pytest.approx(1, abs=0.01)
    assert views.var(1) == pytest.approx(variance, rel=0.05)
    assert np.corrcoef(views) == pytest.approx(np.eye(4), abs=0.02)


def test_dropout_drops_at_its_rate():
    masks = Noise([RUN], replace(RECIPE, batch_size=256, dropout=0.25), 1, EXACT).masks()
    assert [float((mask == 0).float().mean()) for mask in masks] == pytest.approx([0.25] * 2, abs=0.01)
