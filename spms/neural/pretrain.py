"""Greedy pretraining of a stacked denoising autoencoder: each hidden layer learns to rebuild its input."""

import math
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spms.neural.backward import Student, learning
from spms.neural.device import Hardware
from spms.neural.graphs import graphed
from spms.neural.network import Stack, initial_weights
from spms.neural.recipe import Recipe, Run, Weights
from spms.neural.sampling import Noise, shuffled

_CHUNK = 4096  # rows encoded at once


@learning()
def pretrain(x: NDArray[np.float32], run: Run, recipe: Recipe, hardware: Hardware) -> Weights:
    """Hidden layers for `Run.initial`, from the run's training and pool rows. No label is read.

    The loss is the squared error of the clean input, averaged over rows and columns.
    """
    codes = torch.tensor(x[np.concatenate([run.train, run.pool])], dtype=hardware.dtype, device=hardware.device)
    n_steps = recipe.epochs * max(recipe.min_steps, math.ceil(len(codes) / recipe.batch_size))
    encoder: Weights = {}
    for layer, width in enumerate(recipe.hidden):
        stage = Run(int(run.random(f"pretrain {layer}").integers(2**63)), np.arange(len(codes)))
        d_in = codes.shape[1]
        stack = Stack([initial_weights((d_in, width, d_in), stage)], hardware)
        student = Student(stack, recipe.learning_rate, recipe.weight_decay)
        step = graphed(partial(_rebuild, student), hardware.device)
        noise = Noise([stage], recipe, d_in, hardware)
        order = shuffled(stage.train, n_steps * recipe.batch_size, stage.random("rows"))
        for rows in torch.from_numpy(order).to(hardware.device).view(n_steps, 1, -1):
            clean = torch.embedding(codes, rows)  # (1, batch_size, d_in)
            step(noise.perturb(clean), clean)
        for name, value in stack.master.member(0).items():
            if name.startswith("0."):
                encoder[f"{layer}{name[1:]}"] = value
        codes = torch.cat([stack.encode(chunk[None])[0] for chunk in codes.split(_CHUNK)])
    return encoder


def _rebuild(student: Student, noisy: Tensor, clean: Tensor) -> Tensor:
    loss = torch.nn.functional.mse_loss(student.logits(noisy), clean.mT.float())
    student.descend(loss)
    return loss.detach()
