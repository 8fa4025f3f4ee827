"""The random parts of a step: which rows, which noise, which dropout. All come from the member's own seed."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spms.neural.device import Hardware
from spms.neural.kernels import BITS
from spms.neural.recipe import Recipe, Run, draw_noise

_N_OFFSETS = 2**16


def shuffled(rows: NDArray[np.intp], count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """`count` of the rows in random order, none repeated until all have been drawn."""
    passes = np.tile(rows, (math.ceil(count / len(rows)), 1))
    return random.permuted(passes, axis=1).ravel()[:count]


class Batches:
    """Mixed batches for each member, labeled rows first. An epoch is one pass for the largest member."""

    def __init__(
        self,
        x: NDArray[np.float32],
        y: NDArray[np.int64],
        runs: Sequence[Run],
        recipe: Recipe,
        hardware: Hardware,
    ) -> None:
        self._x = torch.tensor(x, dtype=hardware.dtype, device=hardware.device)
        self._y, self._recipe = y, recipe
        self._labeled = [(run.train, run.random("labeled rows")) for run in runs]
        self._unlabeled = [
            (run.pool if recipe.use_pool and len(run.pool) else run.train, run.random("unlabeled rows")) for run in runs
        ]
        self._n_steps = max(recipe.min_steps, math.ceil(max(len(run.train) for run in runs) / recipe.n_labeled))
        self._class_weights = np.ones((len(runs), y.max() + 1), np.float32) / recipe.n_labeled
        if recipe.balanced:
            for weights, run in zip(self._class_weights, runs, strict=True):
                classes, counts = np.unique(y[run.train], return_counts=True)
                weights[classes] *= counts.mean() / counts

    def epoch(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Spectra (n_members, batch_size, n_peaks), and labels and their weights, both (n_members, 1, n_labeled).

        A row's weight is its class's over n_labeled, which makes a weighted sum a mean over the labeled rows.
        """
        labeled = self._draw(self._labeled, self._recipe.n_labeled)
        unlabeled = self._draw(self._unlabeled, self._recipe.batch_size - self._recipe.n_labeled)
        classes = self._y[labeled]
        row_weights = np.take_along_axis(self._class_weights[None], classes, axis=2)
        rows, labels, weights = (
            torch.from_numpy(array).to(self._x.device)
            for array in (np.concatenate([labeled, unlabeled], axis=2), classes, row_weights)
        )
        spectra = (torch.embedding(self._x, step) for step in rows)
        return zip(spectra, labels[:, :, None], weights[:, :, None], strict=True)

    def _draw(self, sources: list[tuple[NDArray[np.intp], np.random.Generator]], size: int) -> NDArray[np.intp]:
        """Row numbers, (n_steps, n_members, size)."""
        drawn = [shuffled(rows, self._n_steps * size, random) for rows, random in sources]
        return np.stack([rows.reshape(self._n_steps, size) for rows in drawn], axis=1)


class Bank:
    """Random numbers drawn once, then sliced at a new offset on each use: fresh ones cost more than a step.

    Each member has its own numbers. The offsets are common to all, so that a slice of the stack is a view.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        purpose: str,
        shape: tuple[int, int],
        draw: Callable[[np.random.Generator, int], NDArray[Any]],
        dtype: torch.dtype,
        device: torch.device,
    ) -> None:
        size = math.prod(shape) + _N_OFFSETS
        values = np.stack([draw(run.random(purpose), size) for run in runs])
        self._values = torch.from_numpy(values).to(device, dtype)
        self._shape, self._strides = (len(runs), *shape), (size, shape[1], 1)
        self._offsets = self._shuffled_offsets(np.random.default_rng(list(purpose.encode())))

    def take(self) -> Tensor:
        """(n_members, n_rows, width)."""
        return self._values.as_strided(self._shape, self._strides, next(self._offsets))

    @staticmethod
    def _shuffled_offsets(random: np.random.Generator) -> Iterator[int]:
        # Without replacement, so that the student and the teacher never get the same slice.
        while True:
            yield from map(int, random.permutation(_N_OFFSETS))


class Noise:
    """Input noise and dropout masks for batches of one shape."""

    def __init__(self, runs: Sequence[Run], recipe: Recipe, n_peaks: int, hardware: Hardware) -> None:
        self._recipe = recipe
        n_rows, dtype, device = recipe.batch_size, hardware.dtype, hardware.device
        self._inputs = self._objective = None
        if recipe.noise:
            draw = partial(draw_noise, recipe.noise_kind, recipe.noise)
            self._inputs = Bank(runs, "noise", (n_rows, n_peaks), draw, dtype, device)
        if recipe.objective:
            self._objective = Bank(runs, "objective", (n_rows, n_peaks), recipe.objective.draw, dtype, device)
        self._masks = [
            Bank(runs, f"dropout {layer}", (n_rows, width), self._draw_mask, BITS[dtype], device)
            for layer, width in enumerate(recipe.hidden if recipe.dropout else ())
        ]

    def perturb(self, x: Tensor) -> Tensor:
        if self._inputs is None:
            return x
        noise = self._inputs.take()
        return x + noise if self._recipe.noise_kind == "additive" else x * noise

    def for_objective(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`Step.noisy` and `Step.random`. Without an objective nothing reads them, and nothing is drawn."""
        return (self.perturb(x), self._objective.take()) if self._objective else (x, x)

    def masks(self) -> list[Tensor]:
        """For `Dropout`; none at a rate of zero."""
        return [bank.take() for bank in self._masks]

    def _draw_mask(self, random: np.random.Generator, size: int) -> NDArray[np.int8]:
        return -(random.random(size, np.float32) >= self._recipe.dropout).astype(np.int8)
