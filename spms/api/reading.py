"""The spectra that a call is given, and the caller's say in how they are read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd

from spms.api.calls import File, as_path, as_tuple, check_choice
from spms.errors import UserError
from spms.readers import ReadOptions, Source

type Table = pd.DataFrame | np.ndarray | File
type Tables = Table | Iterable[Table]

_CHOICES = {"polarity": ("negative", "positive"), "date_order": ("dmy", "mdy"), "decimal": (".", ",")}


class Reading(TypedDict, total=False):
    """How tables are read, as in docs/files.md."""

    peaks: str | None
    ignore: str | Sequence[str]
    keep: str | Sequence[str]
    first_mz: int | None
    polarity: Literal["negative", "positive"] | None
    date_order: Literal["dmy", "mdy"] | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    missing_as_zero: bool
    mass_scale: float


def sources(given: Tables) -> list[Source]:
    several = isinstance(given, Iterable) and not isinstance(
        given, pd.DataFrame | pd.Series | np.ndarray | str | Mapping
    )
    found: list[Any] = list(given) if several else [given]  # type: ignore[arg-type]
    for each in found:
        if not isinstance(each, pd.DataFrame | np.ndarray | str | os.PathLike):
            raise UserError(
                f"Spectra are a DataFrame, an array, a file's path or a list of these, got {type(each).__name__}."
            )
    return [as_path(each) if isinstance(each, str | os.PathLike) else each for each in found]


def read_options(reading: Mapping[str, Any]) -> ReadOptions:
    for keyword, choices in _CHOICES.items():
        if reading.get(keyword) is not None:
            check_choice(keyword, reading[keyword], choices)
    columns: dict[str, Any] = {keyword: as_tuple(reading.get(keyword, ())) for keyword in ("ignore", "keep")}
    return ReadOptions(**{**reading, **columns})
