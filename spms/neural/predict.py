"""Probabilities from stored weights. Always float32, so that a saved model answers alike on every machine."""

import numpy as np
import torch
from numpy.typing import NDArray

from spms.neural.device import Hardware
from spms.neural.network import Stack
from spms.neural.recipe import Weights

_CHUNK = 1024  # rows whose activations stay in the cache


def probabilities(weights: Weights, x: NDArray[np.float32], device: torch.device) -> NDArray[np.float32]:
    """(n_rows, n_classes); NaN where the network overflows."""
    stack = Stack([weights], Hardware(device, torch.float32))
    proba = np.empty((len(x), stack.master.layers[-1]["bias"].shape[-1]), np.float32)
    for start in range(0, len(x), _CHUNK):
        rows = slice(start, start + _CHUNK)
        logits = stack.forward(torch.tensor(x[None, rows], device=device))
        proba[rows] = logits[0].T.softmax(1).cpu().numpy()  # row by row, so that no row depends on its place
    return proba
