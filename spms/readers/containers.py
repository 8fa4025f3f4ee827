"""Opening a file. Its first bytes choose among the READERS, whatever its name."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from spms.errors import UserError
from spms.readers.delimited import read_delimited
from spms.readers.matrices import matrix_table, read_matlab, read_numpy
from spms.readers.options import MAX_UPLOAD_BYTES, ReadOptions, Source, Upload, check_unpacked
from spms.readers.table import Notes, RawTable, batch_rows, by_position, frame_table, typed_table
from spms.readers.workbook import check_extent, read_workbook

_FORMATS = "CSV or other text (gzipped too), xlsx, Parquet, .npz or .mat"
_A_PICKLE = f"is a pickle, which can run code and is never read. Save it as {_FORMATS}."


def open_table(source: Source, options: ReadOptions) -> RawTable:
    if isinstance(source, pd.DataFrame):
        with _parsing("table", "a table"):
            return frame_table(source, Notes("table"))
    if isinstance(source, np.ndarray):
        return matrix_table({"x": source}, options, Notes("table"))
    file = source.name
    if isinstance(source, Upload) and len(source.data) > MAX_UPLOAD_BYTES:
        raise UserError(
            f"{file} is larger than {MAX_UPLOAD_BYTES // 2**20} MB, the limit for an upload. "
            "Give it to the command line, which has no limit on rows."
        )
    with _unpacked(source) as stream:
        start = stream.read(128)
        if isinstance(source, Upload) and isinstance(stream, gzip.GzipFile):
            while stream.read(2**24):
                check_unpacked(file, stream.tell())
    if {".pkl", ".pickle", ".joblib"} & set(Path(file.lower()).suffixes):
        raise UserError(f"{file} {_A_PICKLE}")
    reader = next(reader for opening, reader in READERS.items() if re.match(opening, start, re.DOTALL))
    if isinstance(reader, str):
        raise UserError(f"{file} {reader}")
    return reader(source, options, Notes(file))


@contextmanager
def _unpacked(source: Path | Upload) -> Iterator[IO[bytes]]:
    try:
        with io.BytesIO(source.data) if isinstance(source, Upload) else source.open("rb") as stream:
            packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packed else stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{source.name} is damaged or cut off: {error}.") from error
    except OSError as error:
        place = source.name if isinstance(source, Upload) else source
        raise UserError(f"{place} cannot be read: {error.strerror or error}.") from error


@contextmanager
def _parsing(file: str, kind: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # on a damaged file, the format libraries raise errors of every class
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise UserError(f"{file} cannot be read as {kind}; it may be damaged ({cause}).") from error


def _read_text(source: Path | Upload, options: ReadOptions, notes: Notes) -> RawTable:
    with _parsing(notes.file, "a table"):
        return read_delimited(partial(_unpacked, source), options, notes)


def _read_whole(
    kind: str, read: Callable[..., RawTable], source: Path | Upload, options: ReadOptions, notes: Notes
) -> RawTable:
    with _unpacked(source) as stream, _parsing(notes.file, kind):
        return read(stream, options, notes)


def _read_zip(stream: IO[bytes], options: ReadOptions, notes: Notes) -> RawTable:
    with zipfile.ZipFile(stream) as archive:
        members = archive.namelist()
        check_unpacked(notes.file, sum(member.file_size for member in archive.infolist()))
        check_extent(archive, notes.file)
    stream.seek(0)
    if any(member.endswith(".npy") for member in members):
        return read_numpy(stream, options, notes)
    if any(member.startswith("xl/") for member in members):
        return read_workbook(stream, options, notes)
    raise UserError(f"{notes.file} is a zip archive. Unpack it and give the files inside: {_FORMATS}.")


def _read_parquet(source: Path | Upload, options: ReadOptions, notes: Notes) -> RawTable:
    @contextmanager
    def opened() -> Iterator[pyarrow.parquet.ParquetFile]:
        with _unpacked(source) as stream, _parsing(notes.file, "a Parquet file"):
            yield pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**16)

    with opened() as parquet:
        names = parquet.schema_arrow.names
        if isinstance(source, Upload):
            check_unpacked(notes.file, 8 * parquet.metadata.num_rows * len(names))

    def pieces() -> Iterator[pa.Table]:
        with opened() as parquet:
            for piece in parquet.iter_batches(batch_rows(len(names))):
                piece.validate(full=True)  # the reader does not check that text is UTF-8
                yield by_position(
                    [cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in piece]
                )

    return typed_table(names, pieces, notes)


# A pattern for a file's first bytes, once gunzipped, with its reader or why it is refused. The first match counts.
READERS: dict[bytes, Callable[[Path | Upload, ReadOptions, Notes], RawTable] | str] = {
    rb"\x80[\x02-\x05]": _A_PICKLE,
    rb"MATLAB 7\.3|\x89HDF": f"is an HDF5 file. In MATLAB, save it with '-v7'; or use {_FORMATS}.",
    rb"PAR1": _read_parquet,
    rb"PK\x03\x04": partial(_read_whole, "an xlsx or .npz file", _read_zip),
    rb"\xd0\xcf\x11\xe0": partial(_read_whole, "an Excel file without a password", read_workbook),
    rb"\x93NUMPY": partial(_read_whole, "a NumPy file", read_numpy),
    rb".{124}(\x00\x01IM|\x01\x00MI)": partial(_read_whole, "a MATLAB file", read_matlab),
    rb"": _read_text,
}
