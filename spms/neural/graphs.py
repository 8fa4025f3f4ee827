"""A training step as one CUDA graph. Its hundred kernels are so small that launching them takes longer than they do."""

from collections.abc import Callable
from functools import cache
from threading import Lock

import torch
from torch import Tensor

Step = Callable[..., Tensor]

_CAPTURING = Lock()  # a process can capture one graph at a time, and a Dask worker trains in several threads


def graphed(step: Step, device: torch.device) -> Step:
    """`step`, with the same results. It must take tensors of fixed shapes, and change other tensors in place only.

    Whatever else it reads, a Python number for one, keeps the value that it had in the first call.
    """
    return _Replay(step, device) if device.type == "cuda" else step


class _Replay:
    def __init__(self, step: Step, device: torch.device) -> None:
        self._step, self._device = step, device
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not self._inputs:
            return self._capture(inputs)
        for held, new in zip(self._inputs, inputs, strict=True):
            held.copy_(new)
        self._graph.replay()
        return self._output.clone()

    def _capture(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """The first step runs as usual, which also sets up cuBLAS. Recording it then computes nothing."""
        self._inputs = [each.clone(memory_format=torch.contiguous_format) for each in inputs]
        with _CAPTURING, torch.cuda.device(self._device):
            stream = _stream(torch.cuda.current_device())
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                first = self._step(*self._inputs)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._output = self._step(*self._inputs)
            return first.clone()


@cache
def _stream(index: int) -> torch.cuda.Stream:
    """One for each GPU, since cuBLAS keeps a workspace for every stream that it has met."""
    return torch.cuda.Stream(index)
