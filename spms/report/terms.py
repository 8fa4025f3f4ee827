"""Readable names for columns and settings, and a line of help for each term."""

import re

import pandas as pd

from spms.models import MODELS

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
    "minus_control": "Mean Teacher − Control",
    "minus_twin": "Mean Teacher − Twin",
    "minus_no_pool": "Mean Teacher − No-pool Mean Teacher",
    "cross_entropy": "Cross-entropy",
    "consistency": "Consistency loss",
    "gate_fraction": "Confidence gate",
    "fold": "Inner fold",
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

HELP = {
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
    "mean_teacher": "A network that also learns to give the same answer on noisy copies of unlabeled spectra.",
    "control": "Mean Teacher's whole recipe without the consistency loss, tuned with the same budget.",
    "twin": "The selected Mean Teacher with only its consistency weight set to zero.",
    "no_pool": "The selected Mean Teacher, with labeled spectra in the places of the unlabeled ones.",
    "difference": "The model's macro-F1 minus the baseline's, on the same test particles.",
    "margin": "A difference in macro-F1 under this has no practical effect. It is fixed before the read.",
    "verdict": "No practical effect if the interval lies within the margin; else helps or hurts if it "
    "excludes zero; else inconclusive.",
    "seed": "The number that fixes a fit's random choices.",
    "seeds": "A number of fits, each with other random choices.",
    "fold": "The fifth of the development set that was held out to score a fit, numbered from 0.",
    "support": "How many particles of the test fold have this label.",
    "epoch": "One pass over the labeled training spectra.",
    "best_epoch": "The epoch with the highest validation macro-F1. A development fit is scored there.",
    "cross_entropy": "The training error on labeled spectra.",
    "consistency": "How far student and teacher disagree on two noisy copies of a spectrum.",
    "gate_fraction": "Only spectra on which the teacher is confident enough count in the consistency loss.",
    "trial": "One configuration, trained and scored within the development set.",
    "pruned": "Trials that fell behind the median of the earlier ones. They count against the budget.",
    "importance": "How strongly a setting sets the best trials apart from the rest. Rough with few trials.",
    "at_edge": "The chosen value lies at an end of the range searched, so a better one may lie beyond it.",
    "n_test_groups": "Sets of spectra that no split may part: duplicates, or the particles of one group.",
    "worth": "How many more labels the twin needs to match Mean Teacher, where the pool helps.",
    "test_fingerprint": "A digest of the test fold's spectra, whatever their names, order or unit.",
}

_FORMATS = {
    "%.3f": (
        *("macro_f1", "f1", "low", "high", "accuracy", "balanced_accuracy", "ece", "ece_floor", "confidence"),
        *("dev_macro_f1", "val_macro_f1", "best_macro_f1", "cross_entropy", "consistency", "gate_fraction"),
        *MODELS,
    ),
    "%+.3f": ("difference", "ece_excess", *(f"minus_{model}" for model in MODELS)),
    "%.6f": ("recorded_macro_f1", "replayed_macro_f1"),
    "%.2f": ("importance",),
    "%.1f": ("seconds",),
    "%d": ("trial", "best_epoch", "recorded_best_epoch", "replayed_best_epoch"),
    "%.0f": ("worth",),
}
NUMBER_FORMATS = {column: style for style, columns in _FORMATS.items() for column in columns}  # printf style

_SETTINGS = {
    "transform": "Peak transform",
    "hidden": "Layer widths",
    "ema_decay": "Teacher's EMA decay",
    "noise": "Noise level",
    "use_pool": "Uses the pool",
    "unlabeled_fraction": "Unlabeled share of a batch",
    "confidence_threshold": "Confidence gate",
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
_VALUES = {
    "sqrt": "square root",
    "cbrt": "cube root",
    "kl": "KL divergence",
    "mse": "squared error",
    "dropout": "peak dropout",
    "True": "yes",
    "False": "no",
}


def title(column: str) -> str:
    """A column's heading. An identifier without one is spelled out, and any other name stays as it is."""
    return MODELS[column].title if column in MODELS else _TITLES.get(column) or _spelled(column)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The table for the eye: models by their titles, and truth values as words."""
    from spms.report.charts.style import titled  # loads Altair, which the command line's audits do without

    words = {column: table[column].map({True: "yes", False: "no"}) for column in table.select_dtypes(bool)}
    return titled(table).assign(**words)


def setting_title(name: str) -> str:
    return _SETTINGS.get(name) or _spelled(name)


def setting_value(text: str) -> str:
    """A setting's value, or a list of its options, in words."""
    return ", ".join(_VALUES.get(part, part) for part in text.split(", "))


def _spelled(name: str) -> str:
    return name.replace("_", " ").capitalize() if re.fullmatch("[a-z_]+", name) else name
