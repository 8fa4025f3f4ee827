import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from spms.neural.device import PRECISIONS, detect, environment
from spms.neural.network import initial_weights, probabilities
from spms.neural.pretrain import pretrain
from spms.neural.recipe import NOISE_KINDS
from spms.neural.sampling import Batches, Noise
from spms.neural.train import epochs, train_on_all_cores
from spms.stats.metrics import confusion, macro_f1

NO_ROWS = np.arange(0)


def bits(record):
    return b"".join(value.tobytes() for value in record.weights.values())


def test_guard_the_term_gives_the_student_a_gradient(toy, objective):
    # Only pool rows have the first peak, so its weights can move by the consistency term alone.
    toy.x[:150, 0] = 0
    start = initial_weights((12, 32, 16, 3), toy.run())["0.weight"][:, 0]

    def movement(weight):
        (record,) = toy.train(
            objective=objective, consistency_weight=weight, noise_kind="multiplicative", weight_decay=0.0
        )
        return np.abs(record.weights["0.weight"][:, 0] - start).mean()

    assert movement(0.0) == 0
    assert movement(1.0) > 0.005


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("noise_kind", NOISE_KINDS)
def test_guard_the_control_is_bit_identical_when_the_pool_is_replaced(toy, objective, noise_kind, precision):
    def both_arms():
        options = {"objective": objective, "noise_kind": noise_kind, "hardware": detect(precision=precision)}
        return [bits(toy.train(consistency_weight=weight, **options)[0]) for weight in (0.0, 2.0)]

    control, teacher = both_arms()
    toy.x[150:] = np.random.default_rng(1).exponential(100, (150, 12))
    new_control, new_teacher = both_arms()
    assert new_control == control
    assert new_teacher != teacher


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_twin_shares_start_batches_and_noise_with_its_method(toy, objective, precision):
    # A weight far too small to show in float32 leaves nothing to tell them apart, though the twin skips most terms.
    method, twin = (
        toy.train(objective=objective, consistency_weight=weight, hardware=detect(precision=precision))[0]
        for weight in (1e-30, 0.0)
    )
    assert bits(method) == bits(twin)
    assert twin.history["cross_entropy"] == method.history["cross_entropy"]
    assert np.mean(twin.history["consistency"]) == pytest.approx(np.mean(method.history["consistency"]), rel=0.3)
    assert np.mean(twin.history["gate_fraction"]) == pytest.approx(np.mean(method.history["gate_fraction"]), abs=0.1)


def test_a_batch_of_labeled_rows_alone_trains(toy, objective):
    (record,) = toy.train(objective=objective, unlabeled_fraction=0.0, hardware=detect(precision="float32"))
    assert np.isfinite(list(record.history.values())).all() and record.best_score > 0.7


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_caller_that_switched_gradients_off_gets_the_same_fit(toy, mode):
    expected = bits(toy.train()[0])
    with mode():
        assert bits(toy.train()[0]) == expected


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_fit_repeats_exactly_and_leaves_the_global_generator_alone(toy, objective, precision):
    state = torch.get_rng_state()
    runs, hardware = [toy.run(0), toy.run(1, train=np.arange(70))], detect(precision=precision)
    first, second = (toy.train(runs, hardware=hardware, objective=objective) for _ in range(2))
    assert [(bits(each), each.history) for each in first] == [(bits(each), each.history) for each in second]
    assert bits(first[0]) != bits(first[1])
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_number_of_cores_changes_nothing(toy, objective, precision):
    runs, hardware = [toy.run(seed) for seed in range(3)], detect("cpu", precision)
    recipe = replace(toy.recipe, hidden=(256, 128), batch_size=250, epochs=1, objective=objective)
    results = set()
    for n_cores in (1, 2, 3):
        torch.set_num_threads(n_cores)
        results.add(tuple(map(bits, train_on_all_cores(toy.x, toy.y, 3, runs, recipe, hardware))))
        assert torch.get_num_threads() == n_cores
    assert len(results) == 1


def test_the_kept_teacher_is_the_first_with_the_best_validation_score(toy):
    record = min(toy.train([toy.run(seed) for seed in range(5)], epochs=12), key=lambda each: each.best_epoch)
    scores = record.history["val_macro_f1"]
    assert record.best_epoch == np.argmax(scores) < 11
    proba = probabilities(record.weights, toy.x[90:150], detect().device)
    assert macro_f1(confusion(toy.y[90:150], proba.argmax(1), 3)) == max(scores) > 0.7
    finals = toy.train([toy.run(seed, validation=NO_ROWS) for seed in range(5)], epochs=record.best_epoch + 1)
    assert bits(record) in map(bits, finals)


def test_a_diverging_member_scores_zero_and_harms_no_other(toy, objective):
    toy.recipe = replace(toy.recipe, objective=objective)
    poisoned = toy.run(1, initial={"2.weight": np.full((3, 16), 3e38, np.float32)})
    healthy, diverged = toy.train([toy.run(0), poisoned])
    assert bits(healthy) == bits(toy.train([toy.run(0), toy.run(1)])[0])
    assert (healthy.diverged, diverged.diverged) == (False, True)
    assert diverged.history["val_macro_f1"] == [0]


def test_pruning_stops_a_fit_where_its_best_score_falls_short(toy):
    (pruned,), (whole,) = toy.train(prune_below=[0, 1.1, 0, 0]), toy.train(prune_below=[0, 0, 0, 1.1])
    assert (pruned.pruned, whole.pruned) == (True, False)
    assert pruned.history == {name: curve[:2] for name, curve in whole.history.items()}


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_step_stays_on_its_device_and_reads_nothing_back(toy, objective, precision):
    # Meta tensors hold no values: mixing in a CPU tensor, or asking for a number, raises.
    hardware, runs = detect("meta", precision), [toy.run(0), toy.run(1)]
    recipe = replace(toy.recipe, epochs=1, min_steps=1, batch_size=128, objective=objective, balanced=True)
    start = [initial_weights((12, 32, 16, 3), run) for run in runs]
    draws = Batches(toy.x, toy.y, runs, recipe, hardware), Noise(runs, recipe, 12, hardware)
    ((teacher, curves),) = epochs(start, *draws, recipe, hardware)
    assert teacher.master.flat.is_meta and curves.is_meta
    assert (teacher.master.flat.dtype, teacher.working.flat.dtype) == (torch.float32, hardware.dtype)


def test_pretraining_reads_the_pool_and_no_validation_row(toy):
    def encoder():
        return pretrain(toy.x, toy.run(), replace(toy.recipe, epochs=1), detect())

    first = encoder()
    assert set(first) == {f"{layer}.{name}" for layer in (0, 1) for name in ("weight", "bias", "gain", "shift")}
    toy.x[90:150] = 7
    assert np.array_equal(encoder()["1.weight"], first["1.weight"])
    toy.x[150:] = 7
    assert not np.array_equal(encoder()["1.weight"], first["1.weight"])


def test_pretraining_turns_the_first_layer_toward_the_data(toy):
    toy.x[:, 1:] *= 0.01  # the first peak holds nearly all the variance
    toy.x[:, 0] = np.random.default_rng(0).normal(0, 1, 300)
    weight = pretrain(toy.x, toy.run(), replace(toy.recipe, epochs=20, hidden=(16,)), detect())["0.weight"]
    assert weight[:, 0].std() > 1.2 * weight[:, 1:].std()


@pytest.mark.parametrize(
    "change",
    [
        {"dropout": 1.0},
        {"epochs": 0},
        {"noise_kind": "pink"},
        {"consistency_weight": 1, "objective": None},
        {"noise": "0.1"},
        {"use_pool": "no"},
        {"hidden": ()},
    ],
)
def test_a_bad_recipe_is_refused_by_name(toy, change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} must be"):
        replace(toy.recipe, **change)


def test_the_environment_can_force_float32(monkeypatch):
    monkeypatch.setenv("SPMS_PRECISION", "float32")
    assert environment()["precision"] == "float32"
    assert detect(precision="bfloat16").dtype == torch.bfloat16


def test_training_needs_only_torch_and_numpy(request):
    code = "import sys, spms.neural.train, spms.models.autoencoder; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=request.config.rootpath).split()
    assert "torch" in loaded
    assert not {"sklearn", "scipy", "pandas", "duckdb"} & set(loaded)
