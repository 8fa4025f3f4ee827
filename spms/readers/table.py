"""What every container is turned into: named columns, a sample of their cells, and batches of rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spms.data.export import to_arrow
from spms.errors import abridged

SAMPLE_ROWS = 300
_BATCH_CELLS = 4_000_000  # 32 MB as float64


@dataclass(frozen=True)
class RowBatch:
    cells: pa.Table  # columns by position, as in RawTable.names
    rows: NDArray[np.int64]  # the row numbers that the user sees in the file

    def column(self, index: int) -> pa.Array:
        return self.cells.column(index).combine_chunks()

    def text(self, index: int) -> pa.Array:
        return pc.utf8_trim_whitespace(as_text(self.column(index)))

    def where(self, keep: NDArray[np.bool_]) -> RowBatch:
        return self if keep.all() else RowBatch(self.cells.filter(keep), self.rows[keep])

    def emptied(self, rows: NDArray[np.bool_]) -> RowBatch:
        """The same batch, with these rows blank."""
        if not rows.any():
            return self
        cells = self.cells.take(pa.array(np.arange(len(rows)), mask=rows))
        return RowBatch(
            by_position([each.fill_null("") if is_text(each) else each for each in cells.columns]), self.rows
        )


@dataclass
class Notes:
    """What the user should know of one file. Counts add up over its batches."""

    file: str
    _said: dict[str, None] = field(default_factory=dict)
    _counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    _skipped: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def say(self, sentence: str) -> None:
        self._said[sentence] = None

    def count(self, sentence: str, cells: NDArray[np.bool_]) -> None:
        """`sentence` has {n} for the count and {s} for a plural's ending."""
        if n := int(cells.sum()):
            self._counts[sentence] += n

    def skip(self, what: str, row: int) -> None:
        self._skipped[what].add(int(row))

    def reasons(self, rows: NDArray[np.int64]) -> NDArray[np.object_]:
        """Why each of these rows was skipped; "" where it was not."""
        found = np.full(len(rows), "", object)
        for what, skipped in self._skipped.items():
            found[[row in skipped for row in rows.tolist()]] = what
        return found

    def sentences(self) -> tuple[str, ...]:
        skipped = [
            f"skipped {what} (row{'s' * (len(rows) > 1)} {abridged([str(row) for row in sorted(rows)])})"
            for what, rows in self._skipped.items()
        ]
        counted = [text.format(n=f"{n:,}", s="s" * (n > 1)) for text, n in self._counts.items()]
        return tuple(f"{self.file}: {text}." for text in (*self._said, *skipped, *counted))


@dataclass(frozen=True)
class RawTable:
    names: list[str]  # "" where a column has no name
    sample: pa.Table  # the first rows
    # Takes the types that columns are expected to have and the decimal mark. Both are hints for speed:
    # any column may come as text. Each call starts again at the first row.
    batches: Callable[[Mapping[int, pa.DataType], str | None], Iterator[RowBatch]]
    notes: Notes
    headed: bool = True
    separator: str = ""  # of a text file

    @property
    def file(self) -> str:
        return self.notes.file

    @cached_property
    def texts(self) -> list[list[str]]:
        """For each column, the distinct filled cells of the sample, trimmed."""
        distinct = (as_text(column.combine_chunks()).unique().to_pylist() for column in self.sample.columns)
        return [[cell.strip() for cell in cells if cell.strip()] for cells in distinct]


def is_text(column: pa.Array | pa.ChunkedArray | pa.Field) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text, with "" for a missing cell."""
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        if pc.all(whole).as_py():  # or a long id would come out as 1.2e+15
            column = column.cast(pa.int64(), safe=False)
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        return pa.array(["" if cell is None else str(cell) for cell in column.to_pylist()], pa.string())


def by_position(columns: Sequence[pa.Array]) -> pa.Table:
    return pa.Table.from_arrays(list(columns), names=[str(index) for index in range(len(columns))])


def text_cells(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    """Rows of text, cut or padded to `width`."""
    padded = (row if len(row) == width else [*row, *[""] * width][:width] for row in rows)
    columns = zip(*padded, strict=True) if rows else [()] * width
    return by_position([pa.array(column, pa.string()) for column in columns])


def batch_rows(width: int) -> int:
    return int(np.clip(_BATCH_CELLS // max(width, 1), SAMPLE_ROWS, 50_000))


def typed_table(
    names: Sequence[str], pieces: Callable[[], Iterator[pa.Table]], notes: Notes, *, headed: bool = True
) -> RawTable:
    """A table whose container knows its columns' types. `pieces` gives consecutive runs of rows."""

    def batches(types: Mapping[int, pa.DataType], decimal: str | None) -> Iterator[RowBatch]:
        start = 1
        for piece in pieces():
            yield RowBatch(piece, np.arange(start, start + len(piece)))
            start += len(piece)

    sample = next(pieces(), text_cells([], len(names))).slice(0, SAMPLE_ROWS)
    return RawTable([name.strip() for name in names], sample, batches, notes, headed)


def frame_table(frame: pd.DataFrame, notes: Notes) -> RawTable:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    step = batch_rows(frame.shape[1])

    def pieces() -> Iterator[pa.Table]:
        for start in range(0, len(frame), step):
            yield by_position([to_arrow(column) for _, column in frame.iloc[start : start + step].items()])

    return typed_table([str(name) for name in frame.columns], pieces, notes)
