"""The hand-written arithmetic against closed forms and torch's own autograd and optimizer."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from spms.methods.fixmatch import FixMatch
from spms.methods.mean_teacher import MeanTeacher
from spms.methods.pseudo_label import PseudoLabel
from spms.methods.vat import Vat
from spms.neural import kernels
from spms.neural.backward import Student
from spms.neural.device import detect
from spms.neural.kernels import BITS, product, rectify_, where_active_
from spms.neural.network import Dropout, Parameters, Stack, initial_weights
from spms.neural.recipe import Recipe
from spms.neural.sampling import Batches, Noise
from spms.neural.train import epochs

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


def textbook_term(method, logits, student, teacher, x, noisy, random):
    """As the papers and their reference code write it, for one network. Rows from 16 on are unlabeled."""
    if isinstance(method, MeanTeacher):
        target = teacher(noisy).softmax(1)
        if method.consistency_loss == "kl":
            terms = functional.kl_div(logits.log_softmax(1), target, reduction="none")
        else:
            terms = (logits.softmax(1) - target) ** 2
        gate = target.amax(1) >= method.confidence_threshold
        return (terms.sum(1) * gate).mean(), gate.float().mean()
    if isinstance(method, Vat):
        target, length = student(x).detach().softmax(1), x.square().sum(1, keepdim=True).sqrt()
        direction = functional.normalize(random).requires_grad_()
        probed = student(x + 0.03 * length * direction).log_softmax(1)
        (direction,) = torch.autograd.grad(functional.kl_div(probed, target, reduction="sum"), direction)
        moved = student(x + method.radius * length * functional.normalize(direction, eps=1e-18)).log_softmax(1)
        return functional.kl_div(moved, target, reduction="batchmean"), torch.tensor(1.0)
    source, learner = (x, logits) if isinstance(method, PseudoLabel) else (noisy, student(noisy * random))
    guess = student(source[16:]).detach().softmax(1)
    gate = guess.amax(1) >= method.confidence_threshold
    return (
        functional.cross_entropy(learner[16:], guess.argmax(1), reduction="none") * gate
    ).mean(), gate.float().mean()


def leaves(weights):
    return {name: torch.tensor(value, requires_grad=True) for name, value in weights.items()}


def test_the_ramp_gives_the_weights_that_the_study_quotes():
    recipe = Recipe(epochs=50, objective=MeanTeacher(), consistency_weight=1.37, ramp_epochs=35)
    assert round(recipe.weight_at(9), 2) == 0.09
    assert recipe.weight_at(0) == pytest.approx(1.37 * math.exp(-5))
    assert recipe.weight_at(35) == recipe.weight_at(49) == replace(recipe, ramp_epochs=0).weight_at(0) == 1.37


def test_the_decay_starts_as_a_plain_mean():
    recipe = Recipe(epochs=1, ema_decay=0.974)
    assert [recipe.decay_at(step) for step in (0, 1, 3, 38, 1000)] == [0, 0.5, 0.75, 0.974, 0.974]


def test_fixmatchs_strong_perturbation_loses_and_scatters_peaks_as_set():
    factors = FixMatch(strong_dropout=0.4, strong_scatter=0.25).draw(np.random.default_rng(0), 100_000)
    found = (factors == 0).mean(), np.log(factors[factors > 0]).std(), factors.mean()
    assert found == pytest.approx((0.4, 0.25, 1), abs=0.01)


@pytest.mark.parametrize("private", {kernels._HAS_ONEDNN, False})
@pytest.mark.parametrize("dtype", BITS)
def test_the_kernels_equal_their_plain_forms(dtype, private, monkeypatch):
    monkeypatch.setattr(kernels, "_HAS_ONEDNN", private)
    x, gradient, keep = normal(2, 9, 33).to(dtype), normal(2, 9, 33, seed=1).to(dtype), normal(2, 9, 33, seed=2) > 0
    out = rectify_(x.clone(), -keep.to(BITS[dtype]))
    assert torch.equal(out, x.relu() * keep)
    assert torch.equal(where_active_(gradient.clone(), out), gradient * (out > 0))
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
    x, d_logits = normal(2, 32, 12), normal(2, 3, 32, seed=1)
    student, inputs = Student(Stack(start, hardware), 0.01, 0.0), x.to(hardware.dtype, copy=True).requires_grad_()
    d_x, flat = torch.autograd.grad(student.logits(inputs, dropout), (inputs, student.weights), d_logits)
    found = Parameters(flat, student.stack.master.shapes).named
    for member, weights in enumerate(map(leaves, start)):
        rows = x[member].clone().requires_grad_()
        textbook_logits(weights, rows, dropout, member).backward(d_logits[member].T)
        for name, leaf in weights.items():
            assert (found[name][member] - leaf.grad).norm() < tolerance * leaf.grad.norm(), name
        assert ((d_x[member] - rows.grad).norm(dim=1) / rows.grad.norm(dim=1)).quantile(0.75) < tolerance / 5


@pytest.mark.parametrize(
    "method", [MeanTeacher("kl", 0.4), MeanTeacher("mse", 0.4), PseudoLabel(0.6), FixMatch(0.6), Vat(0.3)], ids=repr
)
def test_weights_and_curves_equal_the_textbook_loops_on_the_same_draws(toy, method):
    recipe, runs = replace(toy.recipe, objective=method, weight_decay=0.1), [toy.run()]
    start = initial_weights((12, *recipe.hidden, 3), runs[0])

    def draws():
        return Batches(toy.x, toy.y, runs, recipe, EXACT), Noise(runs, recipe, 12, EXACT)

    (trained, *_), curves = zip(*epochs([start], *draws(), recipe, EXACT), strict=True)

    batches, noise = draws()
    student, teacher = leaves(start), {name: torch.tensor(value) for name, value in start.items()}
    optimizer, step = torch.optim.AdamW(student.values(), lr=0.01, weight_decay=0.1), 0
    for epoch in range(4):
        weight, measured = 2.0 * math.exp(-5 * (1 - min(epoch / 2, 1)) ** 2), []
        for x, labels, _ in batches.epoch():
            logits = textbook_logits(student, noise.perturb(x)[0], Dropout(noise.masks(), 1 / 0.9))
            networks = partial(textbook_logits, student), partial(textbook_logits, teacher)
            term, passed = textbook_term(method, logits, *networks, x[0], *(each[0] for each in noise.for_objective(x)))
            loss = functional.cross_entropy(logits[:16], labels[0, 0])
            optimizer.zero_grad()
            (loss + weight * term).backward()
            optimizer.step()
            decay, step = min(1 - 1 / (step + 1), 0.8), step + 1
            teacher = {name: decay * teacher[name] + (1 - decay) * student[name].detach() for name in teacher}
            measured.append(torch.stack([loss, term, passed]))
        assert_close(curves[epoch][:, 0], torch.stack(measured).mean(0), atol=1e-4, rtol=0)
    assert isinstance(method, Vat) or any(0.1 < curve[2, 0] < 0.9 for curve in curves)  # the gate took part
    for name, value in teacher.items():
        assert_close(trained.master.named[name][0], value, atol=2e-4, rtol=0)
