"""Spreadsheets."""

import datetime
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from spms.data.names import key
from spms.errors import UserError, abridged
from spms.readers.header import find_header
from spms.readers.options import ReadOptions, check_unpacked
from spms.readers.table import SAMPLE_ROWS, Notes, RawTable, RowBatch, batch_rows, by_position
from spms.readers.values import is_number

_CELL_BYTES = 72  # calamine's cell and Python's float, with its pointer


def check_extent(archive: zipfile.ZipFile, file: str) -> None:
    """calamine allocates a sheet's whole rectangle, so one stray far cell could exhaust the memory."""
    for name in archive.namelist():
        if not name.startswith("xl/worksheets/"):
            continue
        height = width = 0
        with archive.open(name) as sheet:
            while block := sheet.read(2**22):
                # Cells without a value only carry a format, and calamine passes over them.
                cells = re.findall(rb' r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>', block)
                for letters in {letters for letters, _ in cells}:
                    width = max(width, sum((code - 64) * 26**at for at, code in enumerate(letters[::-1])))
                height = max(height, int(cells[-1][1]) if cells else 0)
        check_unpacked(f"{file} (a sheet of {height:,} rows by {width:,} columns)", height * width * _CELL_BYTES)


def read_workbook(stream: IO[bytes], options: ReadOptions, notes: Notes) -> RawTable:
    with CalamineWorkbook.from_filelike(stream) as book:
        sheet = book.get_sheet_by_name(_choose_sheet(book, options.sheet, notes), load_merged_cells=True)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    names, first = find_header([[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]], options, notes)
    if not names:
        raise UserError(f"{notes.file}: the sheet {sheet.name!r} is empty.")
    # A label is often one merged cell beside all its particles.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if first <= top < len(rows) and left < len(rows[top]) and isinstance(rows[top][left], str):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    body, width = rows[first:], len(names)

    def batches(types: Mapping[int, pa.DataType], decimal: str | None) -> Iterator[RowBatch]:
        for start in range(0, len(body), step := batch_rows(width)):
            columns = enumerate(zip(*body[start : start + step], strict=True))
            cells = by_position([_numbers(cells) if index in types else _texts(cells) for index, cells in columns])
            yield RowBatch(cells, first + start + 1 + np.arange(len(cells)))

    sample = by_position([_numbers([row[index] for row in body[:SAMPLE_ROWS]]) for index in range(width)])
    return RawTable(names, sample, batches, notes, headed=any(names))


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, notes: Notes) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        if found := [name for name in names if name == wanted] or [n for n in names if key(n) == key(wanted)]:
            return found[0]
        raise UserError(f"{notes.file} has no sheet {wanted!r} (--sheet). Its sheets are {abridged(names)}.")
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise UserError(f"{notes.file} has no visible sheet with cells. Name a hidden one with --sheet.")
    if len(visible) == 1:
        return visible[0]

    def n_numbers(name: str) -> int:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=100)
        return sum(is_number(_text(cell)) for row in rows for cell in row)

    counts = {name: n_numbers(name) for name in visible}
    tables = [name for name in visible if 4 * counts[name] > max(counts.values())] or visible[:1]
    if len(tables) > 1:
        raise UserError(f"{notes.file} has tables on several sheets: {abridged(tables)}. Choose one with --sheet.")
    notes.say(f"read the sheet {tables[0]!r}, which holds most numbers; --sheet chooses another")
    return tables[0]


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)


def _texts(cells: Sequence[object]) -> pa.Array:
    return pa.array([_text(cell) for cell in cells], pa.string())


def _numbers(cells: Sequence[object]) -> pa.Array:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    # Among text, an exponent keeps the number 1.234 from being read as one thousand and more.
    return _texts([f"{cell:.17e}" if isinstance(cell, float) and cell % 1 else cell for cell in cells])
