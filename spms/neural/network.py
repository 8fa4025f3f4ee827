"""A stack of perceptrons (Linear, LayerNorm, ReLU, Dropout, ..., Linear) that run side by side."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spms.neural.device import Hardware
from spms.neural.kernels import product, rectify_
from spms.neural.recipe import Run, Weights

EPSILON = 1e-5  # LayerNorm's, as in torch.nn
_VECTOR = 64  # elements; a buffer's ragged end would take a scalar path that rounds differently
_CHUNK = 1024  # rows whose activations stay in the cache
_GPU_CHUNK = 2**14


def initial_weights(widths: Sequence[int], run: Run) -> Weights:
    """The start that torch.nn would give, drawn from the run's own seed."""
    random = run.random("weights")
    weights: Weights = {}
    for layer, (d_in, d_out) in enumerate(pairwise(widths)):
        bound = 1 / math.sqrt(d_in)
        weights[f"{layer}.weight"] = random.uniform(-bound, bound, (d_out, d_in))
        weights[f"{layer}.bias"] = random.uniform(-bound, bound, d_out)
        if layer < len(widths) - 2:
            weights[f"{layer}.gain"] = np.ones(d_out)
            weights[f"{layer}.shift"] = np.zeros(d_out)
    return {name: value.astype(np.float32) for name, value in weights.items()}


class Parameters:
    """All members' parameters in one flat buffer, so that an update, an average or a cast is one call."""

    def __init__(self, flat: Tensor, shapes: dict[str, tuple[int, ...]]) -> None:
        self.flat, self.shapes = flat, shapes
        sizes = [math.prod(shape) for shape in shapes.values()]
        parts = flat[: sum(sizes)].split(sizes)
        self.named = {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
        # Weights are (n_members, d_out, d_in); the vectors are (n_members, 1, d_out), to broadcast over rows.
        self.layers: list[dict[str, Tensor]] = [{} for name in shapes if name.endswith(".weight")]
        for key, tensor in self.named.items():
            layer, name = key.split(".")
            self.layers[int(layer)][name] = tensor if name == "weight" else tensor[:, None]

    def copy(self, dtype: torch.dtype) -> "Parameters":
        return Parameters(self.flat.to(dtype, copy=True), self.shapes)

    def on_host(self) -> "Parameters":
        """In one transfer, where `member` would wait for the GPU at each array."""
        return Parameters(self.flat.cpu(), self.shapes)

    def member(self, index: int) -> Weights:
        return {name: tensor[index].cpu().numpy().copy() for name, tensor in self.named.items()}


class Dropout(NamedTuple):
    masks: Sequence[Tensor]  # by layer, (n_members, n_rows, d_out): 0 drops a unit and -1 keeps it
    scale: float  # 1 / (1 - rate)


class Saved(NamedTuple):
    """What the backward pass needs of one hidden layer."""

    x: Tensor  # (n_members, n_rows, d_in)
    linear: Tensor  # (n_members, n_rows, d_out), as are `normed` and `out`
    normed: Tensor  # autograd can differentiate it in `linear`
    out: Tensor
    scale: float


class Stack:
    """float32 master weights, and a working copy in the precision of the products."""

    def __init__(self, members: Sequence[Weights], hardware: Hardware) -> None:
        stacked = {name: np.stack([member[name] for member in members]) for name in members[0]}
        values = np.concatenate([value.ravel() for value in stacked.values()])
        flat = torch.from_numpy(np.pad(values, (0, -len(values) % _VECTOR)))
        self.master = Parameters(flat.to(hardware.device), {name: value.shape for name, value in stacked.items()})
        self.working = self.master if hardware.dtype == torch.float32 else self.master.copy(hardware.dtype)
        # LayerNorm takes no gain per member, so that comes after it. It runs faster with these than with None.
        self._identity = [
            (torch.ones_like(layer["gain"][0, 0]), torch.zeros_like(layer["shift"][0, 0]))
            for layer in self.working.layers[:-1]
        ]

    def refresh(self) -> None:
        """Call after changing the master weights."""
        self.working.flat.copy_(self.master.flat)

    def follow(self, other: "Stack", decay: float) -> None:
        """One step of an exponential moving average of the other's weights."""
        self.master.flat.lerp_(other.master.flat, 1 - decay)
        self.refresh()

    def encode(self, x: Tensor, dropout: Dropout | None = None, tape: list[Saved] | None = None) -> Tensor:
        """The last hidden layer, for x of shape (n_members, n_rows, n_peaks)."""
        for index, layer in enumerate(self.working.layers[:-1]):
            linear = product(x, layer["weight"].mT, layer["bias"])
            ones, zeros = self._identity[index]
            with torch.set_grad_enabled(tape is not None):
                normed = torch.layer_norm(linear.requires_grad_(tape is not None), ones.shape, ones, zeros, EPSILON)
            shift, mask, scale = layer["shift"], None, 1.0
            if dropout is not None:  # its scale commutes with ReLU, and here it costs no pass over the batch
                shift, mask, scale = shift * dropout.scale, dropout.masks[index], dropout.scale
            out = rectify_(torch.addcmul(shift, normed, layer["gain"], value=scale), mask)
            if tape is not None:
                tape.append(Saved(x, linear, normed, out, scale))
            x = out
        return x

    def forward(self, x: Tensor, dropout: Dropout | None = None, tape: list[Saved] | None = None) -> Tensor:
        """float32 logits, (n_members, n_classes, n_rows): a softmax over a short last axis is slow."""
        logits = product(self.working.layers[-1]["weight"], self.encode(x, dropout, tape).mT)
        return logits + self.master.layers[-1]["bias"].mT


def probabilities(weights: Weights, x: NDArray[np.float32], device: torch.device) -> NDArray[np.float32]:
    """(n_rows, n_classes); NaN where it overflows. Always float32, so that a saved model answers alike everywhere."""
    proba = np.empty((len(x), len(weights[f"{len(weights) // 4}.bias"])), np.float32)
    if not len(x):
        return proba
    stack, size = Stack([weights], Hardware(device, torch.float32)), _CHUNK if device.type == "cpu" else _GPU_CHUNK
    for start in range(0, len(x), size):
        rows = slice(start, start + size)
        logits = stack.forward(torch.tensor(x[None, rows], device=device))
        proba[rows] = logits[0].T.softmax(1).cpu().numpy()  # row by row, so that no row depends on its place
    return proba
