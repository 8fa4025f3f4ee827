"""Altair charts, each a function of a tidy table. A module loads on first use, so that only drawing needs Altair."""

lazy from spms.report.charts import classes, counts, scores, studies, training

__all__ = ["classes", "counts", "scores", "studies", "training"]
