"""Spread the members of one training over the CPU's cores."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import torch
from numpy.typing import NDArray

from spms.neural.checkpoints import Checkpoints
from spms.neural.device import Hardware
from spms.neural.recipe import Recipe, Run
from spms.neural.train import train

_LARGEST_STACK = 5  # on a CPU, more members at once only overflow the cache


def train_on_all_cores(
    x: NDArray[np.float32],
    y: NDArray[np.int64],
    n_classes: int,
    runs: Sequence[Run],
    recipe: Recipe,
    hardware: Hardware,
) -> list[Checkpoints]:
    """`train` for runs with equally many training rows, on as many cores as torch.get_num_threads() allows.

    Each thread trains whole members. Splitting the small operations of a step among threads gains less, and
    makes the order of sums, hence the result, depend on their number.
    """
    if hardware.device.type != "cpu":
        return train(x, y, n_classes, runs, recipe, hardware=hardware)
    n_cores = torch.get_num_threads()
    n_stacks = min(len(runs), n_cores * math.ceil(len(runs) / (n_cores * _LARGEST_STACK)))
    stacks = [[runs[index] for index in part] for part in np.array_split(range(len(runs)), n_stacks)]
    stop = Event()
    with ThreadPoolExecutor(n_cores, initializer=torch.set_num_threads, initargs=(1,)) as threads:
        try:
            futures = [
                threads.submit(train, x, y, n_classes, stack, recipe, hardware=hardware, stop=stop) for stack in stacks
            ]
            return [record for future in futures for record in future.result()]
        finally:
            stop.set()  # else Ctrl-C would wait for the last epoch
            torch.set_num_threads(n_cores)  # the workers' setting is also the default for later threads
