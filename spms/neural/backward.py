"""The backward pass of a Stack and its AdamW step. Written by hand: autograd's bookkeeping is a large share
of a step this small. The tests hold both to torch's own."""

import torch
from torch import Tensor

from spms.neural.network import Saved, Stack

_aten = torch.ops.aten


class Optimizer:
    def __init__(self, stack: Stack, learning_rate: float, weight_decay: float) -> None:
        self.stack, self.learning_rate, self.weight_decay = stack, learning_rate, weight_decay
        self.gradient = stack.working.copy(stack.working.flat.dtype)
        self._moments = [torch.zeros_like(stack.master.flat) for _ in range(2)]
        self._n_steps = stack.master.flat.new_zeros(())

    def backward(self, tape: list[Saved], d_logits: Tensor) -> None:
        """Fill `gradient` from the loss's gradient in the logits, (n_members, n_classes, n_rows)."""
        layers, gradients = self.stack.working.layers, self.gradient.layers
        d_linear = d_logits.to(self.gradient.flat.dtype).mT  # (n_members, n_rows, d_out)
        inputs = [saved.x for saved in tape] + [tape[-1].out]
        for index in reversed(range(len(layers))):
            torch.bmm(d_linear.mT, inputs[index], out=gradients[index]["weight"])
            torch.sum(d_linear, 1, keepdim=True, out=gradients[index]["bias"])
            if index == 0:
                break
            saved, layer, gradient = tape[index - 1], layers[index - 1], gradients[index - 1]
            d_out = _aten.threshold_backward(torch.bmm(d_linear, layers[index]["weight"]), saved.out, 0)
            if saved.mask is not None:
                d_out *= saved.mask
            torch.sum(d_out, 1, keepdim=True, out=gradient["shift"])
            torch.sum(d_out * saved.normed, 1, keepdim=True, out=gradient["gain"])
            d_out *= layer["gain"]
            d_linear = _aten.native_layer_norm_backward(
                d_out,
                saved.linear,
                d_out.shape[-1:],
                saved.mean,
                saved.inverse_std,
                None,
                None,
                [True, False, False],
            )[0]

    def step(self) -> None:
        self._n_steps += 1
        first, second = self._moments
        torch._fused_adamw_(
            [self.stack.master.flat], [self.gradient.flat.float()], [first], [second], [], [self._n_steps],
            lr=self.learning_rate, beta1=0.9, beta2=0.999, weight_decay=self.weight_decay, eps=1e-8,
            amsgrad=False, maximize=False,
        )  # fmt: skip
        self.stack.refresh()
