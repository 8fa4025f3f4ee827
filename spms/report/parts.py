"""What a section is made of. A page, the report and the terminal each have one renderer for these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import pandas as pd

from spms.report.terms import Terms

_SMOKE = "Smoke preset: these results mean nothing"
_SMOKE_TITLE = {"text": _SMOKE, "anchor": "end", "color": "currentColor", "offset": 6}


class Text:
    """Plain sentences, never markup. A `note` is small print, as is all but the first sentence of an `answer`."""

    def __init__(
        self, *sentences: str, tone: Literal["plain", "answer", "note", "list", "success", "warning"] = "plain"
    ) -> None:
        self.sentences, self.tone = [sentence for sentence in sentences if sentence], tone


@dataclass(frozen=True)
class Figure:
    name: str  # for its files
    table: pd.DataFrame
    draw: Callable[[int], Any]  # an Altair chart, from a width in pixels
    caption: str = ""
    explains: tuple[str, ...] = ()  # keys of `Terms.help`


@dataclass(frozen=True)
class Table:
    name: str  # for its file
    table: pd.DataFrame
    heading: str
    folded: bool = False  # whether a page shows only the heading at first


Part = Text | Figure | Table


@dataclass(frozen=True)
class Section:
    title: str  # empty for one that goes on under the heading before it
    parts: list[Part]
    terms: Terms

    @property
    def sentences(self) -> list[str]:
        return [sentence for part in self.parts if isinstance(part, Text) for sentence in part.sentences]

    @property
    def figures(self) -> list[Figure]:
        return [part for part in self.parts if isinstance(part, Figure)]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {part.heading: part.table for part in self.parts if isinstance(part, Table)}

    def of_smoke(self) -> Self:
        """Figures and tables of smoke fits say so themselves, since they travel without their page."""
        return replace(self, parts=[part if isinstance(part, Text) else _of_smoke(part) for part in self.parts])


def _of_smoke(part: Figure | Table) -> Figure | Table:
    table = part.table.assign(smoke=True)
    if isinstance(part, Table):
        return replace(part, table=table)
    return replace(part, table=table, draw=lambda width: part.draw(width).properties(title=_SMOKE_TITLE))
