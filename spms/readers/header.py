"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from spms.data import names
from spms.data.export import unguard_formulas
from spms.readers.options import MAX_PEAKS, ReadOptions, check_width
from spms.readers.table import Notes
from spms.readers.values import BLANKS, is_number, mostly_numbers, number

Row = Sequence[str]

_UNIT = re.compile(
    r"[(\[].*[)\]]|units?:?|[fapnuµμmk]?[gmsjv]|a\.?u\.?|arb\..*|counts?|cts|cps|ions|utc|%|-|[ymdhs:/. -]{5,}", re.I
)
_NO_VALUE = re.compile(r"[-?]*|#?n[/.]?[ad]\.?|nan|null|none", re.I)


def find_header(rows: Sequence[Row], options: ReadOptions, notes: Notes) -> tuple[list[str], int]:
    """The columns' names, all "" where there is no header, and the index of the first row of data.

    Peak names are often numbers, so the header is the row that names most columns, not the first with text.
    """
    filled = [(index, list(map(str.strip, row))) for index, row in enumerate(rows) if "".join(row).strip()]
    if not filled:
        return [], len(rows)
    body = [row for _, row in filled[len(filled) // 2 :]]
    lengths = Counter(len(row) for row in body)
    width = max(lengths, key=lambda length: (lengths[length] * min(length, 2), length))
    body = [row for row in body if len(row) == width]
    if width > 2 * MAX_PEAKS and options.peaks is None:  # too many for metadata to explain, and slow to look through
        check_width(notes.file, sum(map(is_number, body[0])))
    columns = [[row[index] for row in body if row[index]] for index in range(width)]
    used = {index for index, cells in enumerate(columns) if cells}
    numeric = {index for index, cells in enumerate(columns) if mostly_numbers(cells)}

    best, best_score, first_data = None, 0.0, None
    numbers_above = False
    for position, (_, row) in enumerate(filled):
        # A particle's row may be mostly blank; a header may not, though an index often has no name.
        if sum(bool(cell) and index in used for index, cell in enumerate(row)) < 0.5 * len(used):
            continue
        later = [row for _, row in filled[position + 1 : position + 31]]
        score = _score(row, later, numeric, options, first=best is None and not numbers_above)
        numbers_above |= len(row) == width and sum(map(is_number, row)) > 1
        if len(row) != width:
            score *= min(len(row) / width, width / len(row)) ** 2
        if score > best_score:
            best, best_score = position, score
        elif len(row) == width and sum(map(is_number, row)) >= max(1, 0.75 * len(numeric & used)):
            first_data = position
            break
    # A title may fill a narrow matrix's width, but it holds no name that we know.
    if best is not None and options.first_mz is not None and len(filled[best][1]) != width:
        best = None
    if best is None:
        start = first_data or 0
        while start and len(row := filled[start - 1][1]) == width and any(map(is_number, row)):
            start -= 1
        for index, _ in filled[:start]:
            notes.skip("text above the table", index + 1)
        first = filled[start][0]
        while not start and first and len(rows[first - 1]) == width:  # its first rows are blank
            first -= 1
        return [""] * width, first

    for index, _ in filled[:best]:
        notes.skip("text above the header", index + 1)
    start, header = filled[best]
    if best and filled[best - 1][0] == start - 1 and len(upper := filled[best - 1][1]) == len(header):
        # In a header of two rows, id and label often stand in the upper one only.
        header = [name or (top if names.has_role(top) else "") for name, top in zip(header, upper, strict=True)]
    for index, row in filled[best + 1 : best + 3]:
        blank = all(_NO_VALUE.fullmatch(cell) for at, cell in enumerate(row) if at in numeric)  # perhaps a particle
        if not _is_units(row, numeric) or (blank and options.every_row):
            break
        notes.skip("a row of units", index + 1)
        start = index
    return unguard_formulas(pa.array(header, pa.string())).to_pylist(), start + 1


def _score(row: Row, later: Sequence[Row], numeric: set[int], options: ReadOptions, *, first: bool) -> float:
    """How many columns the row names, with a bonus for names that we know."""
    numbers = [value for cell in row if cell and (value := number(cell)) is not None and value == value]
    words = {index: cell for index, cell in enumerate(row) if cell not in BLANKS and not is_number(cell)}
    # A label's value, such as "Fe" or "sample", comes again below; a name does not.
    single = {
        index: cell
        for index, cell in words.items()
        if not any(len(other) > index and other[index] == cell for other in later[:1])
    }
    given = {names.key(name) for name in (options.label or "", *options.keep, *options.ignore) if name}
    roles = sum(names.has_role(cell) or names.key(cell) in given for cell in single.values())
    over_numbers = {cell for index, cell in single.items() if index in numeric}
    score = len(over_numbers) + roles + 0.5 * sum(map(names.is_known, over_numbers))
    if not numbers:
        return score
    # Two polarities without signs name each m/z twice. That is a header too, to be refused for its cause.
    distinct = len(set(numbers)) >= min((0.5 if roles else 0.9) * len(numbers), len(numbers) - 1)
    if distinct and (roles or (first and over_numbers and options.first_mz is None)):
        return score + len(numbers)
    if first and _are_masses(numbers, later, options):
        return score + len(numbers)
    return score if len(over_numbers) > len(numbers) else 0


def _are_masses(numbers: Sequence[float], later: Sequence[Row], options: ReadOptions) -> bool:
    """Whether a row of numbers is a list of m/z values and not a particle."""
    values = np.array(numbers)
    if len(set(numbers)) < len(numbers) or np.abs(values).max() > 2 * MAX_PEAKS:
        return False
    whole = bool((values == values.round()).all())
    consecutive = whole and len(values) > 1 and set(np.diff(values)) in ({1}, {-1})
    if options.first_mz is not None:
        return consecutive and len(values) >= 8
    if consecutive or (whole and set(np.abs(values)) <= set(options.expect.mz)):
        return True

    def traits(row: Sequence[float]) -> tuple[bool, ...]:
        array = np.array(row)
        return (
            len(set(row)) == len(row) > 0 and bool((np.abs(array) >= 1).all()),
            len(set(np.sign(np.diff(array)))) <= 1,
            bool((array == array.round()).all()),
            bool((array < 0).all()),
        )

    ours = traits(numbers)
    if not ours[0] or not (whole or ours[3] or (ours[1] and len(values) > 3)):
        return False
    others = [traits([number(cell) or 0.0 for cell in row if is_number(cell)]) for row in later]
    alike = sum(all(theirs >= own for own, theirs in zip(ours, other, strict=True)) for other in others)
    return alike <= 0.1 * len(others) and (ours[1] or ours[3] or len(values) > 4)


def _is_units(row: Row, numeric: set[int]) -> bool:
    if any(map(is_number, row)):
        return False
    over_numbers = sum(cell not in BLANKS and index in numeric for index, cell in enumerate(row))
    return 2 * over_numbers > len(numeric) or all(_UNIT.fullmatch(cell) for cell in row if cell)
