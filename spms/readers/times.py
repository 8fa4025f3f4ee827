"""Cells to times. A time that cannot be read is unknown; one that can be read in two ways is an error."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spms.errors import UserError
from spms.readers.table import RawTable, RowBatch, as_text
from spms.readers.values import is_number, lenient_numbers

_DATE = r"^(?P<first>\d{1,2})(?P<mark>[/.-])(?P<second>\d{1,2})[/.-](?P<year>\d{4}|\d{2})\b,?"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)([0-2]\d[0-5]\d[0-5]\d)?$"  # 20100709 or 20100709121318
_DAY = 86_400.0
# Counts that stand for a date in recent decades: lowest, highest, count at 1970, seconds per count.
_EPOCHS = (
    (25_569, 55_000, 25_569, _DAY),  # a spreadsheet's days
    (719_529, 750_000, 719_529, _DAY),  # MATLAB's datenum
    (6e8, 2.7e9, 0, 1.0),  # Unix
    (2.7e9, 4.7e9, 2_082_844_800, 1.0),  # Igor Pro and LabVIEW, from 1904
    (6e11, 2.7e12, 0, 1e-3),
    (6e14, 2.7e15, 0, 1e-6),
    (6e17, 2.7e18, 0, 1e-9),
)


class Clock:
    """Reads a file's time column, or its date and time-of-day columns, the same way in every batch."""

    def __init__(self, table: RawTable, columns: list[int], date_order: str | None, decimal: str | None) -> None:
        self._table, self._columns, self._order, self._decimal = table, columns, date_order, decimal
        self._name = table.names[columns[0]]
        cells = table.texts[columns[0]]
        self._counted = 2 * sum(is_number(cell) and not re.match(_COMPACT, cell) for cell in cells) > len(cells)
        self._epoch = None
        if self._counted:
            counts = lenient_numbers(pa.array(cells), decimal)
            counts = counts[~np.isnan(counts)]
            elapsed = re.search(r"(?i)[(\[](m?s|sec\w*|min|h)[)\]]", self._name)
            for low, high, zero, unit in _EPOCHS:
                if len(counts) and low <= counts.min() <= counts.max() < high and not (elapsed and unit == _DAY):
                    self._epoch = zero, unit

    def read(self, batch: RowBatch) -> NDArray[np.datetime64]:
        column = batch.column(self._columns[0])
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            if getattr(column.type, "tz", None):
                self._table.notes.say("converted times with a zone to UTC")
            times = column.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
        else:
            text = batch.text(self._columns[0])
            times = self._from_counts(column) if self._counted else self._from_text(text)
            unread = np.isnat(times) & np.asarray(pc.not_equal(text, ""))
            self._table.notes.count("found no date in {n} cell{s} of the time column", unread)
        if len(self._columns) > 1:
            hours = "1970-01-01 " + as_text(batch.column(self._columns[1])).to_pandas()
            since_midnight = self._from_text(pa.array(hours, pa.string())) - np.datetime64("1970-01-01")
            times = np.where(np.isnat(since_midnight), times, times + since_midnight)
        return times

    def _from_counts(self, column: pa.Array) -> NDArray[np.datetime64]:
        zero, unit = self._epoch or (np.nan, 1.0)
        seconds = (lenient_numbers(column, self._decimal) - zero) * unit
        known = np.abs(seconds) < 1e10
        # A count of days is commonly written with too few digits for fractions of a second.
        micro = np.round(seconds) * 1e6 if unit == _DAY else np.round(seconds * 1e6)
        return np.where(known, np.where(known, micro, 0).astype("datetime64[us]"), np.datetime64("NaT", "us"))

    def _from_text(self, text: pa.Array) -> NDArray[np.datetime64]:
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        if pc.any(pc.match_substring_regex(text, _DATE)).as_py():
            self._order = self._order or self._find_order()
            day, month = (r"\1", r"\3") if self._order == "dmy" else (r"\3", r"\1")
            text = pc.replace_substring_regex(text, _DATE, rf"\4-{month}-{day}")
            text = pc.replace_substring_regex(text, r"^([0-6]\d-\d+-\d+)\b", r"20\1")
            text = pc.replace_substring_regex(text, r"^([7-9]\d-\d+-\d+)\b", r"19\1")
        cells = pc.utf8_rtrim(pc.replace_substring_regex(text, _COMPACT, r"\1\2\3 \4"), " ").to_pandas()
        if cells.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d:?(?:\d\d)?)$").any():
            self._table.notes.say("converted times with a zone to UTC")
        # pandas would take "now", or a time of day alone, for a time today.
        cells = cells.where(cells.str.contains(r"\d{4}|\d[ -][A-Za-z]{3}[ -]\d"), "")
        times = _parse(cells, "ISO8601")
        spelled = np.isnat(times) & cells.str.contains(r"[A-Za-z]{3}|(?i:[ap]m)$").to_numpy()
        times[spelled] = _parse(cells[spelled], "mixed")
        return times

    def _find_order(self) -> str:
        """Looks through the whole file, if need be, for a day above twelve."""
        doubtful = None
        for batch in self._table.batches({}, "."):
            text = batch.text(self._columns[0])
            parts = pc.extract_regex(text, _DATE)
            dated = np.flatnonzero(parts.is_valid())
            first, mark, second, _ = parts.take(dated).flatten()
            first, second = (np.asarray(part.cast(pa.int8())) for part in (first, second))
            if (first > 12).any() != (second > 12).any():
                return "dmy" if (first > 12).any() else "mdy"
            if len(dated) and pc.all(pc.equal(mark, ".")).as_py():
                return "dmy"  # nobody writes month.day.year
            if doubtful is None and (first != second).any():
                row = dated[(first != second).argmax()]
                doubtful = f"row {batch.rows[row]}, column {self._name!r}: {text[row].as_py()!r}"
        if doubtful:
            raise UserError(
                f"{self._table.file}, {doubtful} may have the day or the month first. "
                "Say which with --date-order dmy or --date-order mdy."
            )
        return "dmy"


def _parse(cells: pd.Series, form: str) -> NDArray[np.datetime64]:
    times = pd.to_datetime(cells, format=form, utc=True, errors="coerce")
    return times.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
