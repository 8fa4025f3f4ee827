"""Readable names for columns and settings, and a line of help for each term."""

import re
from dataclasses import dataclass

from spms.models import MODELS


@dataclass(frozen=True)
class Term:
    title: str
    help: str | None = None
    number_format: str | None = None  # printf style


SCORE, DIFFERENCE = "%.3f", "%+.3f"

TERMS = {
    "macro_f1": Term("Macro-F1", "The mean of the classes' F1, so a rare class counts as much as a common one.", SCORE),
    "f1": Term("F1", "1 when all of a class's particles are found and no others are called so; 0 when none is.", SCORE),
    "low": Term("95% low", "The lower end of the 95% interval.", SCORE),
    "high": Term("95% high", "The upper end of the 95% interval.", SCORE),
    "accuracy": Term("Accuracy", "The share of particles given the right class.", SCORE),
    "balanced_accuracy": Term("Balanced accuracy", "The share of a class's particles found, averaged over classes.", SCORE),
    "ece": Term("ECE", "Expected calibration error: the mean gap between confidence and accuracy. Lower is better.", SCORE),
    "ece_floor": Term("ECE floor", "The ECE that a perfectly calibrated model would get on a test fold of this size.", SCORE),
    "dev_macro_f1": Term("Development", "Macro-F1 on the development set's five inner folds, before any test.", SCORE),
    "optimistic": Term("Optimistic", "The checkpoint was chosen on the fold that scored it, which flatters the score."),
    "difference": Term("Difference", "The model's macro-F1 minus the baseline's, on the same particles.", DIFFERENCE),
    "margin": Term("Margin", "A difference in macro-F1 this small counts as no practical effect. Fixed before the read."),
    "verdict": Term("Verdict", "No practical effect: the interval lies within the margin. Helps or hurts: it excludes zero."),
    "seed": Term("Seed", "The number that fixes a fit's random choices."),
    "seeds": Term("Seeds", "How many times the model was fitted, each time with other random choices."),
    "fold": Term("Inner fold", "The fifth of the development set that was held out to score this fit."),
    "support": Term("Test particles", "How many particles of the test fold have this label."),
    "label": Term("Class"),
    "confidence": Term("Confidence", "The probability that the model gave to the class that it chose.", SCORE),
    "val_macro_f1": Term("Validation macro-F1", "Macro-F1 on the held-out inner fold after each epoch.", SCORE),
    "epoch": Term("Epoch", "One pass over the labeled training spectra."),
    "best_epoch": Term("Best epoch", "The epoch with the highest validation macro-F1; its model is the one kept.", "%d"),
    "cross_entropy": Term("Cross-entropy", "The training error on labeled spectra.", SCORE),
    "consistency": Term("Consistency loss", "How far student and teacher disagree on two noisy copies of a spectrum.", SCORE),
    "gate_fraction": Term("Share passing the gate", "The share of spectra on which the teacher is confident enough to count.", SCORE),
    "importance": Term("Importance", "The setting's share in the differences between trials. Rough with few trials.", "%.2f"),
    "at_edge": Term("At edge", "The chosen value lies at an end of the range searched; a better one may lie beyond."),
    "trial": Term("Trial", "One configuration, trained and scored on the development set.", "%d"),
    "seconds": Term("Seconds", None, "%.1f"),
    "particle_id": Term("Particle"),
    "n_test": Term("Test spectra"),
    "n_test_groups": Term("Test groups", "Sets of spectra that no split may part: duplicates, or one run's particles."),
    "n_development": Term("Development spectra"),
    "n_pool": Term("Pool spectra"),
    "test_fingerprint": Term("Test fingerprint", "A digest of the test fold's spectra."),
    "recorded_macro_f1": Term("Recorded macro-F1", None, "%.6f"),
    "replayed_macro_f1": Term("Replayed macro-F1", None, "%.6f"),
    "mz": Term("m/z"),
}  # fmt: skip


def term(column: str) -> Term:
    """A column's term. An identifier without one is spelled out, and any other name stays as it is."""
    if column in TERMS:
        return TERMS[column]
    if column in MODELS:
        return Term(MODELS[column].title, None, SCORE)
    return Term(column.replace("_", " ").capitalize() if re.fullmatch("[a-z_]+", column) else column)
