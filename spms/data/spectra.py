"""Particles as a reader returns them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class Column:
    """How one input column was taken."""

    file: str
    name: str
    role: str  # "peak", "label", "id", "time", "size", "metadata" or "ignored"
    reason: str


@dataclass(frozen=True)
class Spectra:
    x: NDArray[np.float64]  # (n_particles, n_peaks), finite and >= 0, in the file's unit
    peaks: tuple[str, ...]  # canonical names, see spms.data.peaks
    # One row a particle: particle_id (str), label (str, "" for the pool), time (datetime64, NaT where
    # unknown) and size (float64, NaN where unknown).
    particles: pd.DataFrame
    metadata: pd.DataFrame  # every non-peak input column, under its own name and with its own spelling
    columns: tuple[Column, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know of the reading, a sentence each
    sparse: bool = False  # from a long peak list, where an absent m/z is a zero
    # Like x: the blank cells of a wide table in rows that also write zeros. Only with `ReadOptions.every_row`.
    blank: NDArray[np.bool_] | None = None
    files: tuple[tuple[str, int], ...] = ()  # each source file's name and number of rows, in order
