"""NumPy and MATLAB files: a matrix of spectra, with vectors that name its columns and describe its rows."""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
lazy from scipy import io, sparse

from spms.data.names import LIST_MASSES, has_role, key
from spms.errors import UserError, abridged
from spms.readers.options import ReadOptions, check_unpacked, check_width
from spms.readers.table import Notes, RawTable, batch_rows, by_position, typed_table

_MATRICES = ("x", "spectra", "data", "intensities", "intensity", "areas", "matrix")
_AXES = (*LIST_MASSES, "mzs", "masses", "mzaxis", "peaks", "peaknames", "columns", "channels", "featurenames")
_LOAD_MATLAB = (
    "import io, pickle, sys, scipy.io; "
    "pickle.dump(scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read())), sys.stdout.buffer)"
)


def read_numpy(stream: IO[bytes], options: ReadOptions, notes: Notes) -> RawTable:
    check_unpacked(notes.file, stream.seek(0, os.SEEK_END))  # an archive's members have been checked before
    stream.seek(0)
    try:
        loaded = np.load(stream, allow_pickle=False)
        found = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise UserError(
            f"{notes.file} holds an array of Python objects. That is a pickle, which can run code and is never read. "
            "Save text with array.astype(str)."
        ) from error
    arrays = {name: array for name, array in found.items() if isinstance(array, np.ndarray)}
    if {"data", "indptr", "indices", "shape", "format"} <= arrays.keys():
        stream.seek(0)
        arrays = {"x": _dense(sparse.load_npz(stream), notes.file)}
    return matrix_table(arrays, options, notes)


def read_matlab(stream: IO[bytes], options: ReadOptions, notes: Notes) -> RawTable:
    check_unpacked(notes.file, 8 * sum(math.prod(shape) for _, shape, _ in io.whosmat(stream)))
    stream.seek(0)
    variables = {name: value for name, value in _load_apart(stream).items() if not name.startswith("__")}
    arrays: dict[str, np.ndarray] = {}
    for name, value in variables.items():
        is_struct = value.dtype.names and value.size == 1
        fields = {field: value[field].item() for field in value.dtype.names} if is_struct else {name: value}
        arrays |= {field: _plain(content, notes.file) for field, content in fields.items()}
    return matrix_table(arrays, options, notes)


def _load_apart(stream: IO[bytes]) -> dict[str, Any]:
    """A damaged file can crash SciPy's parser, and the dashboard with it, so it runs in a process of its own."""
    child = subprocess.run([sys.executable, "-P", "-c", _LOAD_MATLAB], input=stream.read(), capture_output=True)
    if child.returncode:
        raise ValueError(child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "its parser crashed")
    return pickle.loads(child.stdout)  # the child's arrays, not the file's bytes


def _plain(value: Any, file: str) -> np.ndarray:
    """A MATLAB variable as numbers or text."""
    if hasattr(value, "toarray"):
        return _dense(value, file)
    if value.dtype == object:  # a cell array
        cells = [str(np.ravel(cell)[0]) if np.size(cell) else "" for cell in value.ravel()]
        return np.array(cells, str).reshape(value.shape)
    return np.char.rstrip(value) if value.dtype.kind == "U" else value  # a char matrix is padded


def _dense(matrix: Any, file: str) -> np.ndarray:
    check_unpacked(file, 8 * math.prod(matrix.shape))
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # toarray trusts the indices
    return matrix.toarray()


def _choose_matrix(arrays: dict[str, np.ndarray], wanted: str | None, file: str) -> str:
    found = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "fiu" and array.size]
    if wanted is not None:
        if wanted not in found:
            raise UserError(f"{file} has no matrix {wanted!r} (--sheet). It holds {abridged(list(arrays))}.")
        return wanted
    if not found:
        raise UserError(f"{file} holds no matrix of numbers with a row for each particle.")
    found = [name for name in found if min(arrays[name].shape) > 1] or found
    found = [name for name in found if key(name) in _MATRICES] or found
    if len(found) > 1:
        raise UserError(f"{file} holds several matrices: {abridged(found)}. Name the spectra with --sheet.")
    return found[0]


def matrix_table(arrays: dict[str, np.ndarray], options: ReadOptions, notes: Notes) -> RawTable:
    matrix = _choose_matrix(arrays, options.sheet, notes.file)
    x = arrays[matrix]
    vectors = {
        name: array.ravel().astype(array.dtype.newbyteorder("="))
        for name, array in arrays.items()
        if name != matrix and array.size in (array.shape or (1,)) and array.dtype.kind in "fiubUSM"
    }
    axis = next((name for name in vectors if key(name) in _AXES), None)
    peaks = None if axis is None else vectors.pop(axis).astype(str).tolist()
    described = {len(vector) for name, vector in vectors.items() if has_role(name) or name == "y"}
    if x.shape[0] != x.shape[1] and (len(peaks) == len(x) if peaks else described == {x.shape[1]}):
        x = x.T
        notes.say(f"read each column of {matrix!r} as a particle")
    if peaks is not None and len(peaks) != x.shape[1]:
        raise UserError(f"{notes.file}: {axis!r} has {len(peaks):,} values for {x.shape[1]:,} peak columns.")
    check_width(notes.file, x.shape[1])
    for name, vector in vectors.items():
        if len(vector) != len(x) and (has_role(name) or name in ("y", options.label)) and len(vector) > 1:
            raise UserError(f"{notes.file}: {name!r} has {len(vector):,} values for {len(x):,} particles.")
    rows = {name: vector for name, vector in vectors.items() if len(vector) == len(x)}
    if "y" in rows and options.label is None and "label" not in rows:
        rows["label"] = rows.pop("y")

    def pieces() -> Iterator[pa.Table]:
        for start in range(0, len(x), step := batch_rows(x.shape[1])):
            about = [vector[start : start + step] for vector in rows.values()]
            about = [vector.astype(str) if vector.dtype.kind in "SM" else vector for vector in about]
            yield by_position([*map(pa.array, about), *map(pa.array, x[start : start + step].T.astype(float))])

    return typed_table([*rows, *(peaks or [""] * x.shape[1])], pieces, notes, headed=peaks is not None)
