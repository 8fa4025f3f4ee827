"""Self-training: the SVM labels the pool, and is fitted again with the rows that it is sure of."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from spms.methods.space import Range
from spms.models import kernels
from spms.models.base import Development, Split, State
from spms.models.classic import tuned
from spms.models.rows import class_weights, thin
from spms.models.svm import Svm, SvmSettings
from spms.models.transforms import transform

_MAX_PSEUDO_LABELS = 12_000  # beyond it, a weighted sample stands in for them


@dataclass(frozen=True)
class SelfTrainingSettings(SvmSettings):
    threshold: float = tuned(0.8, Range(0.5, 0.99))
    pseudo_weight: float = tuned(0.5, Range(0.05, 1.0, log=True))


class SelfTrainingSvm(Svm):
    settings = SelfTrainingSettings

    def machine(self, data: Development, split: Split, settings: SvmSettings, *, exact: bool) -> State:
        assert isinstance(settings, SelfTrainingSettings)
        state = super().machine(data, split, settings, exact=exact)
        pool = transform(data.x[split.pool], settings.transform)
        margins = kernels.margins(state, pool)
        sure = softmax(state["sharpness"] * margins, axis=1).max(axis=1) >= settings.threshold
        # A row beyond the margin has no hinge loss, so it would cost time and not move the machine.
        taken = np.flatnonzero(sure & (margins.max(axis=1) < 1))
        if not len(taken):
            return state
        y, guessed = data.y[split.train], margins[taken].argmax(axis=1)
        kept, stands_for = thin(guessed, _MAX_PSEUDO_LABELS)
        taken, guessed = taken[kept], guessed[kept]

        # Class weights, gamma and calibration stay those of the labeled rows: only the pool differs from Svm.
        by_class = np.zeros(data.n_classes)
        by_class[y] = settings.C * class_weights(y, settings.balance)
        cost = np.concatenate([by_class[y], settings.pseudo_weight * stands_for * by_class[guessed]])
        z = np.concatenate([transform(data.x[split.train], settings.transform), pool[taken]])
        labels = np.concatenate([y, guessed])
        return state | kernels.train(z, labels, cost, data.n_classes, state["gamma"][0], exact=exact)
