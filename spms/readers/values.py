"""Cells to numbers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spms.errors import UserError
from spms.readers.table import RawTable, RowBatch, as_text, is_text

BLANKS = ("", "NaN", "nan", "NA")  # how pandas, MATLAB, NumPy and R write an empty cell

_PLAIN = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([., '’])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)([.,])[0-9]*)?")


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if text.endswith((")", "-")):  # negative numbers in accounting formats
        return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)
    return text


def number(cell: str, decimal: str | None = ".") -> float | None:
    """NaN for a blank and None for text. Only forms such as 1,234 depend on `decimal`."""
    if cell.isdecimal():
        return float(cell)
    text = _tidy(cell)
    if text in BLANKS:
        return np.nan
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        if decimal is None:
            return None
        text = text if ambiguous[1] == decimal else text.replace(ambiguous[1], "")
    elif not _PLAIN.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            return None
        text = text.replace(grouped[1], "")
    return float(text.replace(",", "."))


def is_number(cell: str) -> bool:
    value = number(cell)
    return value is not None and value == value


def mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(number(cell) is not None for cell in cells[:20]) >= len(cells[:20])


def _marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove."""
    marks = set()
    for text in map(_tidy, cells):
        if _AMBIGUOUS.fullmatch(text):
            continue
        if _PLAIN.fullmatch(text):
            marks |= {".", ","} & set(text)
        elif grouped := _GROUPED.fullmatch(text):
            marks.add(grouped[2] or {".": ",", ",": "."}.get(grouped[1], ""))
    return marks - {""}


def decimal_mark(table: RawTable, peaks: Sequence[int], others: Sequence[int]) -> str | None:
    """The decimal mark that the sample shows; None where 1,234 could be read either way."""

    def written(columns: Sequence[int]) -> set[str]:
        return {cell for index in columns if is_text(table.sample.column(index)) for cell in table.texts[index]}

    cells = written(peaks)
    pointed = {cell for cell in cells if not cell.isdigit()}
    if len(marks := _marks(pointed)) == 1:
        return marks.pop()
    elsewhere = _marks(written(others))
    seen = {found[1] for cell in pointed if (found := _AMBIGUOUS.fullmatch(cell))}
    if len(elsewhere) == 1 and not elsewhere & seen:
        return elsewhere.pop()
    if not seen:
        return "," if table.separator == ";" else "."
    if table.separator == ",":
        return "." if seen == {"."} else None
    # With a thousands separator, some values are below a thousand and have no mark at all.
    small = any(cell.strip("0") for cell in cells - pointed)
    return seen.pop() if len(seen) == 1 and not small else None


def _cells_to_numbers(column: pa.Array, decimal: str | None) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Values, NaN where blank or unreadable, and which cells are unreadable."""
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        column = as_text(column)
        if decimal != "." or pc.any(pc.match_substring_regex(column, r"^$|[^0-9.]|\..*\.|^\.$")).as_py():
            coded = column.dictionary_encode()
            parsed = [number(cell, decimal) for cell in coded.dictionary.to_pylist()]
            codes = coded.indices.to_numpy()
            return np.array(parsed, float)[codes], np.array([value is None for value in parsed], bool)[codes]
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.zeros(len(column), bool)


def lenient_numbers(column: pa.Array, decimal: str | None) -> NDArray[np.float64]:
    """NaN for whatever is not a finite number."""
    values = _cells_to_numbers(column, decimal or ".")[0]
    return np.where(np.isfinite(values), values, np.nan)


def read_numbers(table: RawTable, batch: RowBatch, columns: Sequence[int], decimal: str | None) -> NDArray[np.float64]:
    """(n_rows, n_columns), NaN where blank. Text and infinity are errors."""
    cells = batch.cells.select(columns)
    x = np.empty((len(cells), len(columns)))
    types = set(cells.schema.types)
    if types <= {pa.int32(), pa.int64(), pa.float32(), pa.float64()}:
        start = 0
        for piece in cells.to_batches(max_chunksize=1024):  # small pieces are transposed within the cache
            if len(piece):
                holes = any(column.null_count for column in piece.columns)
                if holes or len(types) > 1:  # Arrow would widen to float32, which loses digits
                    piece = piece.cast(pa.schema((name, pa.float64()) for name in piece.schema.names), safe=False)
                x[start : start + len(piece)] = piece.to_tensor(null_to_nan=holes).to_numpy()
                start += len(piece)
        if all(pa.types.is_integer(kind) for kind in types):
            return x
        bad = np.isinf(x)
    else:
        bad = np.empty(x.shape, bool)
        for position, index in enumerate(columns):
            x[:, position], bad[:, position] = _cells_to_numbers(batch.column(index), decimal)
        bad |= np.isinf(x)
    if bad.any():
        row, position = divmod(int(bad.argmax()), len(columns))
        raise _bad_cell(table, batch, row, columns[position])
    return x


def _bad_cell(table: RawTable, batch: RowBatch, row: int, index: int) -> UserError:
    cell = str(batch.cells.column(index)[row].as_py()).strip()
    name = table.names[index]
    place = f"{table.file}, row {batch.rows[row]}, column {repr(name) if name else index + 1}: {cell[:40]!r}"
    if _AMBIGUOUS.fullmatch(_tidy(cell)):
        return UserError(
            f"{place} may have a decimal mark or a thousands separator. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return UserError(
        f"{place} is not a finite number. Correct the cell, or leave it blank for 'not detected'. "
        "If the column is not a peak, name it with --ignore."
    )


def to_intensities(table: RawTable, x: NDArray[np.float64]) -> None:
    """Set blank and negative values to zero, in place, and count them."""
    if x.size and not x.min() >= 0:  # NaN fails the comparison too
        blank, negative = np.isnan(x), x < 0
        table.notes.count("read {n} blank peak cell{s} as not detected", blank)
        table.notes.count("clipped {n} negative value{s} to zero", negative)
        x[blank | negative] = 0
    x += 0.0  # -0.0 becomes 0.0, which has other bytes in a fingerprint
