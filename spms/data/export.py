"""Tables as CSV or Parquet. A CSV runs no formula in a spreadsheet, and reads back unchanged."""

import csv
import hashlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from spms.drafts import write_whole, writing
from spms.errors import UserError

# Text that already starts with apostrophes gets one more, so that taking one away is always right.
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_DIGEST = "user.spms.sha256"  # an extended attribute, which stays with a file that is appended to or edited in place


def guard_formulas(text: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run."""
    risky = pc.match_substring_regex(text, f"^{_FORMULA}")
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unguard_formulas(text: pa.Array) -> pa.Array:
    """The inverse of `guard_formulas`."""
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")


def to_arrow(column: pd.Series) -> pa.Array:
    """One column for Arrow. Categories become their values, and a mix of types becomes text."""
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith(("mixed", "empty")):
        column = column.astype("str")
    array = pa.chunked_array([pa.array(column, from_pandas=True)]).combine_chunks()
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


class _Encoder:
    """Writes frames to an open file. The first frame sets the columns' names and types."""

    def __init__(self, file: IO[bytes], suffix: str) -> None:
        self._file, self._csv = file, suffix == ".csv"
        self._names: list[str] | None = None
        self._parquet: pyarrow.parquet.ParquetWriter | None = None

    def write(self, frame: pd.DataFrame) -> None:
        names = [str(name) for name in frame.columns]
        arrays = [to_arrow(column) for _, column in frame.items()]
        first = self._names is None
        if not first and names != self._names:
            raise pa.ArrowInvalid("later rows lack the first rows' columns, or have others")
        self._names = names
        if self._csv:
            header = guard_formulas(pa.array(names, pa.string())).to_pylist()
            table = pa.Table.from_arrays([_for_csv(array) for array in arrays], names=header)
            pyarrow.csv.write_csv(table, self._file, pyarrow.csv.WriteOptions(include_header=first))
        else:
            table = pa.Table.from_arrays(arrays, names=names)
            self._parquet = self._parquet or pyarrow.parquet.ParquetWriter(self._file, table.schema)
            self._parquet.write_table(table.cast(self._parquet.schema))

    def close(self) -> None:
        if self._names is None:
            self.write(pd.DataFrame())
        if self._parquet:
            self._parquet.close()


def _for_csv(array: pa.Array) -> pa.Array:
    if pa.types.is_nested(array.type):
        array = pa.array([None if cell is None else str(cell) for cell in array.to_pylist()], pa.string())
    is_text = pa.types.is_string(array.type) or pa.types.is_large_string(array.type)
    return guard_formulas(array) if is_text else array


def _checked(suffix: str, name: object) -> str:
    if suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"{name}: a table is written as .csv or .parquet. Give the file one of these endings.")
    return suffix.lower()


def table_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    """The content of a ".csv" or ".parquet" file."""
    file = io.BytesIO()
    encoder = _Encoder(file, _checked(suffix, suffix))
    encoder.write(frame)
    encoder.close()
    return file.getvalue()


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Gives a function that writes a table chunk by chunk. The file appears whole or not at all."""
    suffix = _checked(path.suffix, path)
    with _reporting(path):
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file to write.")
        # The rows gather in a file without a name, which goes with the process if that is killed.
        file = TemporaryFile(dir=path.parent)  # noqa: SIM115
    encoder = _Encoder(file, suffix)
    try:
        yield _reporting(path)(encoder.write)
        with _reporting(path):
            encoder.close()
            file.seek(0)
            write_whole(path, file)
    finally:
        with suppress(OSError), file:  # after a failure, an error in closing must not hide the first one
            encoder.close()
    if sys.platform == "linux":
        with suppress(OSError):  # the file system keeps no attributes
            os.setxattr(path, _DIGEST, _digest(path))


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        with writing(path):
            yield
    except pa.ArrowException as error:
        raise UserError(f"{path} cannot be written: {error}.") from error


def written_columns(path: Path) -> list[str]:
    """The columns of a table as this module wrote it. Empty for other files, or one seen to have been changed."""
    if sys.platform == "linux":
        with suppress(OSError):  # it has no digest
            if os.getxattr(path, _DIGEST) != _digest(path):
                return []
    try:
        if path.suffix.lower() == ".parquet":
            schema = pyarrow.parquet.read_schema(path)
            return [] if schema.metadata else schema.names  # pandas and R leave their own
        with path.open(encoding="utf-8", newline="") as file:
            # This dialect refuses a name without quotes, as spreadsheets and pandas write them.
            names = next(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC), [])
        return names if names and all(isinstance(name, str) for name in names) and _only_rows(path, names) else []
    except ValueError, csv.Error, pa.ArrowException:
        return []


def _only_rows(path: Path, names: list[str]) -> bool:
    """Whether no line repeats the header. Raises at a line with other cells, such as a note."""
    ends = list(dict.fromkeys([names[0], names[-1]]))
    with pyarrow.csv.open_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(include_columns=ends, column_types=dict.fromkeys(ends, pa.string())),
    ) as batches:
        return not any(
            pc.any(pc.and_(pc.equal(batch[0], ends[0]), pc.equal(batch[-1], ends[-1]))).as_py() for batch in batches
        )


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
