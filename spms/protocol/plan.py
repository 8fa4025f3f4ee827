"""What a round is asked to do (presets and tuning), and the plan that tuning produces."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, Self

from spms.errors import UserError
from spms.methods import DEFAULT_METHOD, METHODS
from spms.methods.space import Config
from spms.models import CONTROL, ENSEMBLE, MODELS, NO_POOL, TWIN, describe, without_pool
from spms.models.base import Budget

MARGIN, WIDEST_MARGIN = 0.01, 0.2  # a difference in macro-F1 of no practical effect, by default and at most
DESIGNS = ("fold", "all")  # one test fold a round, or every unread label in turn
ASKS = 4  # trials asked at once; fixed, so that the search does not depend on the number of workers
DEVELOPMENT_SEEDS = (100, 101)
REVISION = 2  # of the protocol. In 1, matched models were searched apart, and checkpoints cost an inner fold
EMPTY_POOL = "The pool is empty, so no unlabeled data was tested."
FITTED_ONCE = "Deterministic, so fitted once."
_SELF_TRAINING = ("self_training_svm", "svm")
_NAME, _FACTORY = re.compile(r"[^\W\d_][\w-]{0,39}"), re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
_STUDY_SIZE = 20_000  # labeled development spectra, up to which a preset applies as it stands


@dataclass(frozen=True)
class Preset:
    trials: int
    finalists: int
    budget: Budget

    def at_size(self, n_labeled: int) -> Self:
        """Scale to a large development set: its epochs hold more steps, and one fold of it ranks trials well."""
        shrink = math.sqrt(min(1.0, _STUDY_SIZE / n_labeled))
        epochs = max(min(self.budget.epochs, 10), round(self.budget.epochs * shrink))
        finalists = max(1, round(self.finalists * shrink))
        return replace(self, finalists=finalists, budget=replace(self.budget, epochs=epochs))


PRESETS = {
    "smoke": Preset(trials=2, finalists=1, budget=Budget(epochs=3, min_steps=4, boosting_rounds=5, trees=10)),
    "quick": Preset(trials=6, finalists=2, budget=Budget(epochs=40, min_steps=20, boosting_rounds=80, trees=100)),
    "full": Preset(trials=30, finalists=3, budget=Budget(epochs=120, min_steps=20, boosting_rounds=200, trees=200)),
}


class Pairing(NamedTuple):
    """A model that learns from the pool, and those of its baselines that a round holds."""

    model: str
    control: str | None  # tuned like it, with its term switched off
    twin: str | None  # its own selected settings, with its term switched off
    no_pool: str | None  # its own selected settings, without the pool

    @property
    def baselines(self) -> tuple[str, ...]:
        return tuple(name for name in self[1:] if name)


@dataclass(frozen=True)
class Tuning:
    preset: str
    models: tuple[str, ...]
    trials: int  # for every model; zero keeps the untuned recipes
    method: str = "mean_teacher"  # of the control and the twin too. Records that name none had this one
    estimators: dict[str, str] = field(default_factory=dict, hash=False)  # a user's, as "module:factory" by name
    design: str = "fold"
    margin: float = MARGIN

    @classmethod
    def of(
        cls,
        preset: str | None = None,
        models: Iterable[str] | None = None,
        trials: int | None = None,
        method: str | None = None,
        estimators: Mapping[str, str] | None = None,
        design: str | None = None,
        margin: float | None = None,
    ) -> Self:
        """Check a request, and fill in the defaults: the quick preset, its trials, one method and every other model."""
        preset, estimators = preset or "quick", dict(estimators or {})
        if preset not in PRESETS:
            raise UserError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
        if trials is not None and trials < 0:
            raise UserError(f"The number of trials cannot be negative, got {trials}.")
        _check_estimators(estimators)
        own = [each for name in estimators for each in (name, without_pool(name))]
        asked = {*(set(MODELS) - set(METHODS) if models is None else models), *own}
        unknown = sorted(asked - {*MODELS, *own})
        if unknown or not asked:
            problem = f"There is no model {unknown[0]!r}" if unknown else "No model was chosen"
            raise UserError(f"{problem}. Choose from: {', '.join([*estimators, *MODELS])}.")
        named = [name for name in METHODS if name in asked]
        method = check_method(method or next(iter(named), None))
        if others := [name for name in named if name != method]:
            raise UserError(f"A round audits one method, but {method} and {others[0]} were both asked for.")
        if method not in {*asked, DEFAULT_METHOD}:
            asked |= {method, CONTROL}
        if asked & {method, TWIN, NO_POOL}:
            asked |= {method, TWIN, NO_POOL}
        ordered = tuple(model for model in (*own, *MODELS) if model in asked)
        trials = PRESETS[preset].trials if trials is None else trials
        return cls(preset, ordered, trials, method, estimators).with_design(design, margin)

    def with_design(self, design: str | None, margin: float | None) -> Self:
        """How the test spectra are spent and judged, which changes nothing in tuning. None keeps what it has."""
        if design not in (None, *DESIGNS):
            raise UserError(f"There is no design {design!r}. Choose from: {', '.join(DESIGNS)}.")
        if margin is not None and not (isinstance(margin, Real) and 0 < margin <= WIDEST_MARGIN):
            raise UserError(
                f"The margin is a difference in macro-F1 above 0 and at most {WIDEST_MARGIN:g}, such as 0.01 for one "
                f"point. Got {margin!r}."
            )
        return replace(self, design=design or self.design, margin=float(margin or self.margin))

    @classmethod
    def stored(cls, models: Iterable[str], **others: Any) -> Self:
        """A round's record as it stands. `of` would add models that it never had, and refuse those since renamed."""
        return cls(models=tuple(models), **others)

    @property
    def smoke(self) -> bool:
        return self.preset == "smoke"

    @property
    def pairings(self) -> tuple[Pairing, ...]:
        """The one that the round's headline is about comes first."""
        found = [Pairing(name, None, None, without_pool(name)) for name in self.estimators]
        if self.method in self.models:
            held = (name if name in self.models else None for name in (CONTROL, TWIN, NO_POOL))
            found.append(Pairing(self.method, *held))
        return tuple(found)

    @property
    def arms(self) -> tuple[str, str]:
        return self.method, CONTROL

    @property
    def matched(self) -> tuple[tuple[str, str], ...]:
        """Each model that is searched together with its control, and that control."""
        return self.arms, _SELF_TRAINING

    @property
    def users_models(self) -> tuple[str, ...]:
        """The user's estimators, with and without the pool. They are never tuned, and never stored."""
        return tuple(each for name in self.estimators for each in (name, without_pool(name)))

    @property
    def unsearched(self) -> tuple[str, ...]:
        """The models without trials of their own."""
        return *self.users_models, TWIN, NO_POOL, ENSEMBLE

    def require_estimators(self, named: Mapping[str, str]) -> None:
        """Code runs only where the caller names it: a workspace may come from anyone, and a page names none."""
        if self.estimators != named:
            flags = " ".join(f"--model {name}={factory}" for name, factory in self.estimators.items())
            raise UserError(
                "The round was tuned with other estimators than those named now. Finish it with `spms audit`, "
                f"{f'and {flags}' if flags else 'without --model'}, or with the same in Python."
            )

    def models_for(self, n_pool: int) -> tuple[str, ...]:
        """With an empty pool, every model is already without it."""
        needless = () if n_pool else [pairing.no_pool for pairing in self.pairings]
        return tuple(model for model in self.models if model not in needless)


def check_method(method: str | None) -> str:
    if method is not None and method not in METHODS:
        raise UserError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
    return method or DEFAULT_METHOD


def _check_estimators(estimators: dict[str, str]) -> None:
    """Their form alone: no code is loaded here."""
    taken = {each.casefold() for name, model in MODELS.items() for each in (name, model.title)}
    for name, factory in estimators.items():
        if not _NAME.fullmatch(name):
            raise UserError(f"An estimator's name is a letter and up to 39 letters, digits, _ or -, got {name!r}.")
        if name.casefold() in taken or name.endswith(without_pool("")):
            raise UserError(f"The name {name!r} is kept for a model of spms. Give your estimator another.")
        if not _FACTORY.fullmatch(factory):
            raise UserError(f"An estimator is given as package.module:factory, got {factory!r}.")


@dataclass(frozen=True)
class PlannedFit:
    fold: int | None  # the inner fold that it holds out; None trains on every labeled row
    seed: int


@dataclass(frozen=True)
class Planned:
    """One model of a plan."""

    config: Config
    members: tuple[PlannedFit, ...]  # its reporting fits
    trials: int  # none for those in `Tuning.unsearched`
    dev_macro_f1: float | None  # None, and no `config`, until the outer folds of the design "all" have been tuned
    length: int | None = None  # of a checkpointed model's reporting fits, in epochs or boosting rounds
    space: dict[str, str] = field(default_factory=dict)  # what its trials may choose from, in words

    @property
    def holds_out(self) -> bool:
        """Whether its reporting fits give up an inner fold to choose a checkpoint, as in revision 1."""
        return self.members[0].fold is not None


@dataclass(frozen=True)
class Prospect:
    """What a design would score, and the interval to expect of it: on the first comparison, else the first score."""

    n_test: int
    n_groups: int
    n_seeds: int  # of the models in that comparison, and of their other baselines
    half_width: float | None  # None where the groups are too few for a verdict


@dataclass(frozen=True)
class Plan:
    """Under the design "all", `models` and `intensity_unit` are those of the first outer fold."""

    tuning: Tuning
    budget: Budget
    finalists: int
    models: dict[str, Planned]
    comparisons: tuple[tuple[str, str], ...]  # (model, baseline)
    margin: float
    expected_half_width: float | None  # of the first comparison's interval, else of the first model's score
    intensity_unit: float  # spectra are divided by this before any model sees them
    dataset_fingerprint: str
    environment: dict[str, str]
    revision: int = 1  # of the protocol that made it
    prospects: dict[str, Prospect] = field(default_factory=dict)  # of each design that the dataset allows
    previewed: bool = False  # whether a tuning, round or study had trained on the dataset's labels before the freeze

    def chosen(self, design: str | None = None, margin: float | None = None) -> Self:
        """The draft as it would be frozen. The design "all" keeps nothing that tuning has selected."""
        tuning = self.tuning.with_design(design, margin)
        plan = replace(self, tuning=tuning, margin=tuning.margin)
        if tuning.design == "fold":
            return plan
        prospect = self.prospects[tuning.design]
        models = {
            name: replace(each, config={}, dev_macro_f1=None, length=None)
            for name, each in with_seeds(self.models, tuning, self.comparisons, prospect.n_seeds).items()
        }
        comparisons = planned_comparisons(tuning, dict.fromkeys(models, 0.0))
        return replace(plan, models=models, comparisons=comparisons, expected_half_width=prospect.half_width)

    def training(self, model: str) -> tuple[Config, Budget]:
        """What a model's reporting fits are given. Only their end moves: a ramp keeps its length."""
        planned = self.models[model]
        if planned.length is None:
            return planned.config, self.budget
        if describe(model).network:
            return planned.config | {"epochs": planned.length}, self.budget
        return planned.config, replace(self.budget, boosting_rounds=planned.length)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        raw = json.loads(text)
        raw["tuning"] = Tuning.stored(**raw["tuning"])
        raw["budget"] = Budget(**raw["budget"])
        raw["prospects"] = {design: Prospect(**each) for design, each in raw.get("prospects", {}).items()}
        raw["comparisons"] = tuple(map(tuple, raw["comparisons"]))
        raw["models"] = {
            name: Planned(**{**model, "members": tuple(PlannedFit(**member) for member in model["members"])})
            for name, model in raw["models"].items()
        }
        return cls(**raw)


def planned_comparisons(tuning: Tuning, dev_scores: dict[str, float]) -> tuple[tuple[str, str], ...]:
    """The recorded comparisons that these models allow, the headline first."""
    pairs = [(pairing.model, baseline) for pairing in tuning.pairings for baseline in pairing.baselines]
    pairs += [(CONTROL, "plain"), _SELF_TRAINING]
    if networks := [model for model in dev_scores if describe(model).network]:
        pairs.append((max(networks, key=dev_scores.__getitem__), "xgboost"))
    pairs.append((ENSEMBLE, "xgboost"))
    return tuple(pair for pair in pairs if set(pair) <= set(dev_scores))


def with_seeds(
    models: dict[str, Planned], tuning: Tuning, comparisons: Sequence[tuple[str, str]], n_seeds: int
) -> dict[str, Planned]:
    """The models of the first comparison get this many seeds, as do their other baselines."""
    names = {*(comparisons[0] if comparisons else list(models)[:1])}
    names |= {name for pairing in tuning.pairings[:1] for name in pairing.baselines}
    members = tuple(PlannedFit(None, seed) for seed in range(n_seeds))
    return {
        name: replace(each, members=members) if name in names and len(each.members) > 1 else each
        for name, each in models.items()
    }


def failures_text(failures: dict[str, str], method: str = DEFAULT_METHOD) -> str:
    return " ".join(
        f"{describe(model, method).title} could not be trained, and is left out: {error.rstrip('.')}."
        for model, error in failures.items()
    )
