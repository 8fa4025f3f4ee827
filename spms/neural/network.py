"""A stack of perceptrons (Linear, LayerNorm, ReLU, Dropout, ..., Linear) that run side by side."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spms.neural.device import Hardware
from spms.neural.recipe import Run, Weights

EPSILON = 1e-5  # LayerNorm's, as in torch.nn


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
    return {name: value.astype(np.float32) for name, value in (weights | run.initial).items()}


class Parameters:
    """Every member's parameters in one flat buffer, so that an update, an average or a cast is one operation."""

    def __init__(self, flat: Tensor, shapes: dict[str, tuple[int, ...]]) -> None:
        self.flat, self.shapes = flat, shapes
        parts = flat.split([math.prod(shape) for shape in shapes.values()])
        self.named = {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
        self.layers: list[dict[str, Tensor]] = [{} for name in shapes if name.endswith(".weight")]
        for key, tensor in self.named.items():
            layer, name = key.split(".")
            self.layers[int(layer)][name] = tensor if name == "weight" else tensor[:, None]

    def copy(self, dtype: torch.dtype) -> "Parameters":
        return Parameters(self.flat.to(dtype, copy=True), self.shapes)

    def member(self, index: int) -> Weights:
        return {name: tensor[index].cpu().numpy().copy() for name, tensor in self.named.items()}


class Saved(NamedTuple):
    """What the backward pass needs of one hidden layer."""

    x: Tensor  # (n_members, n_rows, d_in)
    linear: Tensor  # (n_members, n_rows, d_out), as are `normed`, `out` and `mask`
    mean: Tensor
    inverse_std: Tensor
    normed: Tensor
    out: Tensor
    mask: Tensor | None


class Stack:
    """float32 master weights, and a working copy in the precision of the products."""

    def __init__(self, members: Sequence[Weights], hardware: Hardware) -> None:
        stacked = {name: np.stack([member[name] for member in members]) for name in members[0]}
        flat = torch.from_numpy(np.concatenate([value.ravel() for value in stacked.values()]))
        self.master = Parameters(
            flat.to(hardware.device), {name: value.shape for name, value in stacked.items()}
        )
        self.working = self.master if hardware.dtype == torch.float32 else self.master.copy(hardware.dtype)

    def refresh(self) -> None:
        """Call after changing the master weights."""
        self.working.flat.copy_(self.master.flat)

    def follow(self, other: "Stack", decay: float) -> None:
        """One step of an exponential moving average of the other's weights."""
        self.master.flat.lerp_(other.master.flat, 1 - decay)
        self.refresh()

    def encode(self, x: Tensor, masks: Sequence[Tensor] = (), tape: list[Saved] | None = None) -> Tensor:
        """The last hidden layer for x of shape (n_members, n_rows, n_peaks). `masks` is dropout, by layer."""
        for index, layer in enumerate(self.working.layers[:-1]):
            linear = torch.baddbmm(layer["bias"], x, layer["weight"].mT)
            normed, mean, inverse_std = torch.native_layer_norm(
                linear, linear.shape[-1:], None, None, EPSILON
            )
            out = torch.addcmul(layer["shift"], normed, layer["gain"]).relu_()
            mask = masks[index] if masks else None
            if mask is not None:
                out *= mask
            if tape is not None:
                tape.append(Saved(x, linear, mean, inverse_std, normed, out, mask))
            x = out
        return x

    def forward(self, x: Tensor, masks: Sequence[Tensor] = (), tape: list[Saved] | None = None) -> Tensor:
        """float32 logits, (n_members, n_classes, n_rows): a softmax over a short last axis is slow."""
        head = self.working.layers[-1]
        return torch.bmm(head["weight"], self.encode(x, masks, tape).mT) + self.master.layers[-1]["bias"].mT
