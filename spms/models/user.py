"""A user's scikit-learn estimator. It is audited as it comes, and never stored, since that would take a pickle."""

import random
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from spms.errors import UserError
from spms.methods.space import Config
from spms.models.base import POOL, Budget, Development, Family, Fitted, Member, State


def make_estimator(factory: str) -> Any:
    """Call "module:function". The result is unfitted, whatever the function returns."""
    try:
        estimator = clone(resolve_name(factory)())
    except Exception as error:
        raise UserError(
            f"{factory} must be a function or class that returns a scikit-learn estimator when it is called "
            f"without arguments ({type(error).__name__}: {error})."
        ) from error
    if not hasattr(estimator, "predict_proba"):
        raise UserError(f"The estimator of {factory} has no predict_proba, which an audit needs.")
    return estimator


@dataclass(frozen=True)
class UserEstimator(Family):
    estimator: Any
    factory: str  # that made it
    use_pool: bool

    def default(self, budget: Budget) -> Config:
        return {"factory": self.factory, "use_pool": self.use_pool}  # for the record; neither is read back

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        for member in members:
            train, pool = member.split.train, member.split.pool[: None if self.use_pool else 0]
            random.seed(member.seed)  # for estimators that draw from the global generators
            np.random.seed(member.seed)  # noqa: NPY002
            seeds = [name for name in self.estimator.get_params() if name.split("__")[-1] == "random_state"]
            estimator = clone(self.estimator).set_params(**dict.fromkeys(seeds, member.seed))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "y contains no unlabeled samples")  # as is meant, for the baseline
                estimator.fit(data.x[np.r_[train, pool]].astype(float), np.r_[data.y[train], np.full(len(pool), POOL)])
            if POOL in estimator.classes_:
                raise UserError(
                    f"The estimator of {self.factory} takes the label -1 for a class, but it marks the unlabeled "
                    "spectra. Give a semi-supervised estimator, such as scikit-learn's SelfTrainingClassifier."
                )
            state: dict[str, Any] = {"estimator": estimator, "n_classes": data.n_classes}
            yield Fitted(state)

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        estimator: Any = state["estimator"]
        proba = np.zeros((len(x), int(state["n_classes"])), np.float32)
        proba[:, np.asarray(estimator.classes_, np.intp)] = estimator.predict_proba(x.astype(float))
        if n_bad := int((~((proba.min(axis=1) >= 0) & np.isclose(proba.sum(axis=1), 1, atol=1e-3))).sum()):
            raise UserError(
                f"The estimator of {self.factory} gives probabilities that are not numbers, or do not add up to 1, "
                f"for {n_bad:,} of {len(x):,} spectra. LabelSpreading and LabelPropagation do so for spectra that lie "
                'far from all others: give them kernel="knn", or a smaller gamma.'
            )
        return proba
