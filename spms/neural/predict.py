"""Probabilities from stored weights. Always float32, so that a saved model answers alike on every machine."""

import numpy as np
import torch
from numpy.typing import NDArray

from spms.neural.device import Hardware
from spms.neural.network import Stack
from spms.neural.recipe import Weights

_CHUNK = 1024  # rows whose activations stay in the cache
_GPU_CHUNK = 2**14


def probabilities(weights: Weights, x: NDArray[np.float32], device: torch.device) -> NDArray[np.float32]:
    """(n_rows, n_classes); NaN where the network overflows."""
    proba = np.empty((len(x), len(weights[f"{len(weights) // 4}.bias"])), np.float32)
    if not len(x):
        return proba
    stack, size = Stack([weights], Hardware(device, torch.float32)), _CHUNK if device.type == "cpu" else _GPU_CHUNK
    for start in range(0, len(x), size):
        rows = slice(start, start + size)
        logits = stack.forward(torch.tensor(x[None, rows], device=device))
        proba[rows] = logits[0].T.softmax(1).cpu().numpy()  # row by row, so that no row depends on its place
    return proba
