"""The one training function. Mean Teacher, its control and the plain network differ only in their Recipe."""

from collections.abc import Iterator, Sequence
from itertools import count
from threading import Event

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spms.neural.backward import Optimizer
from spms.neural.checkpoints import Checkpoints
from spms.neural.device import Hardware, detect
from spms.neural.graphs import graphed
from spms.neural.losses import consistency, cross_entropy
from spms.neural.network import Dropout, Saved, Stack, initial_weights
from spms.neural.recipe import Recipe, Run, Weights
from spms.neural.sampling import Batches, Noise

CURVES = ("cross_entropy", "consistency", "gate_fraction")


def mean_teacher(
    start: Sequence[Weights], batches: Batches, noise: Noise, recipe: Recipe, hardware: Hardware
) -> Iterator[tuple[Stack, Tensor]]:
    """Yield the teacher and the means of CURVES, (3, n_members), after each epoch. Reads nothing back."""
    student, teacher = Stack(start, hardware), Stack(start, hardware)
    optimizer = Optimizer(student, recipe.learning_rate, recipe.weight_decay)

    def step(x: Tensor, x_teacher: Tensor, labels: Tensor, shares: Tensor, weight: Tensor, *masks: Tensor) -> Tensor:
        tape: list[Saved] = []
        dropout = Dropout(masks, 1 / (1 - recipe.dropout)) if masks else None
        log_p = student.forward(x, dropout, tape).log_softmax(1)
        error, d_logits = cross_entropy(log_p, labels, shares)
        disagreement = passed = torch.zeros_like(error)
        if recipe.consistency_loss:  # both arms come here; the control's weight is zero
            log_q = teacher.forward(x_teacher).log_softmax(1)
            disagreement, passed, gradient = consistency(
                log_p, log_q, recipe.consistency_loss, recipe.confidence_threshold
            )
            d_logits.addcmul_(gradient, weight)
        optimizer.backward(tape, d_logits)
        optimizer.step()
        return torch.stack([error, disagreement, passed])

    run_step, steps = graphed(step, hardware.device), count()
    for epoch in range(recipe.epochs):
        weight = torch.full((), recipe.weight_at(epoch), dtype=torch.float32, device=hardware.device)
        measured = []
        for x, labels, shares in batches.epoch():  # x: (n_members, batch_size, n_peaks), labeled rows first
            views = noise.perturb(x), noise.perturb(x) if recipe.consistency_loss else x
            measured.append(run_step(*views, labels, shares, weight, *noise.masks()))
            teacher.follow(student, recipe.decay_at(next(steps)))
        yield teacher, torch.stack(measured).mean(0)


@torch.inference_mode()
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
    for epoch, (teacher, means) in enumerate(mean_teacher(start, batches, noise, recipe, hardware)):
        teachers = teacher.master.on_host()
        for member, (record, values) in enumerate(zip(records, means.T.tolist(), strict=True)):
            if not record.stopped:
                curves = dict(zip(CURVES, values, strict=True), weight=recipe.weight_at(epoch))
                # Stopping in the last epoch saves nothing, so that fit counts as whole.
                record.add(epoch, teachers.member(member), curves, prune_below[: recipe.epochs - 1])
        if all(record.stopped for record in records) or (stop and stop.is_set()):
            break
    return records
