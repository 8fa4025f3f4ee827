"""What tuning may choose for a setting."""

from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]  # a value for each name of a search space; JSON scalars only


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False
    integer: bool = False


@dataclass(frozen=True)
class Choice:
    options: tuple[str | int | float | bool, ...]


Space = dict[str, Range | Choice]
