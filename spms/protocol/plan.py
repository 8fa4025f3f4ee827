"""What a round is asked to do (presets and tuning), and the plan that tuning produces."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Self

from spms.errors import UserError
from spms.methods.space import Config
from spms.models import ENSEMBLE, MODELS
from spms.models.base import Budget

MARGIN = 0.01  # a difference in macro-F1 of no practical effect
ASKS = 4  # trials asked at once; fixed, so that the search does not depend on the number of workers
DEVELOPMENT_SEEDS = (100, 101)
METHOD, CONTROL, TWIN, NO_POOL = "mean_teacher", "control", "twin", "no_pool"
ARMS = (METHOD, CONTROL)
VARIANTS: dict[str, Config] = {  # the selected Mean Teacher with one change; they always come with it
    TWIN: {"consistency_weight": 0.0},
    NO_POOL: {"use_pool": False},
}
MATCHED = (ARMS, ("self_training_svm", "svm"))  # a method and its control, which are searched together
UNSEARCHED = (*VARIANTS, ENSEMBLE)  # made from other fits, with no trials of their own
COMPARISONS = (ARMS, *((METHOD, variant) for variant in VARIANTS), (CONTROL, "plain"), *MATCHED[1:])
REVISION = 2  # of the protocol. In 1, matched models were searched apart, and checkpoints cost an inner fold
EMPTY_POOL = "The pool is empty, so no unlabeled data was tested."
FITTED_ONCE = "Deterministic, so fitted once."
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


@dataclass(frozen=True)
class Tuning:
    preset: str
    models: tuple[str, ...]
    trials: int  # for every model; zero keeps the untuned recipes

    @property
    def smoke(self) -> bool:
        return self.preset == "smoke"

    @classmethod
    def of(cls, preset: str | None = None, models: Iterable[str] | None = None, trials: int | None = None) -> Self:
        """Check a request, and fill in the defaults: the quick preset, its trials and every model."""
        preset = preset or "quick"
        if preset not in PRESETS:
            raise UserError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
        asked = set(MODELS if models is None else models)
        unknown = sorted(asked - set(MODELS))
        if unknown or not asked:
            problem = f"There is no model {unknown[0]!r}" if unknown else "No model was chosen"
            raise UserError(f"{problem}. Choose from: {', '.join(MODELS)}.")
        if trials is not None and trials < 0:
            raise UserError(f"The number of trials cannot be negative, got {trials}.")
        if asked & {METHOD, *VARIANTS}:
            asked |= {METHOD, *VARIANTS}
        ordered = tuple(model for model in MODELS if model in asked)
        return cls(preset, ordered, PRESETS[preset].trials if trials is None else trials)

    @classmethod
    def stored(cls, preset: str, models: Iterable[str], trials: int) -> Self:
        """A round's record as it stands. `of` would add models that the round may never have had."""
        return cls(preset, tuple(models), trials)

    def models_for(self, n_pool: int) -> tuple[str, ...]:
        """With an empty pool, Mean Teacher is already without it."""
        return tuple(model for model in self.models if n_pool or model != NO_POOL)


@dataclass(frozen=True)
class PlannedFit:
    fold: int | None  # the inner fold that it holds out; None trains on every labeled row
    seed: int


@dataclass(frozen=True)
class Planned:
    """One model of a plan."""

    config: Config
    members: tuple[PlannedFit, ...]  # its reporting fits
    trials: int  # none for those in UNSEARCHED
    dev_macro_f1: float
    length: int | None = None  # of a checkpointed model's reporting fits, in epochs or boosting rounds

    @property
    def holds_out(self) -> bool:
        """Whether its reporting fits give up an inner fold to choose a checkpoint, as in revision 1."""
        return self.members[0].fold is not None


@dataclass(frozen=True)
class Plan:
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

    def training(self, model: str) -> tuple[Config, Budget]:
        """What a model's reporting fits are given. Only their end moves: a ramp keeps its length."""
        planned = self.models[model]
        if planned.length is None:
            return planned.config, self.budget
        if MODELS[model].network:
            return planned.config | {"epochs": planned.length}, self.budget
        return planned.config, replace(self.budget, boosting_rounds=planned.length)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        raw = json.loads(text)
        raw["tuning"] = Tuning.stored(**raw["tuning"])
        raw["budget"] = Budget(**raw["budget"])
        raw["comparisons"] = tuple(map(tuple, raw["comparisons"]))
        raw["models"] = {
            name: Planned(**{**model, "members": tuple(PlannedFit(**member) for member in model["members"])})
            for name, model in raw["models"].items()
        }
        return cls(**raw)

    def outlook(self) -> str:
        """What the test fold can be expected to decide, for the user who is about to spend it."""
        if self.revision < REVISION:
            return (
                "An earlier release made this plan. Its compared models may differ in settings and in labels, and it "
                "cannot credit the pool. If it is not frozen yet, it no longer can be: tune again."
            )
        if self.tuning.smoke:
            return "This is a smoke round: reading it spends the test fold, and gives no verdict."
        if self.expected_half_width is None:
            return "The test fold has too few groups for a verdict: every comparison will be inconclusive."
        width = f"Expect a 95% interval of about ±{self.expected_half_width:.3f} macro-F1"
        if not self.comparisons:
            return f"{width} on a score."
        model, baseline = (MODELS[name].title for name in self.comparisons[0])
        reach = "narrow enough" if self.expected_half_width < self.margin else "too wide"
        return (
            f"{width} on {model} minus {baseline}: {reach} to show that there is no practical effect "
            f"(±{self.margin:g}). A difference smaller than the interval is likely to go undetected."
        )


def planned_comparisons(dev_scores: dict[str, float]) -> tuple[tuple[str, str], ...]:
    """The recorded comparisons that these models allow, the headline first."""
    pairs = list(COMPARISONS)
    if networks := [model for model in dev_scores if MODELS[model].network]:
        pairs.append((max(networks, key=dev_scores.__getitem__), "xgboost"))
    pairs.append((ENSEMBLE, "xgboost"))
    return tuple(pair for pair in pairs if set(pair) <= set(dev_scores))


def failures_text(failures: dict[str, str]) -> str:
    return " ".join(
        f"{MODELS[model].title} could not be trained, and is left out: {error.rstrip('.')}."
        for model, error in failures.items()
    )
