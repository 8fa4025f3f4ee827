"""The one training function. A method, its control and the plain network differ only in their Recipe."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from threading import Event

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spms.neural.backward import Student, learning
from spms.neural.device import Hardware, detect
from spms.neural.graphs import graphed
from spms.neural.network import Dropout, Stack, initial_weights, probabilities
from spms.neural.recipe import Recipe, Run, Step, Weights
from spms.neural.sampling import Batches, Noise
from spms.stats.metrics import can_choose, confusion, present_macro_f1

CURVES = ("cross_entropy", "consistency", "gate_fraction")
_WATCH_EVERY = 4  # steps; a term of weight zero changes no weight, so it is computed only for its curves
_LARGEST_STACK = 5  # on a CPU, more members at once only overflow the cache


def epochs(
    start: Sequence[Weights], batches: Batches, noise: Noise, recipe: Recipe, hardware: Hardware
) -> Iterator[tuple[Stack, Tensor]]:
    """Yield the teacher and the means of CURVES, (3, n_members), after each epoch. Reads nothing back."""
    student = Student(Stack(start, hardware), recipe.learning_rate, recipe.weight_decay)
    teacher, unlabeled = Stack(start, hardware), slice(recipe.n_labeled, None)
    networks = (
        lambda x: student.logits(x).log_softmax(1).mT,
        lambda x: student.logits(x, frozen=True).log_softmax(1).mT,
        lambda x: teacher.forward(x.detach()).log_softmax(1).mT,
    )

    def step(with_term: bool, *inputs: Tensor) -> Tensor:
        x, x_student, noisy, random, labels, row_weights, weight, *masks = inputs
        log_p = student.logits(x_student, Dropout(masks, 1 / (1 - recipe.dropout)) if masks else None).log_softmax(1)
        cross_entropy = -(log_p.gather(1, labels) * row_weights).sum((1, 2))  # (n_members,), as is the term
        term = passed = torch.zeros_like(cross_entropy)
        if recipe.objective and with_term:
            losses, counts = recipe.objective.loss(Step(x, unlabeled, noisy, random, log_p.mT, *networks))
            gate = counts / max(1, counts.shape[1])  # a batch may have no unlabeled row
            term, passed = (losses * gate).sum(1), gate.sum(1)
        student.descend((cross_entropy + weight * term if recipe.consistency_weight else cross_entropy).sum())
        return torch.stack([cross_entropy.detach(), term.detach(), passed])

    run_step = {with_term: graphed(partial(step, with_term), hardware.device) for with_term in (False, True)}
    every, steps = 1 if recipe.consistency_weight or not recipe.objective else _WATCH_EVERY, count()
    for epoch in range(recipe.epochs):
        weight = torch.full((), recipe.weight_at(epoch), dtype=torch.float32, device=hardware.device)
        measured = []
        for index, (x, labels, row_weights) in enumerate(batches.epoch()):
            views = x, noise.perturb(x), *noise.for_objective(x)  # drawn in every step, so both arms draw alike
            measured.append(run_step[index % every == 0](*views, labels, row_weights, weight, *noise.masks()))
            teacher.follow(student.stack, recipe.decay_at(next(steps)))
        by_step = torch.stack(measured)
        yield teacher, torch.cat([by_step[:, :1].mean(0), by_step[::every, 1:].mean(0)])


class Checkpoints:
    """One member's record: its curves, and the teacher at its best validation macro-F1.

    Without validation rows of most classes the latest teacher is kept. A teacher that is not finite never is.
    """

    def __init__(self, weights: Weights, x: NDArray[np.float32], y: NDArray[np.int64], device: torch.device) -> None:
        self._x, self._y, self._device = x, y, device
        self.weights = weights  # the untrained start, until an epoch ends with finite weights
        self.history: dict[str, list[float]] = {}
        self.best_epoch = 0
        self.best_score = -math.inf
        self.diverged = False
        self.pruned = False

    def add(self, epoch: int, weights: Weights, curves: dict[str, float], prune_below: Sequence[float]) -> None:
        proba = probabilities(weights, self._x, self._device)
        self.diverged = not all(np.isfinite(array).all() for array in (proba, *weights.values()))
        score = 0.0
        if len(self._y):
            if not self.diverged:
                score = float(present_macro_f1(confusion(self._y, proba.argmax(1), proba.shape[1])))
            curves = {"val_macro_f1": score} | curves
        if not self.diverged and (score > self.best_score or not can_choose(self._y, proba.shape[1])):
            self.weights, self.best_epoch, self.best_score = weights, epoch, score
        for name, value in curves.items():
            self.history.setdefault(name, []).append(value)
        self.pruned = len(self._y) > 0 and epoch < len(prune_below) and self.best_score < prune_below[epoch]

    @property
    def stopped(self) -> bool:
        return self.diverged or self.pruned


@learning()
def train(
    x: NDArray[np.float32],
    y: NDArray[np.int64],
    n_classes: int,
    runs: Sequence[Run],
    recipe: Recipe,
    *,
    prune_below: Sequence[float] = (),
    hardware: Hardware | None = None,
    stop: Event | None = None,
) -> list[Checkpoints]:
    """Train the runs side by side on rows of x, whose entries should have a root mean square near 1.

    A run stops when it diverges, or when its best score so far is under `prune_below[epoch]`. Setting `stop` ends
    all of them after the current epoch.
    """
    hardware = hardware or detect()
    records, start = [], []
    for run in runs:
        weights = initial_weights((x.shape[1], *recipe.hidden, n_classes), run)
        records.append(Checkpoints(weights, x[run.validation], y[run.validation], hardware.device))
        start.append(weights | run.initial)
    batches, noise = Batches(x, y, runs, recipe, hardware), Noise(runs, recipe, x.shape[1], hardware)
    for epoch, (teacher, means) in enumerate(epochs(start, batches, noise, recipe, hardware)):
        teachers = teacher.master.on_host()
        for member, (record, values) in enumerate(zip(records, means.T.tolist(), strict=True)):
            if not record.stopped:
                curves = dict(zip(CURVES, values, strict=True), weight=recipe.weight_at(epoch))
                # Stopping in the last epoch saves nothing, so that fit counts as whole.
                record.add(epoch, teachers.member(member), curves, prune_below[: recipe.epochs - 1])
        if all(record.stopped for record in records) or (stop and stop.is_set()):
            break
    return records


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
