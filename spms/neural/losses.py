"""Each loss with its gradient in the student's logits, which are (n_members, n_classes, n_rows)."""

import torch
from torch import Tensor


def cross_entropy(log_p: Tensor, labels: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """Loss per member, and gradient. The labeled rows come first; the others get no gradient.

    `labels` and `shares` are (n_members, 1, n_labeled). A row's share is its class weight over n_labeled,
    which makes the sum a mean over the labeled rows.
    """
    n_labeled = labels.shape[2]
    gradient = torch.zeros_like(log_p)
    labeled = gradient[..., :n_labeled]
    torch.mul(log_p[..., :n_labeled].exp(), shares, out=labeled)
    labeled.scatter_add_(1, labels, -shares)
    return -(log_p.gather(1, labels) * shares).sum((1, 2)), gradient


def consistency(log_p: Tensor, log_q: Tensor, kind: str, threshold: float) -> tuple[Tensor, Tensor, Tensor]:
    """Loss per member, share of rows that pass the gate, and gradient; p is the student, q the teacher.

    KL(q || p) or squared error, summed over classes, zero where the teacher's confidence is under the
    threshold, and averaged over all rows, whether they pass or not.
    """
    p, q = log_p.exp(), log_q.exp()
    shares = (q.amax(1, keepdim=True) >= threshold) / q.shape[2]  # (n_members, 1, n_rows)
    error = p - q
    if kind == "kl":
        loss, gradient = q * (log_q - log_p), error
    else:
        loss, gradient = error * error, 2 * p * (error - (p * error).sum(1, keepdim=True))
    return (loss * shares).sum((1, 2)), shares.sum((1, 2)), gradient * shares
