"""Fits whose held-out fold plays no part in them, not even in the choice of a checkpoint."""

from dataclasses import replace

import numpy as np

from spms.methods.space import Config
from spms.models.base import N_FOLDS, POOL, Budget, Development, Family, Fitted, Member

_CHECKPOINT_ROWS = 1000


def fit_unseen(
    kind: Family, data: Development, config: Config, member: Member, budget: Budget, *, checkpoint: bool
) -> Fitted:
    """Train without the member's fold, then predict it. A checkpoint is chosen on a part of the next fold.

    The training rows form a single fold, so a family spends no fits on calibrating itself: the caller does that.
    """
    split = data.split(member.fold)
    bundle = data.bundle[split.train]
    following = data.fold[split.train] == ((member.seed if member.fold is None else member.fold) + 1) % N_FOLDS
    choosing = (
        np.isin(bundle, np.unique(bundle[following])[:: max(1, following.sum() // _CHECKPOINT_ROWS)]) & checkpoint
    )
    rows = np.concatenate([split.train, split.pool])
    fold = np.concatenate([choosing, np.full(len(split.pool), POOL)]).astype(np.int8)
    rest = Development(data.x[rows], data.y[rows], fold, data.bundle[rows], data.n_classes)
    (fit,) = kind.fit(rest, config, [Member(1 if checkpoint else None, member.seed)], budget)
    held = data.x[split.validation]
    proba = kind.predict(fit.state, config, held) if len(held) else np.zeros((0, data.n_classes), np.float32)
    return replace(fit, proba=proba, history={}, best_epoch=None)
