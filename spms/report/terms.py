"""Readable names for models, columns and settings, and a line of help for each term. Some depend on the method."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import pandas as pd

from spms.methods import DEFAULT_METHOD, METHODS
from spms.methods.base import Curve
from spms.methods.space import Config
from spms.models import CONTROL, MODELS, NO_POOL, TWIN, describe
from spms.protocol.plan import Pairing, Tuning

_CURVES = {
    "consistency": Curve("Added loss", "The term that the method adds to the training error."),
    "gate_fraction": Curve("Confidence gate", "The share of spectra that count in the added loss."),
}
SIMULATED = "Simulated data"

_TITLES = {
    "macro_f1": "Macro-F1",
    "f1": "F1",
    "low": "95% low",
    "high": "95% high",
    "ece": "ECE",
    "ece_floor": "ECE floor",
    "ece_excess": "Excess over the floor",
    "dev_macro_f1": "Development",
    "val_macro_f1": "Validation macro-F1",
    "best_macro_f1": "Best trial's macro-F1",
    "recorded_macro_f1": "Recorded macro-F1",
    "replayed_macro_f1": "Replayed macro-F1",
    "cross_entropy": "Cross-entropy",
    "fold": "Inner fold",
    "outer_fold": "Outer fold",
    "pair": "Fit",
    "label": "Class",
    "support": "Test particles",
    "particle_id": "Particle",
    "pruned": "Stopped early",
    "n_test": "Test spectra",
    "n_test_groups": "Test groups",
    "n_development": "Development spectra",
    "n_pool": "Pool spectra",
    "mz": "m/z",
    "labels": "Labels in all",
    "worth": "Pool's worth, labels",
}

_HELP = {
    "macro_f1": "The mean of the classes' F1, so that a rare class counts as much as a common one.",
    "f1": "1 when a class's particles are all found and no others are given its name; 0 when none is found.",
    "interval": "The range of true values that this test fold leaves plausible, at 95% confidence.",
    "accuracy": "The share of particles given the right class.",
    "balanced_accuracy": "The share of a class's particles that are found, averaged over the classes.",
    "ece": "Expected calibration error: the mean gap between confidence and accuracy. Lower is better.",
    "ece_floor": "The ECE that a perfectly calibrated model would get on a test fold of this size.",
    "ece_excess": "ECE minus its floor: the part that is miscalibration, and not chance. Lower is better.",
    "smoke": "A smoke round only shows that everything runs. Its scores mean nothing, and it gives no verdict.",
    "confidence": "The probability that a model gives to the class that it chooses.",
    "dev_macro_f1": "Macro-F1 on the labeled spectra outside the test fold, each predicted by a fit that left it out.",
    "optimistic": "The checkpoint was chosen on the fold that scored it, which flatters the score.",
    "difference": "The model's macro-F1 minus the baseline's, on the same test particles.",
    "margin": "A difference in macro-F1 under this has no practical effect. It is fixed before the read.",
    "verdict": "No practical effect if the interval lies within the margin; else helps or hurts if it "
    "excludes zero; else inconclusive.",
    "seed": "The number that fixes a fit's random choices.",
    "seeds": "A number of fits, each with other random choices.",
    "fold": "The fifth of the development set that was held out to score a fit, numbered from 0.",
    "outer_fold": "About a seventh of the labels, scored by models that were tuned and trained on the rest alone.",
    "support": "How many particles of the test fold have this label.",
    "epoch": "One pass over the labeled training spectra.",
    "best_epoch": "The epoch with the highest validation macro-F1. A development fit is scored there.",
    "cross_entropy": "The training error on labeled spectra.",
    "trial": "One configuration, trained and scored within the development set.",
    "pruned": "Trials that fell behind the median of the earlier ones. They count against the budget.",
    "importance": "How strongly a setting sets the best trials apart from the rest. Rough with few trials.",
    "at_edge": "The chosen value lies at an end of the range searched, so a better one may lie beyond it.",
    "n_test_groups": "Sets of spectra that no split may part: duplicates, or the particles of one group.",
    "test_fingerprint": "A digest of the test fold's spectra, whatever their names, order or unit.",
}

_FORMATS = {
    "%.3f": (
        *("macro_f1", "f1", "low", "high", "accuracy", "balanced_accuracy", "ece", "ece_floor", "confidence"),
        *("dev_macro_f1", "val_macro_f1", "best_macro_f1", "cross_entropy", "consistency", "gate_fraction"),
    ),
    "%+.3f": ("difference", "ece_excess"),
    "%.6f": ("recorded_macro_f1", "replayed_macro_f1"),
    "%.2f": ("importance",),
    "%.1f": ("seconds",),
    "%d": ("trial", "best_epoch", "recorded_best_epoch", "replayed_best_epoch"),
    "%.0f": ("worth",),
}
_NUMBERS = {column: style for style, columns in _FORMATS.items() for column in columns}
_TAKEN = {*_TITLES, *_HELP, *_NUMBERS, "model", "baseline", "data_source"}  # columns that mean something else

_ROLES = ("its control", "its twin", "itself without the pool")  # in the order of a Pairing
_SETTINGS = {
    "transform": "Peak transform",
    "hidden": "Layer widths",
    "noise": "Noise level",
    "use_pool": "Uses the pool",
    "unlabeled_fraction": "Unlabeled share of a batch",
    "ramp_epochs": "Ramp length, epochs",
    "corruption": "Pretraining noise",
    "pretrain_learning_rate": "Pretraining learning rate",
    "pretrain_share": "Pretraining share of epochs",
    "max_depth": "Tree depth",
    "min_child_weight": "Least weight in a leaf",
    "min_samples_leaf": "Least spectra in a leaf",
    "subsample": "Share of spectra per tree",
    "sample_fraction": "Share of spectra per tree",
    "colsample_bytree": "Share of peaks per tree",
    "peaks_per_split": "Peaks per split, × √peaks",
    "reg_lambda": "L2 penalty",
    "balance": "Class balancing",
    "C": "Inverse penalty, C",
    "gamma": "Kernel sharpness, γ",
    "standardize": "Standardize peaks",
    "threshold": "Pseudo-label threshold",
    "pseudo_weight": "Pseudo-label weight",
}
_VALUES = {"sqrt": "square root", "cbrt": "cube root", "dropout": "peak dropout", "True": "yes", "False": "no"}


@dataclass(frozen=True)
class Wording:
    """How sentences speak of a method. The defaults serve a stored round whose method the registry no longer has."""

    title: str
    help: str = "A semi-supervised method that this version of spms does not have."
    term: str = "added loss"
    idea: str = "the added loss"
    weight: str = "loss weight"
    idle: str = "the method's own settings"
    average: str = "moving average"  # what it calls the moving average of its weights
    curves: dict[str, Curve] = field(default_factory=_CURVES.copy)
    settings: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    describe: Callable[[Config], str] = lambda config: "an added loss that this version of spms cannot describe"


def wording(method: str) -> Wording:
    if (it := METHODS.get(method)) is None:
        return Wording(method)
    same = {each.name: getattr(it, each.name) for each in fields(Wording) if each.name != "weight"}
    return Wording(weight=it.settings[next(iter(it.off))].lower(), **same)


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


@dataclass(frozen=True)
class Terms:
    """The words for one round or study: "control" and "no_pool" belong to its method."""

    method: str = DEFAULT_METHOD
    pairings: tuple[Pairing, ...] = ()
    models: tuple[str, ...] = ()  # which may include names that are not in the registry
    test: str = "this test fold"  # what its scores rest on

    @classmethod
    def of(cls, tuning: Tuning | None) -> Self:
        if not tuning:
            return cls()
        test = "this cross-validation" if tuning.design == "all" else cls.test
        return cls(tuning.method, tuning.pairings, tuning.models, test)

    @cached_property
    def wording(self) -> Wording:
        return wording(self.method)

    @property
    def order(self) -> list[str]:
        """Models as tables and legends list them: the registry's order, after any names that it lacks."""
        return [*(model for model in self.models if model not in MODELS), *MODELS]

    @property
    def headline_pair(self) -> tuple[str, str]:
        """What the round's headline is about, and against what."""
        model = self.pairings[0].model if self.pairings else self.method
        return self.name(model), _ROLES[0 if model == self.method else -1]

    @property
    def versus(self) -> str:
        """The title of the page that compares them."""
        model, baseline = self.headline_pair
        return f"{model} vs {baseline.removeprefix('its ')}"

    def name(self, model: str) -> str:
        return describe(model, self.method).title

    def names(self, models: Iterable[str]) -> str:
        return listed(map(self.name, models))

    def title(self, column: str) -> str:
        """A column's heading. An identifier without one is spelled out, and any other name stays as it is."""
        return self._titles.get(column) or _spelled(column)

    @cached_property
    def _titles(self) -> dict[str, str]:
        titles = {model_column(model): self.name(model) for model in self.order}
        for pairing in self.pairings:
            titles |= {f"minus_{each}": f"{self.name(pairing.model)} − {self.name(each)}" for each in pairing.baselines}
        return titles | {column: curve.title for column, curve in self.wording.curves.items()} | _TITLES

    @cached_property
    def help(self) -> dict[str, str]:
        """By column, model or other term."""
        method = self.wording
        users = {
            pairing.no_pool: f"Your estimator {pairing.model}, fitted on the labeled spectra alone."
            for pairing in self.pairings
            if pairing.no_pool and pairing.model != self.method
        }
        own = {
            self.method: method.help,
            CONTROL: f"{method.title}'s whole recipe without the {method.term}, tuned with the same budget.",
            TWIN: f"The selected {method.title} with only its {method.weight} set to zero.",
            NO_POOL: f"The selected {method.title}, with labeled spectra in the places of the unlabeled ones.",
            "worth": f"How many more labels {method.title} needs without the pool to do as well as with it.",
        }
        return _HELP | users | {column: curve.help for column, curve in method.curves.items()} | own

    @property
    def glossary(self) -> list[tuple[str, str]]:
        """Titles and help, without the method's words where neither it nor its control was trained."""
        of_method = {self.method, CONTROL, TWIN, NO_POOL, "worth", *self.wording.curves}
        unused = of_method if self.models and not of_method & set(self.models) else set()
        return [(self.title(key), text) for key, text in self.help.items() if key not in unused]

    def setting(self, name: str) -> str:
        return self.wording.settings.get(name) or _SETTINGS.get(name) or _spelled(name)

    def value(self, text: str) -> str:
        """A setting's value, or a list of its options, in words."""
        return ", ".join((_VALUES | self.wording.values).get(part, part) for part in text.split(", "))

    @cached_property
    def number_formats(self) -> dict[str, str]:
        """By column, in the style of printf."""
        leads = {f"minus_{model}": "%+.3f" for model in self.order}
        return dict.fromkeys(map(model_column, self.order), "%.3f") | leads | _NUMBERS

    def titled(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with each model's title in place of its name."""
        columns = [column for column in ("model", "baseline") if column in table]
        return table.assign(**{each: table[each].map(self.name, na_action="ignore") for each in columns})

    def readable(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table for the eye: models by their titles, and truth values as words."""
        words = {column: table[column].map({True: "yes", False: "no"}) for column in table.select_dtypes(bool)}
        return self.titled(table).assign(**words)


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def baselines(*pairings: Pairing) -> dict[str, str]:
    """What a sentence about a model calls each of its baselines, the control first."""
    return {name: called for role, called in enumerate(_ROLES, 1) for pairing in pairings if (name := pairing[role])}


def model_column(model: str) -> str:
    """For a table with a column for each model, since a user may call an estimator "label"."""
    return f"{model} (model)" if model in _TAKEN else model


def _spelled(name: str) -> str:
    return name.replace("_", " ").capitalize() if re.fullmatch("[a-z_]+", name) else name
