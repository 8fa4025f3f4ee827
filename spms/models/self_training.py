"""Self-training: the SVM labels the pool, and is fitted again with the rows that it is sure of."""

import numpy as np

from spms.methods.space import Config, Range, Space
from spms.models import kernels
from spms.models.base import Budget, Development, Split, State
from spms.models.rows import class_weights, thin
from spms.models.svm import Svm, probabilities
from spms.models.transforms import transform

_MAX_PSEUDO_LABELS = 12_000  # beyond it, a weighted sample stands in for them


class SelfTrainingSvm(Svm):
    def space(self, budget: Budget) -> Space:
        return super().space(budget) | {
            "threshold": Range(0.5, 0.99),
            "pseudo_weight": Range(0.05, 1.0, log=True),
        }

    def default(self, budget: Budget) -> Config:
        return super().default(budget) | {"threshold": 0.8, "pseudo_weight": 0.5}

    def machine(self, data: Development, split: Split, config: Config, *, exact: bool) -> State:
        state = super().machine(data, split, config, exact=exact)
        pool = transform(data.x[split.pool], config["transform"])
        margins = kernels.margins(state, pool)
        sure = probabilities(state, margins).max(axis=1) >= config["threshold"]
        # A row beyond the margin has no hinge loss, so it would cost time and not move the machine.
        taken = np.flatnonzero(sure & (margins.max(axis=1) < 1))
        if not len(taken):
            return state
        y, guessed = data.y[split.train], margins[taken].argmax(axis=1)
        kept, stands_for = thin(guessed, _MAX_PSEUDO_LABELS)
        taken, guessed = taken[kept], guessed[kept]

        # Class weights, gamma and calibration stay those of the labeled rows: only the pool differs from Svm.
        by_class = np.zeros(data.n_classes)
        by_class[y] = config["C"] * class_weights(y, config["balance"])
        cost = np.concatenate([by_class[y], config["pseudo_weight"] * stands_for * by_class[guessed]])
        z = np.concatenate([transform(data.x[split.train], config["transform"]), pool[taken]])
        labels = np.concatenate([y, guessed])
        return state | kernels.train(z, labels, cost, data.n_classes, state["gamma"][0], exact=exact)
