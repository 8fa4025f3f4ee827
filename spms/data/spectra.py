"""Particles as a reader returns them, and on another peak axis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.peaks import NEGATIVE, POSITIVE, PeakAxis
from spms.errors import UserError, abridged


@dataclass(frozen=True)
class ColumnRole:
    """How one input column was taken."""

    file: str
    name: str
    role: str  # "peak", "label", "id", "time", "size", "metadata" or "ignored"
    reason: str


@dataclass(frozen=True)
class Spectra:
    x: NDArray[np.float64]  # (n_particles, n_peaks), finite and >= 0, in the file's unit
    peaks: PeakAxis
    # One row a particle: particle_id (str), label (str, "" for the pool), time (datetime64, NaT where
    # unknown) and size (float64, NaN where unknown).
    particles: pd.DataFrame
    metadata: pd.DataFrame  # every non-peak input column, under its own name and with its own spelling
    columns: tuple[ColumnRole, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know of the reading, a sentence each
    sparse: bool = False  # from a long peak list, where an absent m/z is a zero
    # Like x: the blank cells of a wide table in rows that also write zeros. Only with `ReadOptions.every_row`.
    blank: NDArray[np.bool_] | None = None
    files: tuple[tuple[str, int], ...] = ()  # each source file's name and number of rows, in order

    @property
    def file(self) -> str:
        """For messages."""
        return abridged(list(dict.fromkeys(column.file for column in self.columns))) or "The spectra"


@dataclass(frozen=True)
class Aligned:
    x: NDArray[np.float64]  # (n_particles, n_peaks), in the model's order
    blank: NDArray[np.bool_] | None  # like x; see Spectra
    listed: PeakAxis  # the file's peaks, in the model's spelling
    missing: tuple[str, ...]  # the model's peaks that a wide table lacks, taken as zero
    extra: tuple[str, ...]  # the file's peaks that the model does not know
    lost: NDArray[np.float64]  # (n_particles,), the share of each spectrum's signal in the extra peaks


def align(spectra: Spectra, peaks: PeakAxis, *, missing_as_zero: bool) -> Aligned:
    """Spectra on a model's peaks, matched by name or m/z and never by position."""
    file, ours, theirs = spectra.file, spectra.peaks.polarities, peaks.polarities
    if len(ours) == len(theirs) == 1 and ours | theirs == {NEGATIVE, POSITIVE}:
        found, wanted = ("negative", "positive") if ours == {NEGATIVE} else ("positive", "negative")
        raise UserError(
            f"{file}: the peaks are {found} ions, but the model was trained on {wanted} ions. "
            "Use a model of the same polarity."
        )
    listed = spectra.peaks.spelled_as(peaks, file=file)
    absent, extra = ~peaks.among(listed), ~listed.among(peaks)
    if listed and absent.all() and not (spectra.sparse and ours and theirs):
        raise UserError(
            f"{file}: none of its peaks ({abridged(spectra.peaks)}) is among the model's ({abridged(peaks)}). "
            "Use a model trained on this instrument's peaks."
        )
    if spectra.sparse:  # an absent m/z is a zero, but an absent polarity was never measured
        absent &= np.isin(peaks.polarity, list(theirs - listed.polarities) if ours else [])
    if (missing := peaks.where(absent)) and not missing_as_zero:
        raise UserError(
            f"{file} lacks {len(missing):,} of the model's {len(peaks):,} peaks: {abridged(missing)}. "
            "If they were measured and never detected, pass --missing-as-zero."
        )
    lost = np.zeros(len(spectra.x))
    if extra.any():
        total = spectra.x.sum(axis=1)
        np.divide(spectra.x[:, extra].sum(axis=1), total, out=lost, where=total > 0)
    blank = None if spectra.blank is None else listed.place(spectra.blank, peaks)
    return Aligned(listed.place(spectra.x, peaks), blank, listed, missing, spectra.peaks.where(extra), lost)
