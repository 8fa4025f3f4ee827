"""Classify single-particle mass spectra, and audit whether unlabeled data helps."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that `import spms` does not load torch.
_PUBLIC = {"MeanTeacherClassifier": "spms.estimator", "classify_spectra": "spms.classify.frames"}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'spms' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
