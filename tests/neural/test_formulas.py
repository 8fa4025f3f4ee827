"""The hand-written arithmetic against closed forms and torch's own autograd and optimizer."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from spms.neural.backward import Optimizer
from spms.neural.device import detect
from spms.neural.kernels import BITS, product, rectify_, where_active
from spms.neural.losses import consistency, cross_entropy
from spms.neural.network import Dropout, Stack, initial_weights
from spms.neural.recipe import LOSSES, Recipe
from spms.neural.sampling import Batches, Noise
from spms.neural.train import mean_teacher

EXACT = detect("cpu", "float32")


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def textbook_logits(weights, x, dropout=None, member=0):
    n_hidden = len(weights) // 4
    for layer in range(n_hidden):
        x = functional.linear(x, weights[f"{layer}.weight"], weights[f"{layer}.bias"])
        x = functional.layer_norm(x, x.shape[-1:], weights[f"{layer}.gain"], weights[f"{layer}.shift"]).relu()
        if dropout:
            x = x * (dropout.masks[layer][member] != 0) * dropout.scale
    return functional.linear(x, weights[f"{n_hidden}.weight"], weights[f"{n_hidden}.bias"])


def textbook_consistency(student, teacher, kind, threshold):
    """For logits of shape (n_rows, n_classes)."""
    target = teacher.softmax(1)
    if kind == "kl":
        terms = functional.kl_div(student.log_softmax(1), target, reduction="none")
    else:
        terms = (student.softmax(1) - target) ** 2
    return (terms.sum(1) * (target.amax(1) >= threshold)).mean()


def leaves(weights):
    return {name: torch.tensor(value, requires_grad=True) for name, value in weights.items()}


def test_the_ramp_gives_the_weights_that_the_study_quotes():
    recipe = Recipe(epochs=50, consistency_loss="kl", consistency_weight=1.37, ramp_epochs=35)
    assert round(recipe.weight_at(9), 2) == 0.09
    assert recipe.weight_at(0) == pytest.approx(1.37 * math.exp(-5))
    assert recipe.weight_at(35) == recipe.weight_at(49) == replace(recipe, ramp_epochs=0).weight_at(0) == 1.37


def test_the_decay_starts_as_a_plain_mean():
    recipe = Recipe(epochs=1, ema_decay=0.974)
    assert [recipe.decay_at(step) for step in (0, 1, 3, 38, 1000)] == [0, 0.5, 0.75, 0.974, 0.974]


@pytest.mark.parametrize("kind", LOSSES)
def test_consistency_equals_autograd(kind):
    student, teacher = normal(1, 4, 50).requires_grad_(), normal(1, 4, 50, seed=1)
    expected = textbook_consistency(student[0].T, teacher[0].T, kind, 0.5)
    expected.backward()
    loss, passed, gradient = consistency(student.detach().log_softmax(1), teacher.log_softmax(1), kind, 0.5)
    assert_close(loss[0], expected)
    assert_close(gradient, student.grad)
    assert_close(passed[0], (teacher.softmax(1).amax(1) >= 0.5).float().mean())
    assert 0.1 < passed[0] < 0.9


def test_cross_entropy_is_a_mean_over_the_labeled_rows_alone():
    logits, labels = normal(1, 4, 10).requires_grad_(), torch.tensor([[[0, 3, 1, 1, 2, 0]]])
    expected = functional.cross_entropy(logits[0].T[:6], labels[0, 0])
    expected.backward()
    loss, gradient = cross_entropy(logits.detach().log_softmax(1), labels, torch.full((1, 1, 6), 1 / 6))
    assert_close(loss[0], expected)
    assert_close(gradient, logits.grad)


@pytest.mark.parametrize("dtype", BITS)
def test_the_kernels_equal_their_plain_forms(dtype):
    x, gradient, keep = normal(2, 9, 33).to(dtype), normal(2, 9, 33, seed=1).to(dtype), normal(2, 9, 33, seed=2) > 0
    out = rectify_(x.clone(), -keep.to(BITS[dtype]))
    assert torch.equal(out, x.relu() * keep)
    assert torch.equal(where_active(gradient, out), gradient * (out > 0))
    bias = x[:, :1, :9].contiguous()
    expected = x.double() @ gradient.double().mT + bias
    assert_close(product(x, gradient.mT, bias), expected.to(dtype))


# Rounding to bfloat16 switches a few ReLUs on or off, and each moves a gradient of so few rows a long way.
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.25)])
@pytest.mark.parametrize("hidden", [(24,), (32, 16, 8)])
def test_backward_equals_autograd(toy, hidden, precision, tolerance):
    hardware, runs = detect("cpu", precision), [toy.run(0), toy.run(1)]
    random = np.random.default_rng(0)
    start = [
        {name: value + random.normal(0, 0.2, value.shape).astype(np.float32) for name, value in weights.items()}
        for weights in (initial_weights((12, *hidden, 3), run) for run in runs)
    ]
    dropout = Dropout(Noise(runs, replace(toy.recipe, hidden=hidden, dropout=0.3), 12, hardware).masks(), 1 / 0.7)
    x, d_logits, tape = normal(2, 32, 12), normal(2, 3, 32, seed=1), []
    stack = Stack(start, hardware)
    stack.forward(x.to(hardware.dtype), dropout, tape)
    optimizer = Optimizer(stack, 0.01, 0.0)
    optimizer.backward(tape, d_logits)
    for member, weights in enumerate(map(leaves, start)):
        textbook_logits(weights, x[member], dropout, member).backward(d_logits[member].T)
        for name, leaf in weights.items():
            error = optimizer.gradient.named[name][member] - leaf.grad
            assert error.norm() < tolerance * leaf.grad.norm(), name


@pytest.mark.parametrize("kind", LOSSES)
def test_training_equals_the_textbook_loop_on_the_same_draws(toy, kind):
    recipe, runs = replace(toy.recipe, consistency_loss=kind, weight_decay=0.1), [toy.run()]
    start = initial_weights((12, *recipe.hidden, 3), runs[0])

    def draws():
        return Batches(toy.x, toy.y, runs, recipe, EXACT), Noise(runs, recipe, 12, EXACT)

    *_, (trained, _) = mean_teacher([start], *draws(), recipe, EXACT)

    batches, noise = draws()
    student, teacher = leaves(start), {name: torch.tensor(value) for name, value in start.items()}
    optimizer, step = torch.optim.AdamW(student.values(), lr=0.01, weight_decay=0.1), 0
    for epoch in range(4):
        weight = 2.0 * math.exp(-5 * (1 - min(epoch / 2, 1)) ** 2)
        for x, labels, _ in batches.epoch():
            logits = textbook_logits(student, noise.perturb(x)[0], Dropout(noise.masks(), 1 / 0.9))
            target = textbook_logits(teacher, noise.perturb(x)[0])
            loss = functional.cross_entropy(logits[:16], labels[0, 0])
            optimizer.zero_grad()
            (loss + weight * textbook_consistency(logits, target, kind, 0.4)).backward()
            optimizer.step()
            decay, step = min(1 - 1 / (step + 1), 0.8), step + 1
            teacher = {name: decay * teacher[name] + (1 - decay) * student[name].detach() for name in teacher}
    for name, value in teacher.items():
        assert_close(trained.master.named[name][0], value, atol=2e-4, rtol=0)
