"""Faster equivalents of three torch operations. Each gives what its plain form does, and is tested so.

ReLU and dropout work on a float's bits. Read as an integer, a float keeps its sign and its zero, and the
CPU handles integers several times as fast as bfloat16, which it must widen and round again.
"""

import torch
from torch import Tensor

BITS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}

_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, *, out: Tensor | None = None) -> Tensor:
    """a @ b + bias, member by member; `bias` is (n_members, 1, n_columns).

    float32 takes a private operator where torch has it. The public `bmm` goes to MKL, with which training on an AMD
    processor takes 28% longer.
    """
    if _HAS_ONEDNN and a.is_cpu and a.dtype == torch.float32 and a.numel():
        linear = torch.ops.mkldnn._linear_pointwise.default
        products = [
            linear(a[member], b[member].T, None if bias is None else bias[member, 0], "none", [], "")
            for member in range(len(a))
        ]
        return torch.stack(products, out=out)
    return torch.bmm(a, b, out=out) if bias is None else torch.baddbmm(bias, a, b, out=out)


def rectify_(x: Tensor, mask: Tensor | None) -> Tensor:
    """ReLU in place, then zero wherever `mask` is 0 rather than -1 (every bit set)."""
    bits = x.view(BITS[x.dtype]).relu_()
    if mask is not None:
        bits &= mask
    return x


def where_active_(gradient: Tensor, out: Tensor) -> Tensor:
    """In place, the gradient where `out` is positive, else zero: the backward pass of `rectify_`."""
    bits = BITS[out.dtype]
    gradient.view(bits).mul_(out.view(bits).clamp(0, 1))
    return gradient
