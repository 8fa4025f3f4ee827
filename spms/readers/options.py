"""What is read, the user's say in how, and the limits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from spms.data.peaks import PeakAxis
from spms.errors import UserError

MAX_UPLOAD_BYTES = 500 * 2**20
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PEAKS = 5_000
MAX_CLASSES = 500


@dataclass(frozen=True)
class Upload:
    """A file that came through the browser."""

    name: str
    data: bytes


type Source = Path | Upload | pd.DataFrame | np.ndarray


def source_name(source: Source) -> str:
    return "table" if isinstance(source, pd.DataFrame | np.ndarray) else source.name


@dataclass(frozen=True)
class ReadOptions:
    label: str | None = None  # None: a column named label, class, type or the like
    label_from_filename: bool = False
    peaks: str | None = None  # wildcards or a regular expression for the peak columns' names
    ignore: tuple[str, ...] = ()  # never peaks; still carried in the metadata
    keep: tuple[str, ...] = ()  # metadata whatever they look like; need not be present
    first_mz: int | None = None  # m/z of the first column of a matrix without a header
    polarity: Literal["negative", "positive"] | None = None  # of m/z values without a sign
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None  # a workbook's sheet, or a variable of a .mat or .npz file
    missing_as_zero: bool = False
    expect: PeakAxis = field(default_factory=PeakAxis)  # a trained model's peaks: such columns are surely peaks
    # A wide table's rows that are no particles stay, as zeros, with the reason in the particles' column `skipped`.
    every_row: bool = False
    mass_scale: float = 1.0  # multiplies the masses of a peak list before they are binned


DEFAULTS = ReadOptions()


def check_unpacked(file: str, n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{file} takes more than {MAX_UNPACKED_BYTES / 2**30:g} GB once unpacked. Split it, or give it to the "
            "command line as CSV or Parquet, which have no limit on rows."
        )


def check_width(file: str, n_peaks: int) -> None:
    if n_peaks > MAX_PEAKS:
        raise UserError(
            f"{file} has {n_peaks:,} peak columns; the limit is {MAX_PEAKS:,}. Check that each row is a particle, "
            "and bin the spectra to unit mass or choose columns with --peaks."
        )
