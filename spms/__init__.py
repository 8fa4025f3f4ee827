"""Classify single-particle mass spectra, and audit whether unlabeled data helps.

Each command is one call:

    import spms

    spms.import_dataset("lab", "labeled.csv", unlabeled="unlabeled.csv")
    result = spms.audit("lab")
    result.verdict, result.scores
    spms.chart("lab", "v1-scores")
    labels = spms.classify_spectra("lab", new_spectra)

Every call takes `workspace`, a folder or a Workspace; the default is $SPMS_WORKSPACE, else a folder in your user data.
Bad input raises UserError.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Each name loads on first use, so that `import spms` is instant. Editors and type checkers read the imports below.
_HOMES = {
    "api.calls": ["FileCheckWarning", "Summary"],
    "api.classifying": ["ClassifyResult", "classify_sample", "classify_spectra", "export_model", "import_model"],
    "api.datasets": ["ImportResult", "delete", "import_dataset", "simulate"],
    "api.queries": ["sql"],
    "api.results": ["chart", "contents", "table", "verdict", "write_report"],
    "api.rounds": ["AuditResult", "ReplayResult", "StudyResult", "TuneResult", "audit", "replay", "study", "tune"],
    "ensemble_estimator": ["EnsembleClassifier"],
    "errors": ["UserError"],
    "estimator": ["MeanTeacherClassifier"],
    "ui.server": ["app"],
    "workspace.database": ["Workspace"],
}

__all__ = [
    "AuditResult", "ClassifyResult", "EnsembleClassifier", "FileCheckWarning", "ImportResult", "MeanTeacherClassifier",
    "ReplayResult", "StudyResult", "Summary", "TuneResult", "UserError", "Workspace", "app", "audit", "chart",
    "classify_sample", "classify_spectra", "contents", "delete", "export_model", "import_dataset", "import_model",
    "replay", "simulate", "sql", "study", "table", "tune", "verdict", "write_report",
]  # fmt: skip

if TYPE_CHECKING:
    from spms.api.calls import FileCheckWarning, Summary
    from spms.api.classifying import ClassifyResult, classify_sample, classify_spectra, export_model, import_model
    from spms.api.datasets import ImportResult, delete, import_dataset, simulate
    from spms.api.queries import sql
    from spms.api.results import chart, contents, table, verdict, write_report
    from spms.api.rounds import AuditResult, ReplayResult, StudyResult, TuneResult, audit, replay, study, tune
    from spms.ensemble_estimator import EnsembleClassifier
    from spms.errors import UserError
    from spms.estimator import MeanTeacherClassifier
    from spms.ui.server import app
    from spms.workspace.database import Workspace
else:  # unseen by type checkers, which then report a misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"spms.{module}"), name)
        raise AttributeError(f"module 'spms' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
