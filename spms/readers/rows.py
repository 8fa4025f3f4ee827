"""Rows that are not particles: empty ones, totals, and a header that comes again."""

import re

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from spms.readers.table import RawTable, RowBatch, is_text
from spms.readers.values import number

A_TOTAL = "a row of totals"
TOTALS = (
    r"(?i)^\s*(grand |sub-?|column )?"
    r"(totals?|sums?|summe|gesamt|mean|average|avg|median|min(imum)?|max(imum)?"
    r"|std?\.? ?dev\.?|std|sd|standard deviation)"
    r"( (counts?|signal|area|intensity|of .*))?\s*(\(.*\))?\s*:?\s*$"
)


def summaries(table: RawTable, batch: RowBatch, label: int | None) -> NDArray[np.bool_]:
    """Which rows call themselves totals, or repeat the header. They are noted as skipped."""
    texts = [index for index, column in enumerate(batch.cells.schema) if is_text(column)]
    found = np.zeros(len(batch.rows), bool)

    def cells(row: np.integer) -> dict[int, str]:
        return {index: (batch.cells.column(index)[row].as_py() or "").strip() for index in texts}

    for index in texts[:4]:
        column = batch.column(index)
        rows = np.flatnonzero(pc.match_substring_regex(column, TOTALS).fill_null(False))
        words = column.take(rows).to_pylist()
        for row in rows if len(rows) <= 100 else ():
            # A class or a site may be called "Mean", but then it comes more than once.
            once = words.count(column[row].as_py()) == 1
            others = {at: cell for at, cell in cells(row).items() if at != index and cell}
            unlabeled = label is not None and label != index and label in texts and label not in others
            plain = all(number(cell) is not None or re.match(TOTALS, cell) for cell in others.values())
            if plain and (once or unlabeled) and min(others, default=index) >= index:
                found[row] = True
                table.notes.skip(A_TOTAL, batch.rows[row])
    if named := [index for index in texts if table.names[index]]:
        for row in np.flatnonzero(pc.equal(batch.column(named[-1]), table.names[named[-1]]).fill_null(False)):
            if all(cell.lstrip("\ufeff") == table.names[index] for index, cell in cells(row).items()):
                found[row] = True
                table.notes.skip("a repeat of the header", batch.rows[row])
    return found


def undescribed(batch: RowBatch, columns: list[int]) -> NDArray[np.bool_]:
    """Which rows are blank in all these columns."""
    blank = np.ones(len(batch.rows), bool)
    for index in columns:
        if blank.any():
            blank &= np.asarray(pc.equal(batch.text(index), ""))
    return blank


def is_sum(last: NDArray[np.float64], sums: NDArray[np.float64], n_rows: int) -> bool:
    """Whether a file's last row is the sum of the others, given the sums over all `n_rows`."""
    return bool(n_rows > 4 and np.count_nonzero(last) > 1 and np.allclose(2 * last, sums, rtol=1e-6, atol=0))
