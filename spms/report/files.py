"""File names and CSV content for what a user takes away."""

import re

import pandas as pd

from spms.data.export import table_bytes
from spms.report.terms import SIMULATED


def file_stem(*parts: str | None) -> str:
    """A name that is one harmless file on any platform, whatever text the parts hold."""
    return "-".join(filter(None, (re.sub(r"\W+", "-", part or "").strip("-")[:40] for part in parts)))


def csv_bytes(table: pd.DataFrame, *, simulated: bool) -> bytes:
    return table_bytes(table.assign(data_source=SIMULATED) if simulated else table, ".csv")
