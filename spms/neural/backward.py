"""A Stack that learns: autograd differentiates the loss down to the logits, and sees the network as one operation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from spms.neural.kernels import product, where_active_
from spms.neural.network import Dropout, Stack


@contextmanager
def learning() -> Iterator[None]:
    """Gradients, even within a caller's `no_grad`, and all in this thread, which may be recording a CUDA graph."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
        yield


class Student:
    def __init__(self, stack: Stack, learning_rate: float, weight_decay: float) -> None:
        self.stack, self.learning_rate, self.weight_decay = stack, learning_rate, weight_decay
        self.weights = stack.master.flat.detach().requires_grad_()  # the same memory, as autograd knows it
        self.scratch = stack.working.copy(stack.working.flat.dtype)  # where a backward pass gathers its gradient
        self._moments = [torch.zeros_like(stack.master.flat) for _ in range(2)]
        self._n_steps = stack.master.flat.new_zeros(())

    def logits(self, x: Tensor, dropout: Dropout | None = None, *, frozen: bool = False) -> Tensor:
        """`Stack.forward`, differentiable once in x and, unless frozen, in the weights."""
        logits: Tensor = _Network.apply(x, self.stack.master.flat if frozen else self.weights, self, dropout)
        return logits

    def descend(self, loss: Tensor) -> None:
        """One step of AdamW. Its class would cost each worker a second or two of imports; the function does not."""
        (gradient,) = torch.autograd.grad(loss, self.weights)
        first, second = self._moments
        adamw(
            [self.stack.master.flat], [gradient], [first], [second], [], [self._n_steps], fused=True, amsgrad=False,
            beta1=0.9, beta2=0.999, lr=self.learning_rate, weight_decay=self.weight_decay, eps=1e-8, maximize=False,
        )  # fmt: skip
        self.stack.refresh()


class _Network(torch.autograd.Function):
    """The layers' backward pass by hand, and tested against autograd's, with which training takes 40% longer."""

    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor, student: Student, dropout: Dropout | None) -> Tensor:
        context.student, context.tape = student, [] if any(context.needs_input_grad) else None
        return student.stack.forward(x, dropout, context.tape)

    @staticmethod
    def backward(context: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        tape, scratch, layers = context.tape, context.student.scratch, context.student.stack.working.layers
        for_x, for_weights = context.needs_input_grad[:2]
        d_linear = d_logits.to(scratch.flat.dtype).mT  # (n_members, n_rows, d_out)
        inputs = [saved.x for saved in tape] + [tape[-1].out]
        for index in reversed(range(len(layers))):
            if for_weights:
                product(d_linear.mT, inputs[index], out=scratch.layers[index]["weight"])
                torch.sum(d_linear, 1, keepdim=True, out=scratch.layers[index]["bias"])
            if index == 0:
                break
            saved, gradient = tape[index - 1], scratch.layers[index - 1]
            d_out = where_active_(product(d_linear * saved.scale, layers[index]["weight"]), saved.out)
            if for_weights:
                torch.sum(d_out, 1, keepdim=True, out=gradient["shift"])
                torch.sum(d_out * saved.normed, 1, keepdim=True, out=gradient["gain"])
            (d_linear,) = torch.autograd.grad(saved.normed, saved.linear, d_out.mul_(layers[index - 1]["gain"]))
        d_x = product(d_linear, layers[0]["weight"]) if for_x else None
        return d_x, scratch.flat.to(torch.float32, copy=True) if for_weights else None, None, None
