import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from safetensors.numpy import load, save
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from spms.data.simulate import draw
from spms.errors import UserError
from spms.methods.space import Choice
from spms.models import boosting, family, forest, kernels, logistic, svm, trees
from spms.models.base import POOL, Budget, Development
from spms.models.rows import thin
from spms.models.transforms import transform

NAMES = ["logistic", "forest", "xgboost", "svm", "self_training_svm"]
BUDGET = Budget(epochs=1, min_steps=1, boosting_rounds=20, trees=20)
SHARES = {"Na Feldspar": 1, "K Feldspar": 2, "Feldspar cSA": 1, "Feldspar cSOA": 1, "Illite": 2}


def development(x, y, n_classes=None):
    fold = np.empty(len(y), np.int8)
    fold[np.argsort(y, kind="stable")] = np.arange(len(y)) % 5
    fold[y == POOL] = POOL
    x = (x / np.median(x.max(axis=1))).astype(np.float32)
    return Development(x, y.astype(np.int64), fold, np.arange(len(y)), n_classes or int(y.max()) + 1)


def fit(name, data, *, fold=0, seed=0, budget=BUDGET, prune_below=(), **settings):
    model = family(name)
    return model.fit(data, model.default(budget) | settings, [data.member(fold, seed)], budget, prune_below)[0]


def predict(name, state, x, **settings):
    return family(name).predict(state, family(name).default(BUDGET) | settings, x)


def score(data, fitted):
    return f1_score(data.y[data.fold == 0], fitted.proba.argmax(axis=1), average="macro")


def same(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def data():
    sample = draw(2000, shares=SHARES, duplicates=0)
    y = np.unique(sample.y, return_inverse=True)[1]
    return development(sample.counts, np.where(np.arange(len(y)) % 4 == 0, POOL, y))


@pytest.fixture(scope="module")
def unseen():
    sample = draw(3000, seed=1, shares=SHARES, duplicates=0)
    known = development(sample.counts, np.unique(sample.y, return_inverse=True)[1])
    return known.x, known.y


@pytest.fixture(scope="module")
def fits(data):
    return {name: fit(name, data) for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("rounds", [5, 80, 5000])
def test_the_default_lies_in_the_space(name, rounds):
    budget = replace(BUDGET, boosting_rounds=rounds)
    default = family(name).default(budget)
    for key, span in family(name).space(budget).items():
        assert default[key] in span.options if isinstance(span, Choice) else span.low <= default[key] <= span.high


@pytest.mark.parametrize("name", NAMES)
def test_a_wrong_setting_is_refused_by_its_name(name, data, fits):
    for key, value in [("balanse", 0.5), ("balance", "0.5"), ("balance", np.nan), ("transform", "cube")]:
        with pytest.raises(UserError, match=f"setting '{key}'"):
            fit(name, data, **{key: value})
    with pytest.raises(UserError, match="no setting 'transfrom'"):
        predict(name, fits[name].state, data.x, transfrom="log")
    default = family(name).default(BUDGET)
    for key in default:
        with pytest.raises(UserError, match=f"needs the setting '{key}'"):
            family(name).fit(data, {k: v for k, v in default.items() if k != key}, [data.member(0, 0)], BUDGET)


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_and_a_stored_state_predicts_the_same(name, data, fits):
    fitted = fits[name]
    assert score(data, fitted) > 0.7
    assert fitted.proba.dtype == np.float32
    assert fitted.note == ""
    np.testing.assert_allclose(fitted.proba.sum(axis=1), 1, atol=1e-5)
    stored = load(save(fitted.state))
    np.testing.assert_array_equal(predict(name, stored, data.x[data.fold == 0]), fitted.proba)
    assert predict(name, stored, data.x[:0]).shape == (0, 5)


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_matters_unless_the_family_is_deterministic(name, data, fits):
    assert same(fit(name, data).state, fits[name].state)
    assert same(fit(name, data, seed=1).state, fits[name].state) == family(name).deterministic


@pytest.mark.parametrize("name", NAMES)
def test_validation_rows_do_not_shape_the_model(name, data):
    held = data.fold == 0
    other = replace(data, x=np.where(held[:, None], data.x[::-1] * 9, data.x), y=np.where(held, 0, data.y))
    one_checkpoint = replace(BUDGET, boosting_rounds=1, trees=2)
    assert same(fit(name, data, budget=one_checkpoint).state, fit(name, other, budget=one_checkpoint).state)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("present", "n_classes"), [((0, 1), 2), ((1, 3), 5), ((0, 2, 3), 4), ((1,), 2)])
def test_forty_sparse_rows_with_absent_classes(name, present, n_classes):
    rng = np.random.default_rng(0)
    y = np.resize(present, 40)
    x = np.zeros((40, 14))
    x[np.arange(40), y] = rng.uniform(1, 2, 40)
    x[np.arange(40), rng.integers(5, 14, 40)] = rng.uniform(0.1, 0.2, 40)
    tiny = development(x, y, n_classes)
    fitted = fit(name, tiny)
    assert fitted.proba.shape == (8, n_classes)
    assert score(tiny, fitted) == 1
    assert predict(name, fitted.state, np.zeros((1, 14), np.float32)).sum() == pytest.approx(1)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("end", [0, -1])
def test_the_corners_of_the_space_give_probabilities_on_degenerate_rows(name, end):
    settings = {
        key: span.options[end] if isinstance(span, Choice) else (span.low, span.high)[end]
        for key, span in family(name).space(BUDGET).items()
    }
    alike = development(np.ones((12, 2)), np.array([0] * 5 + [1] * 4 + [2, POOL, POOL]))
    np.testing.assert_allclose(fit(name, alike, **settings).proba.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "xgboost"])
def test_no_fold_trains_on_every_labeled_row(name, data):
    only_in_fold_0 = replace(data, fold=np.where(data.y == 4, 0, data.fold).astype(np.int8))
    fitted = fit(name, only_in_fold_0, fold=None)
    assert fitted.proba.shape == (0, 5)
    assert (predict(name, fitted.state, data.x[data.y == 4]).argmax(axis=1) == 4).mean() > 0.9


@pytest.mark.parametrize("n_classes", [2, 5])
def test_logistic_equals_scikit_learn(data, n_classes):
    data = replace(data, y=np.minimum(data.y, n_classes - 1), n_classes=n_classes)
    split, z = data.split(0), transform(data.x, "cbrt")
    z = (z - z[split.train].mean(axis=0)) / z[split.train].var(axis=0).mean() ** 0.5
    reference = LogisticRegression(C=0.01, class_weight="balanced").fit(z[split.train], data.y[split.train])
    proba = fit("logistic", data, C=0.01, balance=1.0).proba
    np.testing.assert_allclose(proba, reference.predict_proba(z[split.scored]), atol=0.01)


def test_the_packed_forest_equals_its_scikit_learn_trees(data, unseen, monkeypatch):
    grown = []

    def remember(tree, classes, arrays=forest._arrays):
        grown.append(tree)
        return arrays(tree, classes)

    monkeypatch.setattr(forest, "_arrays", remember)
    state = fit("forest", data, min_samples_leaf=3).state
    expected = np.mean([tree.predict_proba(transform(unseen[0], "sqrt")) for tree in grown], axis=0)
    np.testing.assert_allclose(predict("forest", state, unseen[0]), expected, atol=1e-6)
    assert len({tree.random_state for tree in grown}) == BUDGET.trees


@pytest.mark.parametrize(("balance", "share"), [(0.0, 0.1), (1.0, 0.5)])
def test_balance_sets_the_chances_in_a_forests_bootstrap(balance, share):
    alike = development(np.ones((1000, 2)), (np.arange(1000) < 100).astype(int))
    fitted = fit("forest", alike, balance=balance, sample_fraction=0.3, budget=replace(BUDGET, trees=25))
    assert len(fitted.state["n_nodes"]) == 25
    assert fitted.proba[0, 1] == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("baseline", [0, 0.01])
def test_packed_boosting_equals_xgboost(data, baseline):
    data = replace(data, x=np.where(data.x > 0, data.x - np.float32(baseline), 0))  # which leaves negative peaks
    params = {"objective": "multi:softprob", "num_class": 5, "base_score": 0.0, "nthread": 1}
    matrix = xgboost.DMatrix(data.x, label=data.y.clip(min=0), missing=0.0, nthread=1)
    booster = xgboost.train(params, matrix, 3)
    state = boosting._save(booster) | {"class_sizes": np.ones(5)}
    np.testing.assert_allclose(predict("xgboost", state, data.x), booster.predict(matrix), atol=1e-6)


def test_boosting_keeps_its_best_round_and_stops_early(data):
    fitted = fit("xgboost", data, budget=replace(BUDGET, boosting_rounds=200), learning_rate=0.6)
    history = fitted.history["val_macro_f1"]
    assert score(data, fitted) == pytest.approx(max(history)) == history[fitted.best_epoch]
    assert fitted.best_epoch < len(history) - 1 < 19
    assert not fitted.pruned


def test_boosting_is_pruned_only_under_the_bar_and_in_its_second_half(data, fits):
    short = replace(BUDGET, boosting_rounds=6)
    pruned, whole = (
        fit("xgboost", data, budget=short, prune_below=prune_below) for prune_below in ([0.999] * 6, [0] * 5 + [0.999])
    )
    assert pruned.pruned and pruned.history["val_macro_f1"] == whole.history["val_macro_f1"][:3]
    assert not whole.pruned and len(whole.history["val_macro_f1"]) == 6
    assert same(fit("xgboost", data, prune_below=[0.1] * 20).state, fits["xgboost"].state)


@pytest.mark.filterwarnings("ignore:.*GPU")  # without one, XGBoost warns and takes the CPU
def test_on_a_gpu_boosting_trains_on_one_matrix(data, monkeypatch):
    monkeypatch.setattr(boosting, "device", lambda: "cuda")
    monkeypatch.setattr(boosting, "device_of", lambda _: "cuda")
    whole = fit("xgboost", data)
    monkeypatch.setattr(boosting, "MAX_ROUND_ROWS", 700)
    assert same(fit("xgboost", data).state, whole.state)


@pytest.mark.parametrize("name", ["forest", "xgboost"])
@pytest.mark.parametrize(
    ("array", "value"),
    [("left", 10**6), ("left", -2), ("left", 0), ("right", 0), ("right", 1), ("peak", 194), ("n_nodes", 10**9)],
)
def test_damaged_trees_are_refused(name, array, value, data, fits):
    damaged = fits[name].state[array].astype(np.int64)
    damaged[0] = value
    with pytest.raises(UserError, match="damaged"):
        predict(name, fits[name].state | {array: damaged}, data.x)


@pytest.mark.parametrize(("array", "value"), [("vote_class", 5), ("vote_class", -1), ("n_votes", 1), ("n_votes", -1)])
def test_a_forests_damaged_votes_are_refused(array, value, data, fits):
    damaged = fits["forest"].state[array].astype(np.int64)
    damaged[0] = value
    with pytest.raises(UserError, match="damaged"):
        predict("forest", fits["forest"].state | {array: damaged}, data.x)


def test_a_stored_forest_sends_a_peak_at_its_threshold_left(monkeypatch):
    monkeypatch.setattr(trees, "_WALKS", 1)
    stored = {  # a tree of two splits, and one that is a single leaf
        "n_nodes": [5, 1],
        "left": [1, 0, 3, 0, 0, 0],
        "right": [2, 0, 4, 0, 0, 0],
        "peak": [1, 0, 0, 0, 0, 0],
        "n_votes": [0, 1, 0, 1, 2, 1],
        "vote_class": [0, 1, 1, 2, 2],
        "class_sizes": [1, 1, 1],
    }
    state = {name: np.array(values, np.uint8) for name, values in stored.items()} | {
        "threshold": np.array([0.5, -2, 0.25, -2, -2, -2], np.float32),
        "vote_share": np.array([1, 1, 0.5, 0.5, 1], np.float32),
    }
    x = np.array([[1, 0.5], [0.25, 0.75], [0.5, 0.75]], np.float32)
    assert predict("forest", state, x, transform="raw").tolist() == [[0.5, 0, 0.5], [0, 0.5, 0.5], [0, 0.25, 0.75]]


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: {"threshold": np.full_like(state["threshold"], np.nan)},
        lambda state: {"zero_goes_left": state["zero_goes_left"][1:]},
        lambda state: {"class_sizes": np.ones(len(state["n_nodes"]) + 1)},
    ],
)
def test_boosting_refuses_values_that_do_not_fit_its_trees(damage, data, fits):
    state = fits["xgboost"].state
    with pytest.raises(UserError, match="damaged"):
        predict("xgboost", state | damage(state), data.x)


@pytest.mark.parametrize("present", [(0, 1, 2, 3, 4), (0, 2, 3), (1, 2)])
def test_the_svm_decides_as_libsvm_does(data, unseen, present):
    data = replace(data, y=np.where(np.isin(data.y, present), data.y, POOL))
    state, train = fit("svm", data, C=8.0, balance=1.0).state, data.split(0).train
    x, y = (array[np.isin(unseen[1], present)] for array in unseen)
    reference = SVC(C=8.0, gamma=state["gamma"][0], class_weight="balanced", decision_function_shape="ovo")
    voted = reference.fit(transform(data.x[train], "cbrt"), data.y[train]).predict(transform(x, "cbrt"))
    values = reference.decision_function(transform(x, "cbrt"))  # the first pairs are those of the first class
    expected = -values if len(present) == 2 else values[:, : len(present) - 1].min(axis=1)
    np.testing.assert_allclose(kernels.margins(state, transform(x, "cbrt"))[:, present[0]], expected, atol=0.01)
    predicted = predict("svm", state, x).argmax(axis=1)
    assert (predicted == voted).mean() > 0.99
    assert f1_score(y, predicted, average="macro") > f1_score(y, voted, average="macro") - 0.002


def test_the_svms_confidence_matches_its_accuracy_on_new_spectra(fits, unseen):
    proba, y = predict("svm", fits["svm"].state, unseen[0]), unseen[1]
    assert proba.max(axis=1).mean() == pytest.approx((proba.argmax(axis=1) == y).mean(), abs=0.04)
    for power in (0.6, 1.6):
        assert log_loss(y, proba) < log_loss(y, proba**power / (proba**power).sum(axis=1, keepdims=True))


def test_self_training_with_an_empty_pool_is_the_svm(data, fits):
    rows = data.y != POOL
    no_pool = Development(data.x[rows], data.y[rows], data.fold[rows], data.bundle[rows], data.n_classes)
    assert same(fit("self_training_svm", no_pool).state, fits["svm"].state)
    tied = replace(data, bundle=np.where(data.fold <= 0, -1, data.bundle))
    assert same(fit("self_training_svm", tied).state, fits["svm"].state)


def test_self_training_moves_the_boundary_toward_the_gap_in_the_pool():
    # Class 0 reaches out to 5.3, but is labeled only near 1, so the SVM draws the line near 5.5.
    rng = np.random.default_rng(0)
    position = np.r_[rng.uniform(0.9, 1.1, 20), rng.uniform(9.9, 10.1, 20), np.linspace(1, 5.3, 100)]
    line = development(np.column_stack([position, np.full(140, 20)]), np.repeat([0, 1, POOL], [20, 20, 100]))
    probe = np.array([[6.5 / 20, 1]], np.float32)
    settings = {"transform": "raw", "gamma": 0.1}
    for name, own, guess in [("svm", {}, 1), ("self_training_svm", {"threshold": 0.6}, 0)]:
        assert predict(name, fit(name, line, **settings, **own).state, probe, **settings).argmax() == guess


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [
        ("logistic", logistic, "MAX_ROWS"),
        ("forest", forest, "MAX_DRAWS"),
        ("xgboost", boosting, "MAX_ROUND_ROWS"),
        ("svm", svm, "MAX_EXACT_ROWS"),
        ("self_training_svm", svm, "MAX_EXACT_ROWS"),
    ],
)
def test_above_its_size_limit_a_model_approximates_and_says_so(name, module, limit, data, fits, unseen, monkeypatch):
    monkeypatch.setattr(module, limit, 700)
    monkeypatch.setattr(kernels, "N_LANDMARKS", 400)
    fitted, (x, y) = fit(name, data), unseen
    assert "700" in fitted.note
    assert not same(fitted.state, fits[name].state)
    approximate, exact = ((predict(name, f.state, x).argmax(axis=1) == y).mean() for f in (fitted, fits[name]))
    assert approximate > exact - 0.03


def test_thinning_spares_rare_classes_and_keeps_the_totals():
    y = np.repeat([0, 2, 3], [1000, 5, 300])
    rows, stands_for = thin(y, 105)
    assert np.bincount(y[rows]).tolist() == [50, 0, 5, 50]
    np.testing.assert_allclose(np.bincount(y[rows], stands_for), [1000, 0, 5, 300])
    assert len(thin(y, 1305)[0]) == 1305


@pytest.mark.skipif("SPMS_TEST_DATA" not in os.environ, reason="SPMS_TEST_DATA names no folder of real spectra")
@pytest.mark.parametrize("name", NAMES)
def test_real_aerosol_spectra(name):
    table = pd.read_csv(Path(os.environ["SPMS_TEST_DATA"]) / "atofms_milwaukee" / "labeled.csv")
    real = development(table.filter(regex=r"\d$").to_numpy(), pd.factorize(table["label"])[0])
    assert score(real, fit(name, real)) > 0.45
