"""What holds for every method of the registry, and for one that is added to it."""

import subprocess
import sys
from dataclasses import asdict, dataclass

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score

from spms.methods import METHODS, Method
from spms.methods.space import Choice, Range
from spms.models import family
from spms.models.base import Budget, Development, Member, Split
from spms.models.networks import Control, SemiSupervised

BUDGET = Budget(epochs=40, min_steps=8, boosting_rounds=1, trees=1)
SHORT = {"hidden": "16", "batch_size": 32, "epochs": 3, "ramp_epochs": 0, "learning_rate": 0.03}


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def digits():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(x))
    return Development((x[order] / 16).astype(np.float32), y[order], np.zeros(len(y), np.int8), order, 10)


def five_a_class(digits, seed):
    train = np.concatenate([np.flatnonzero(digits.y[:1200] == digit)[5 * seed :][:5] for digit in range(10)])
    return Member(Split(train, scored=np.arange(1200, len(digits.y)), pool=np.setdiff1d(range(1200), train)), seed)


def bits(kind, digits, **changes):
    config = kind.default(BUDGET) | SHORT
    if "confidence_threshold" in config:  # so short a fit never grows sure
        config["confidence_threshold"] = 0
    (fit,) = kind.fit(digits, config | changes, [five_a_class(digits, 0)], BUDGET)
    return b"".join(value.tobytes() for value in fit.state.values())


@pytest.mark.parametrize("name", METHODS)
def test_guard_it_beats_its_control_on_digits_with_five_labels_a_class(name, digits):
    config = SemiSupervised(name).scarce(BUDGET) | {"hidden": "128-64", "batch_size": 128, "min_steps": 30}
    members = [five_a_class(digits, seed) for seed in range(3, 8)]  # other labels than those that chose the defaults

    def scores(kind, config):
        fits = kind.fit(digits, config, members, BUDGET)
        return np.array([f1_score(digits.y[1200:], fit.proba.argmax(1), average="macro") for fit in fits])

    gains = scores(SemiSupervised(name), config) - scores(Control(name), config | METHODS[name].off)
    assert gains.mean() > 0.015 and (gains > 0).sum() >= 4


@pytest.mark.parametrize("name", METHODS)
def test_the_pool_reaches_neither_the_control_nor_the_arm_without_it(name, digits):
    def arms():
        method = SemiSupervised(name)
        return bits(Control(name), digits), bits(method, digits, use_pool=False), bits(method, digits)

    before = arms()
    assert len(set(before)) == 3
    assert bits(SemiSupervised(name), digits, **METHODS[name].off) == before[0]
    pool = five_a_class(digits, 0).split.pool
    digits.x[pool] = digits.x[pool, ::-1]
    assert [first == second for first, second in zip(before, arms(), strict=True)] == [True, True, False]


@pytest.mark.parametrize("name", METHODS)
def test_the_arms_share_their_defaults_and_ranges_and_every_end_is_valid(name):
    method, control = SemiSupervised(name), Control(name)
    default = method.default(BUDGET)
    assert control.default(BUDGET) == default | METHODS[name].off != default
    assert control.space(BUDGET).items() < method.space(BUDGET).items()
    assert not METHODS[name].off.keys() & control.space(BUDGET).keys()
    for key, values in method.space(BUDGET).items():
        ends = values.options if isinstance(values, Choice) else (values.low, values.high)
        assert default[key] in ends if isinstance(values, Choice) else ends[0] <= default[key] <= ends[1]
        for value in ends:
            config = method.resolve(default | {key: value})
            recipe = method.recipe(config, BUDGET)
            assert (vars(recipe) | asdict(recipe.objective))[key] == value


@pytest.mark.parametrize("name", METHODS)
def test_each_of_its_own_settings_is_checked(name):
    for key in asdict(METHODS[name]):
        for value in (-1, float("nan"), "0.5", None):
            with pytest.raises(ValueError, match=f"{key} must be"):
                SemiSupervised(name).recipe({key: value}, BUDGET)


@pytest.mark.parametrize(
    ("model", "key", "value", "message"),
    [
        *((model, "consistency_wieght", 1, "unknown setting consistency_wieght;") for model in (*METHODS, "control")),
        ("mean_teacher", "radius", 0.1, "unknown setting radius;"),
        ("plain", "corruption", 0.1, "unknown setting corruption;"),
        ("plain", "consistency_weight", 1, "consistency_weight must be 0"),
        ("plain", "hidden", "wide", "hidden must be"),
        ("autoencoder", "coruption", 0.1, "unknown setting coruption;"),
        ("autoencoder", "corruption", 1, "corruption must be"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(digits, model, key, value, message):
    with pytest.raises(ValueError, match=message):
        bits(family(model), digits, **{key: value})


def test_a_setting_that_a_method_itself_misspells_is_refused(monkeypatch):
    monkeypatch.setattr(type(METHODS["vat"]), "off", {"consistency_wieght": 0.0})
    with pytest.raises(ValueError, match="unknown setting consistency_wieght;"):
        Control("vat").recipe({}, BUDGET)


def test_a_fifth_method_needs_a_class_and_a_line_in_the_registry(digits, monkeypatch):
    @dataclass(frozen=True)
    class Entropy(Method):
        temperature: float = 1.0

        def loss(self, step):
            log_p = (step.log_p[:, step.unlabeled] / self.temperature).log_softmax(-1)
            entropy = -(log_p.exp() * log_p).sum(-1)
            return entropy, torch.ones_like(entropy)

        def describe(self, config):
            return "an entropy loss"

        title, help, term = "Entropy", "It grows sure.", "entropy loss"
        space = {"temperature": Range(0.5, 2)}  # noqa: RUF012

    monkeypatch.setitem(METHODS, "entropy", Entropy())
    method, control = SemiSupervised("entropy"), family("control", "entropy")
    assert method.space(BUDGET).keys() - control.space(BUDGET).keys() == {"temperature", "ramp_epochs"}
    assert len({bits(method, digits), bits(method, digits, temperature=2), bits(control, digits)}) == 3
    assert bits(control, digits) == bits(family("control"), digits)


def test_methods_load_without_torch(request):
    code = "import sys, spms.methods; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=request.config.rootpath)
