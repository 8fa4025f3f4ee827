import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from spms.methods.space import Choice
from spms.models import family
from spms.models.base import POOL, Budget, Development
from spms.models.networks import SHARED, network_inputs
from spms.models.transforms import TRANSFORMS

NETWORKS = ("plain", "control", "mean_teacher", "autoencoder")
SMOKE, QUICK, FULL = (Budget(epochs, steps, 1, 1) for epochs, steps in ((3, 4), (45, 20), (120, 20)))
SMALL = {"hidden": "32-16", "batch_size": 32}


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def data():
    """Each of three classes has one tall peak."""
    y = np.arange(200) % 3
    x = (np.eye(8)[y] + np.random.default_rng(0).exponential(0.05, (200, 8))).astype(np.float32)
    fold = (np.arange(200) % 5).astype(np.int8)
    y[150:] = fold[150:] = POOL
    return Development(x, y, fold, np.arange(200), 3)


def fit(model, data, budget=SMOKE, *, fold=0, prune_below=(), **changes):
    config = family(model).default(budget) | SMALL | changes
    return family(model).fit(data, config, [data.member(fold, 0)], budget, prune_below)[0]


def same(first, second):
    return all(np.array_equal(first.state[name], second.state[name]) for name in first.state)


@pytest.mark.parametrize("model", NETWORKS)
def test_each_member_learns_and_predict_gives_its_validation_probabilities(model, data):
    budget, members = replace(SMOKE, epochs=8), [data.member(0, 0), data.member(3, 1)]
    config = family(model).default(budget) | SMALL
    for member, fitted in zip(members, family(model).fit(data, config, members, budget), strict=True):
        held = member.split.scored
        assert np.array_equal(fitted.proba.argmax(1), data.y[held])
        assert np.array_equal(family(model).predict(fitted.state, config, data.x[held]), fitted.proba)
        assert set(fitted.history) == {"val_macro_f1", "cross_entropy", "consistency", "weight", "gate_fraction"}
        assert {len(curve) for curve in fitted.history.values()} == {8}


@pytest.mark.parametrize("budget", [SMOKE, QUICK, FULL])
@pytest.mark.parametrize("model", NETWORKS)
def test_the_default_lies_in_the_space_and_every_end_of_the_space_is_valid(model, budget):
    default = json.loads(json.dumps(family(model).default(budget)))
    for name, values in family(model).space(budget).items():
        ends = values.options if isinstance(values, Choice) else (values.low, values.high)
        assert default[name] in ends if isinstance(values, Choice) else ends[0] <= default[name] <= ends[1]
        for value in ends:
            assert (
                family(model).recipe(family(model).resolve(default | {name: value}), budget).ramp_epochs < budget.epochs
            )


def test_the_arms_share_their_ranges_and_start_from_the_study():
    control, teacher = family("control"), family("mean_teacher")
    assert control.space(FULL).items() < teacher.space(FULL).items()
    assert set(SHARED) <= family("plain").space(FULL).keys() - teacher.space(FULL).keys()
    study = {"consistency_loss": "kl", "consistency_weight": 1.37, "ramp_epochs": 35, "ema_decay": 0.974}
    assert (study | {"learning_rate": 0.0022, "confidence_threshold": 0.5}).items() < teacher.default(FULL).items()
    assert control.default(FULL) == teacher.default(FULL) | {"consistency_weight": 0}
    assert family("plain").default(FULL)["learning_rate"] == control.default(FULL)["learning_rate"]


def test_squared_error_gets_a_higher_range_of_weights():
    teacher = family("mean_teacher")
    default = teacher.default(FULL)
    assert teacher.resolve(default) == default
    assert teacher.resolve(default | {"consistency_loss": "mse"})["consistency_weight"] > 1.37


def test_untuned_the_control_is_mean_teacher_without_its_weight(data):
    assert same(fit("mean_teacher", data, consistency_weight=0.0), fit("control", data))


def test_without_the_pool_its_values_change_nothing(data):
    before = [fit("no_pool", data, confidence_threshold=0, use_pool=used) for used in (False, True)]
    data.x[150:] = data.x[150:, ::-1]
    after = [fit("no_pool", data, confidence_threshold=0, use_pool=used) for used in (False, True)]
    assert list(map(same, before, after, strict=True)) == [True, False]


@pytest.mark.parametrize("model", ["mean_teacher", "autoencoder"])
def test_a_shorter_fit_is_the_beginning_of_a_longer_one(model, data):
    budget = replace(SMOKE, epochs=20)
    short, long = (fit(model, data, budget, **length).history for length in ({"epochs": 3}, {}))
    assert short == {name: curve[:3] for name, curve in long.items()}


@pytest.mark.parametrize("kind", TRANSFORMS)
def test_no_statistic_of_the_pool_reaches_the_control(data, kind):
    before = fit("control", data, transform=kind)
    data.x[150:] = 1000 * data.x[150:, ::-1]
    assert same(fit("control", data, transform=kind), before)


@pytest.mark.parametrize("model", NETWORKS)
def test_rows_being_scored_never_reach_the_weights(model, data):
    budget = replace(SMOKE, epochs=1)  # one checkpoint, so nothing to choose
    data.bundle[150] = data.bundle[0]  # a pool row tied to a validation row
    before = fit(model, data, budget)
    data.x[data.fold == 0] = data.x[150] = 9
    assert same(fit(model, data, budget), before)


def test_no_network_is_pruned_before_the_longest_ramp_has_ended(data):
    budget = replace(SMOKE, epochs=30)
    longest = family("mean_teacher").space(budget)["ramp_epochs"].high
    for model in ("plain", "autoencoder", "control", "mean_teacher"):
        fitted = fit(model, data, budget, prune_below=[1.1] * 30)
        assert fitted.pruned and len(fitted.history["val_macro_f1"]) == longest + 1


def test_without_a_fold_the_final_teacher_is_kept(data):
    fitted = fit("mean_teacher", data, fold=None)
    assert (fitted.best_epoch, fitted.proba.shape) == (2, (0, 3))


@pytest.mark.parametrize("model", ["mean_teacher", "autoencoder"])
def test_a_diverging_fit_says_so_and_returns_finite_probabilities(model, data):
    rates = {name: 1e30 for name in family(model).default(SMOKE) if name.endswith("learning_rate")}
    fitted = fit(model, data, **rates)
    assert "diverged" in fitted.note
    assert fitted.history["val_macro_f1"] == [0]
    assert np.isfinite(fitted.proba).all()


def test_predict_takes_any_number_of_rows(data):
    state, config = fit("plain", data).state, family("plain").default(SMOKE)
    few, many = (family("plain").predict(state, config, np.tile(data.x, (n, 1))) for n in (1, 100))
    np.testing.assert_allclose(many, np.tile(few, (100, 1)), atol=1e-5)
    assert family("plain").predict(state, config, data.x[:0]).shape == (0, 3)


@pytest.mark.parametrize("kind", TRANSFORMS)
def test_every_transform_gives_inputs_of_the_size_that_noise_levels_assume(data, kind):
    assert np.sqrt(np.mean(network_inputs(data.x, kind) ** 2)) == pytest.approx(1, abs=0.1)
