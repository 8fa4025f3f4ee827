"""From a caller's keywords to a round's tuning, and whether a round that was read answers them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Self

from spms.api.calls import check_counts
from spms.errors import UserError
from spms.methods import METHODS
from spms.models import CONTROL, NO_POOL, TWIN, describe
from spms.protocol.plan import Tuning
from spms.protocol.rounds import Round

type Estimators = Mapping[str, str | Callable[[], object]]

_ALL = ("all",)


@dataclass(frozen=True)
class Asked:
    """None where the caller left it open."""

    preset: str | None
    models: tuple[str, ...] | None
    trials: int | None
    method: str | None
    estimators: dict[str, str]
    design: str | None = None
    margin: float | None = None

    @classmethod
    def of(
        cls,
        preset: str | None,
        models: str | Sequence[str] | None,
        trials: int | None,
        method: str | None,
        estimators: Estimators | None,
        design: str | None = None,
        margin: float | None = None,
    ) -> Self:
        check_counts(trials=trials)
        if isinstance(models, str):
            models = [name.strip() for name in models.split(",") if name.strip()]
        named = {name: _factory_name(name, factory) for name, factory in (estimators or {}).items()}
        chosen = None if models is None else tuple(models)
        return cls(preset, chosen, trials and int(trials), method, named, design, margin)

    @property
    def named_method(self) -> str | None:
        """On its own, or among the models."""
        return self.method or next((name for name in self.models or () if name in METHODS), None)

    def tuning(self, rounds: Sequence[Round], *, reads: bool) -> Tuning:
        """What was left out comes from the unread round, so that a bare call resumes it. Estimators never do."""
        preset, trials, method = self.preset, self.trials, self.named_method
        models, design, margin = None if self.models == _ALL else self.models, self.design, self.margin
        if rounds and rounds[-1].state != "read" and (earlier := rounds[-1].tuning):
            if rounds[-1].state == "frozen" and reads and design not in (None, earlier.design):
                raise UserError(
                    f"Round {rounds[-1].number} is frozen with the design {earlier.design!r}, which has spent its test "
                    "spectra and cannot be changed. Leave out --design to finish its read."
                )
            replaces = self.estimators and rounds[-1].plan is None  # a tuning that failed or was stopped
            if earlier.estimators not in ({}, self.estimators) and (reads or self.models is None) and not replaces:
                raise UserError(
                    f"Round {rounds[-1].number} is unread, and holds your own estimators, whose code runs only where "
                    f"you name it. Go on with {_flags(earlier.estimators)}. "
                    "To change them, use `spms tune` with --models."
                )
            trials = earlier.trials if trials is None and preset in (None, earlier.preset) else trials
            preset, margin = preset or earlier.preset, earlier.margin if margin is None else margin
            design = design or earlier.design
            if self.models is None:
                ours = (name for name in earlier.models if name not in earlier.users_models)
                models = tuple(method or name if name == earlier.method else name for name in ours)
            if models is None or {CONTROL, TWIN, NO_POOL} & set(models):
                method = method or earlier.method
        if self.method and models is not None and self.method not in models:
            models = (*models, self.method, CONTROL)
        return Tuning.of(preset, models, trials, method, self.estimators, design, margin)

    def require_answer(self, read: Round) -> None:
        """A round of another method, or without the estimators, must not pass for the answer."""
        assert read.tuning is not None
        held, wanted = read.tuning, self.named_method
        lacking = [name for name, factory in self.estimators.items() if held.estimators.get(name) != factory]
        if wanted not in (None, held.method) or self.method not in (None, *held.models):
            lacking.append(describe(str(wanted)).title)
        if self.design == "all" != held.design:
            raise UserError(
                f"Round {read.number} of {read.dataset!r} has been read, on one test fold. Add --new-round to score "
                "all the labels that are still unread, which spends them."
            )
        if lacking:
            audited = " and ".join(
                f"{each.model} ({held.estimators[each.model]})"
                if each.model in held.estimators
                else describe(each.model).title
                for each in held.pairings
            )
            raise UserError(
                f"Round {read.number} of {read.dataset!r} has been read. It audited {audited or 'no method'}, and "
                f"says nothing on what was asked for now. Add --new-round to audit {' and '.join(lacking)}, "
                "which spends a fresh test fold."
            )

    def overruled(self, read: Round, tuning: Tuning) -> bool:
        """Whether the round was frozen with another budget, design, margin or models than those asked for."""
        assert read.tuning is not None
        named = ("preset", "trials", "design", "margin")
        if any(getattr(self, name) not in (None, getattr(read.tuning, name)) for name in named):
            return True
        return self.models is not None and not set(tuning.models) <= set(read.tuning.models)


def _flags(estimators: Mapping[str, str]) -> str:
    return " ".join(f"--model {name}={factory}" for name, factory in estimators.items())


def _factory_name(name: str, factory: str | Callable[[], object]) -> str:
    """The name is what the round's record keeps."""
    if isinstance(factory, str):
        return factory
    with suppress(AttributeError, ImportError, ValueError):
        if resolve_name(found := f"{factory.__module__}:{factory.__qualname__}") == factory:
            return found
    raise UserError(
        f"The estimator {name!r} needs a factory that can be found by its name: a function at the top level of a "
        f"module, script or notebook that returns the estimator, or 'package.module:factory'. Got {factory!r}."
    )
