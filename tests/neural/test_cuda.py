"""What only a GPU can show. The tests of test_train.py run on one too, where there is one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from spms.neural import pretrain, train
from spms.neural.device import PRECISIONS, detect
from spms.neural.network import probabilities

NO_ROWS = np.arange(0)
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def bits(record):
    return b"".join(value.tobytes() for value in record.weights.values()), record.history


def test_it_agrees_with_the_cpu(toy):
    runs = [toy.run(validation=NO_ROWS)]
    on_gpu, on_cpu = (toy.train(runs, hardware=detect(device, "float32"))[0] for device in ("cuda", "cpu"))
    expected = probabilities(on_cpu.weights, toy.x, torch.device("cpu"))
    for device in ("cuda", "cpu"):
        assert probabilities(on_gpu.weights, toy.x, torch.device(device)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_it_repeats_exactly(toy, precision):
    runs, hardware = [toy.run(0), toy.run(1)], detect("cuda", precision)
    first, second = (list(map(bits, toy.train(runs, hardware=hardware))) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("weight", [0.0, 2.0])
def test_a_graph_gives_the_bits_of_the_steps_that_it_stands_for(toy, monkeypatch, objective, weight, precision):
    runs, hardware = [toy.run(0), toy.run(1)], detect("cuda", precision)

    def trained():
        records = toy.train(runs, hardware=hardware, objective=objective, consistency_weight=weight)
        encoder = pretrain.pretrain(toy.x, runs[0], toy.recipe, hardware)
        return list(map(bits, records)), [value.tobytes() for value in encoder.values()]

    replayed = trained()
    for module in (train, pretrain):
        monkeypatch.setattr(module, "graphed", lambda step, device: step)
    assert trained() == replayed


def test_fits_in_threads_equal_those_in_turn(toy):
    def fit(seed):
        return bits(toy.train([toy.run(seed)], hardware=detect("cuda"))[0])

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(fit, range(24))) == list(map(fit, range(24)))


def test_memory_does_not_grow_from_fit_to_fit(toy):
    def reserved_after(n_fits):
        for _ in range(n_fits):
            toy.train(hardware=detect("cuda"), epochs=1)
        return torch.cuda.memory_reserved()

    assert reserved_after(3) >= reserved_after(40)
