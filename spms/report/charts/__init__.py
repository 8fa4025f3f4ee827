"""Altair charts, each a function of a tidy table. A module loads on first use, so that only drawing needs Altair."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spms.report.charts import classes, counts, scores, studies, training

__all__ = ["classes", "counts", "scores", "studies", "training"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
