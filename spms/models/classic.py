"""What the families other than networks share: typed settings, one fit a member, and prediction in batches."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spms.errors import UserError
from spms.methods.space import Choice, Config, Range, Space
from spms.models.base import Budget, Development, Family, Fitted, Member, State
from spms.models.transforms import transform
from spms.neural.recipe import COUNT, NOT_NEGATIVE, Rule, one_of

_BATCH = 16_384  # rows that are transformed at once in predict


def tuned(default: Any, space: Range | Choice) -> Any:
    """A field of a family's settings: its untuned value, and what tuning searches."""
    return field(default=default, metadata={"space": space})


class Classic[S](Family):
    settings: type[Any]  # S: a frozen dataclass of `tuned` fields, one of them `transform`

    @abstractmethod
    def train_one(
        self, data: Development, settings: S, member: Member, budget: Budget, prune_below: Sequence[float]
    ) -> Fitted: ...

    @abstractmethod
    def proba(self, state: State, z: NDArray[np.float32]) -> NDArray[np.floating]:
        """Class probabilities of transformed spectra."""

    def space(self, budget: Budget | None = None) -> Space:
        return {setting.name: setting.metadata["space"] for setting in fields(self.settings)}

    def default(self, budget: Budget) -> Config:
        return {setting.name: setting.default for setting in fields(self.settings)}

    def train(
        self, data: Development, config: Config, members: Sequence[Member], budget: Budget, prune_below: Sequence[float]
    ) -> Iterable[Fitted]:
        self._check(config, needed=self.space())
        return (self.train_one(data, self.settings(**config), member, budget, prune_below) for member in members)

    def predict(self, state: State, config: Config, x: NDArray[np.float32]) -> NDArray[np.float32]:
        self._check(config, needed=["transform"])  # the other settings end with the fit
        batches = (np.ascontiguousarray(batch, np.float32) for batch in np.split(x, range(_BATCH, len(x), _BATCH)))
        return np.concatenate([self.proba(state, transform(b, config["transform"])) for b in batches], dtype=np.float32)

    def _check(self, config: Config, needed: Iterable[str]) -> None:
        space, model = self.space(), type(self).__name__
        for name, value in config.items():
            if name not in space:
                raise UserError(f"{model} has no setting {name!r}. Its settings are: {', '.join(space)}.")
            holds, demand = _rule(space[name])
            if not holds(value):
                raise UserError(f"{model}'s setting {name!r} must be {demand}, got {value!r}.")
        if missing := [name for name in needed if name not in config]:
            raise UserError(f"{model} needs the setting {missing[0]!r}.")


def _rule(space: Range | Choice) -> Rule:
    """A number may lie outside the range that tuning searches."""
    return one_of(*space.options) if isinstance(space, Choice) else COUNT if space.integer else NOT_NEGATIVE
