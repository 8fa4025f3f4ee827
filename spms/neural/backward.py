"""The backward pass of a Stack and its AdamW step. Written by hand: autograd's bookkeeping is a large share
of a step this small. The tests hold both to torch's own."""

import torch
from torch import Tensor

from spms.neural.kernels import product, where_active
from spms.neural.network import Saved, Stack

_layer_norm_backward = torch.ops.aten.native_layer_norm_backward.default
_INPUT_ONLY = (None, None, [True, False, False])  # no gain, no shift, and no gradient for either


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
            product(d_linear.mT, inputs[index], out=gradients[index]["weight"])
            torch.sum(d_linear, 1, keepdim=True, out=gradients[index]["bias"])
            if index == 0:
                break
            saved, layer, gradient = tape[index - 1], layers[index - 1], gradients[index - 1]
            d_out = where_active(product(d_linear * saved.scale, layers[index]["weight"]), saved.out)
            torch.sum(d_out, 1, keepdim=True, out=gradient["shift"])
            torch.sum(d_out * saved.normed, 1, keepdim=True, out=gradient["gain"])
            d_normed = d_out.mul_(layer["gain"])
            d_linear, _, _ = _layer_norm_backward(
                d_normed, saved.linear, d_normed.shape[-1:], saved.mean, saved.inverse_std, *_INPUT_ONLY
            )

    def step(self) -> None:
        """AdamW as torch.optim runs it, less the per-call bookkeeping and a second or two of imports."""
        self._n_steps += 1
        first, second = self._moments
        torch._fused_adamw_(
            [self.stack.master.flat], [self.gradient.flat.float()], [first], [second], [], [self._n_steps],
            lr=self.learning_rate, beta1=0.9, beta2=0.999, weight_decay=self.weight_decay, eps=1e-8,
            amsgrad=False, maximize=False,
        )  # fmt: skip
        self.stack.refresh()
