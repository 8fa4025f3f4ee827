"""CSV, TSV and whitespace-separated text, read in blocks.

Arrow parses a block straight to numbers. A block that it refuses (a totals row, a ragged line, text in a peak
cell) is split into text by the csv module, so that the fault can be handled or named.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spms.data.export import unguard_formulas
from spms.errors import UserError
from spms.readers.header import find_header
from spms.readers.options import ReadOptions
from spms.readers.rows import A_TOTAL, TOTALS
from spms.readers.table import SAMPLE_ROWS, Notes, RawTable, RowBatch, is_text, text_cells
from spms.readers.values import BLANKS, is_number

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

BLOCK_BYTES = 6 * 2**20  # its float64 array is small enough for the allocator to reuse
_HEAD_BYTES = 2**20
_EMPTY_LINE = re.compile(rb"\A[\r\n]|\n[\r\n]|\r\r")


def read_delimited(opener: Opener, options: ReadOptions, notes: Notes) -> RawTable:
    with opener() as stream:
        head = next(_blocks(stream, _HEAD_BYTES, notes.file), b"")
    lines = list(islice(io.StringIO(_decode(head, notes.file, 1), newline=""), SAMPLE_ROWS))
    separator = _separator(lines)
    rows, ends = [], [0]
    reader = csv.reader(_lines(lines, separator), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if row and row[0].startswith("#"):  # NumPy writes its header as a comment
            row = row[1:] if row[0] == "#" and separator == " " else [re.sub(r"^# (?=\S)", "", row[0]), *row[1:]]
        rows.append(row)
        ends.append(reader.line_num)
    names, start = find_header(rows, options, notes)
    if not names:
        raise UserError(f"{notes.file} is empty.")
    body = [row for row in rows[start:] if any(row)]
    n_named = len(names)
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    above = "".join(lines[: ends[start]])
    if usual == len(names) + 1 and body[0][-1] and "".join(lines[ends[start] :]).startswith('"'):
        names = ["", *names]  # R gives its row names no header
    while len(names) > usual and not names[-1]:
        names = names[:-1]
    heading = lines[max(ends[start] - 1, 0)]
    spaced = separator != " " and heading.count(separator + " ") >= max(len(names) - 1, 1)
    text = _Body(
        opener,
        options,
        notes,
        offset=len(above.encode()) + 3 * head.startswith(b"\xef\xbb\xbf"),
        first_row=start + 1,
        separator=separator,
        spaced=spaced,
        quotes_text=any(names) and heading.count('"') >= 2 * n_named,
        width=len(names),
        usual=max(usual, len(names)),
    )
    sample = text_cells([row for row in body if len(row) >= len(names) or options.missing_as_zero], len(names))
    return RawTable(names, sample, text.batches, notes, headed=any(names), separator=separator)


def _decode(block: bytes, file: str, first_row: int) -> str:
    try:
        return block.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = first_row + block.count(b"\n", 0, error.start)
        raise UserError(
            f"{file}, row {row}: this is not UTF-8 text. Save it as 'CSV UTF-8', or use xlsx, Parquet, .npz or .mat."
        ) from error


def _blocks(stream: IO[bytes], size: int, file: str) -> Iterator[bytes]:
    """Runs of whole rows."""
    rest = b""
    while fresh := stream.read(size):
        block = rest + fresh
        if len(fresh) < size:
            rest = block
            break
        # A last CR may be half of a CRLF.
        newline = b"\n" if b"\n" in block else b"\r"
        end = cut = block.rfind(newline, 0, len(block) - (newline == b"\r")) + 1
        quotes = block.count(b'"', 0, end) if b'"' in block else 0
        for _ in range(100):  # step back out of a quoted cell with line breaks; give up on a stray quote
            if quotes % 2 == 0:
                end = cut or end
                break
            previous = block.rfind(newline, 0, max(cut - 1, 0)) + 1
            quotes, cut = quotes - block.count(b'"', previous, cut), previous
        if not end and len(block) > _HEAD_BYTES:
            raise UserError(f"{file}: a line is longer than 1 MB, so this is not a table of spectra.")
        rest = block[end:]
        if end:
            yield block[:end]
    if rest:
        yield rest


def _lines(lines: list[str], separator: str) -> list[str]:
    return [" ".join(line.split()) + "\n" for line in lines] if separator == " " else lines


def _separator(lines: list[str]) -> str:
    """The separator that leaves most of the text in cells that are numbers."""
    tail = [line[-500:] for line in lines if re.search(r"\w", line)][-20:]

    def fit(separator: str) -> tuple[float, int]:
        # Line by line, since a line may have been cut inside a quote.
        readers = (csv.reader([line], delimiter=separator, skipinitialspace=True) for line in _lines(tail, separator))
        rows = [row for reader in readers for row in reader]
        cells = [cell for row in rows if len(row) > 1 for cell in row]
        digits = sum(len(cell.strip()) for cell in cells if is_number(cell))
        # Spaces also occur inside labels and times, so they must win clearly.
        return (digits / 2, 0) if separator == " " else (digits, len(cells))

    return max(("\t", ";", ",", "|", " "), key=fit)


@dataclass(frozen=True)
class _Body:
    opener: Opener
    options: ReadOptions
    notes: Notes
    offset: int  # bytes before the first row of data
    first_row: int
    separator: str
    spaced: bool  # a space follows each separator
    quotes_text: bool  # every name is in quotes, as R writes them
    width: int  # cells in the header
    usual: int  # cells in most rows; more than `width` with trailing separators

    def batches(self, types: Mapping[int, pa.DataType], decimal: str | None) -> Iterator[RowBatch]:
        # Integers parse twice as fast as floats, so they are tried for as long as they hold.
        attempts = [dict(types)] if decimal else []
        if decimal and pa.int32() in types.values():
            attempts.append(dict.fromkeys(types, pa.float64()))
        row = self.first_row
        with self.opener() as stream:
            stream.read(self.offset)
            for block in _blocks(stream, BLOCK_BYTES, self.notes.file):
                if self.separator == " ":
                    blank = b" " * (self.width - 1)  # a row of blank cells
                    lines = (line if line == blank else b" ".join(line.split()) for line in block.splitlines())
                    block = b"\n".join(lines) + b"\n"
                for attempt in attempts:
                    if (cells := self._parse(block, attempt, decimal)) is not None:
                        attempts = attempts[attempts.index(attempt) :]
                        batch, n_rows = RowBatch(cells, np.arange(row, row + len(cells))), len(cells)
                        break
                else:
                    batch, n_rows = self._split(block, row)
                row += n_rows
                # R quotes the text "NA", so its bare NA is an empty cell.
                bare_na = self.quotes_text and b"NA" in block and b'"NA"' not in block
                yield RowBatch(self._as_written(batch.cells, bare_na=bare_na), batch.rows)

    def _parse(self, block: bytes, types: Mapping[int, pa.DataType], decimal: str | None) -> pa.Table | None:
        quoted = b'"' in block
        if quoted and self.spaced:
            return None
        schema = {str(index): types.get(index, pa.string()) for index in range(self.usual)}
        schema |= {str(index): pa.null() for index in range(self.width, self.usual)}
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(column_names=list(schema), block_size=2**19),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=schema, null_values=BLANKS, decimal_point=decimal),
            )
        except pa.ArrowInvalid:
            return None
        # Arrow makes the same row of an empty line as of a line of separators.
        if self.options.every_row and cells.column(min(types)).null_count and _EMPTY_LINE.search(block):
            return None
        return cells.select(range(self.width))

    def _split(self, block: bytes, first_row: int) -> tuple[RowBatch, int]:
        text = io.StringIO(_decode(block, self.notes.file, first_row), newline="")
        rows: dict[int, list[str]] = {}  # by number
        number = first_row - 1
        try:
            for row in csv.reader(text, delimiter=self.separator, skipinitialspace=self.spaced):
                number += 1
                if len(row) == self.width or self._fits(row, number):
                    rows[number] = row
                elif self.options.every_row and (len(row) > 1 or "".join(row).strip()):
                    rows[number] = []  # a skipped line still gives a row, unless it lacks even a separator
        except csv.Error as error:
            raise UserError(f"{self.notes.file}, row {number + 1}: a quote is never closed ({error}).") from error
        return RowBatch(
            text_cells(list(rows.values()), self.width), np.fromiter(rows, np.int64)
        ), number - first_row + 1

    def _fits(self, row: list[str], number: int) -> bool:
        """Whether a row of another length than the header is a particle. An error if that is in doubt."""
        cells = [cell.strip() for cell in row if cell.strip()]
        if not cells:
            return False
        if len(row) > self.width and not "".join(row[self.width :]).strip():
            return True
        if re.match(TOTALS, cells[0]):
            self.notes.skip(A_TOTAL, number)
            return False
        unclosed = any("\n" in cell or "\r" in cell for cell in cells)
        if not unclosed and (cells[0].startswith("#") or not any(map(is_number, cells))):
            self.notes.skip("a line of text", number)
            return False
        if len(row) < self.width and self.options.missing_as_zero and not unclosed:
            return True
        if unclosed:
            cause = "A quote seems never to be closed."
        elif len(row) < self.width:
            cause = "The file may be cut off. If the absent cells are undetected peaks, pass --missing-as-zero."
        else:
            cause = f"A cell that holds the separator {self.separator!r} must be in quotes."
            if len(row) == self.width + 1 and number == self.first_row:
                cause += " If the first cell is a row name from R, save the table with row.names=FALSE."
        raise UserError(f"{self.notes.file}, row {number} has {len(row):,} cells, not {self.width:,}. {cause}")

    def _as_written(self, cells: pa.Table, *, bare_na: bool) -> pa.Table:
        def restore(column: pa.Array) -> pa.Array:
            if bare_na:
                column = pc.if_else(pc.equal(column, "NA"), "", column)
            return unguard_formulas(pc.utf8_ltrim(column, " ") if self.spaced else column)

        columns = [restore(column.combine_chunks()) if is_text(column) else column for column in cells.columns]
        return pa.Table.from_arrays(columns, schema=cells.schema)
