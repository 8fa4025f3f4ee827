"""One file in chunks, and several files as one set of spectra."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spms.data.names import key
from spms.data.peaks import UNSIGNED, PeakAxis
from spms.data.spectra import Spectra
from spms.errors import UserError, abridged
from spms.readers.containers import open_table
from spms.readers.labels import merge_spellings
from spms.readers.options import DEFAULTS, ReadOptions, Source, Upload, check_unpacked, check_width, source_name
from spms.readers.peak_list import find_peak_list, read_peak_list
from spms.readers.roles import Roles
from spms.readers.wide import read_wide


def iter_spectra(source: Source, options: ReadOptions = DEFAULTS) -> Iterator[Spectra]:
    """One file in chunks, each with the same peaks and columns. The last chunk carries the file's notes."""
    roles = Roles(open_table(source, options), options)
    layout = find_peak_list(roles)
    n_bytes = 0
    for chunk in read_peak_list(roles, layout) if layout else read_wide(roles):
        n_bytes += chunk.x.nbytes
        if isinstance(source, Upload):
            check_unpacked(source.name, n_bytes)
        yield chunk


def read_spectra(
    sources: Sequence[Source], options: ReadOptions = DEFAULTS, *, unlabeled: Sequence[Source] = ()
) -> Spectra:
    """All files in order, with peaks matched by name. The rows of `unlabeled` files join the pool."""
    if not sources and not unlabeled:
        raise UserError("No file was given.")
    keep = options.keep if options.label is None else (*options.keep, options.label)
    pool_options = replace(options, label=None, label_from_filename=False, keep=keep)
    files: list[list[Spectra]] = []
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for position, source in enumerate((*sources, *unlabeled)):
        files.append([])
        for chunk in iter_spectra(source, options if position < len(sources) else pool_options):
            if position >= len(sources):
                chunk.particles["label"] = ""
            counts.update(chunk.particles["label"].value_counts(sort=False).to_dict())
            spellings = merge_spellings(counts, source_name(source))
            files[-1].append(chunk)

    peaks, names, notes = _shared_peaks([file[0] for file in files], options)
    chunks = [chunk for file in files for chunk in file]
    particles = pd.concat([chunk.particles for chunk in chunks], ignore_index=True)
    if spellings:
        particles["label"] = particles["label"].replace(spellings)
        merged = abridged([f"{label!r} as {kept!r}" for label, kept in spellings.items()])
        notes.append(f"Labels that differ only in case or spacing are one class: read {merged}.")
    if any(isinstance(source, Upload) for source in (*sources, *unlabeled)):
        check_unpacked("The upload", 8 * len(particles) * len(peaks))
    x = [own.place(chunk.x, peaks) for file, own in zip(files, names, strict=True) for chunk in file]
    return Spectra(
        x[0] if len(x) == 1 else np.concatenate(x),
        peaks,
        particles,
        _joined_metadata([chunk.metadata for chunk in chunks]),
        tuple(column for file in files for column in file[0].columns),
        (*(note for chunk in chunks for note in chunk.notes), *notes),
        sparse=all(chunk.sparse for chunk in chunks),
        files=tuple((file[0].file, sum(len(chunk.x) for chunk in file)) for file in files),
    )


def _shared_peaks(files: list[Spectra], options: ReadOptions) -> tuple[PeakAxis, list[PeakAxis], list[str]]:
    """All peaks, each file's peaks in the shared spelling, and notes."""
    known = dict.fromkeys(peak for file in files for peak in file.peaks.where(file.peaks.polarity != UNSIGNED))
    names = []
    for file in files:
        names.append(file.peaks.spelled_as(PeakAxis(known), file=file.file))
        known |= dict.fromkeys(names[-1])
    peaks = PeakAxis(known).in_order()
    check_width("The set of files", len(peaks))
    notes = []
    for file, own in zip(files, names, strict=True):
        if file.sparse or not (missing := peaks.where(~peaks.among(own))):
            continue
        other = next(other for other, theirs in zip(files, names, strict=True) if missing[0] in theirs)
        lack = f"{file.file} lacks peak columns that {other.file} has: {abridged(missing)}."
        if not options.missing_as_zero:
            raise UserError(f"{lack} If they were measured and never detected, pass --missing-as-zero.")
        notes.append(f"{lack} They were set to zero.")
    return peaks, names, notes


def _joined_metadata(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """A column takes the spelling of the first file that has it."""
    spelling: dict[str, str] = {}
    renamed = []
    for frame in frames:
        mapping: dict[str, str] = {}
        for name in frame.columns:
            shared = spelling.setdefault(key(name), name)
            mapping[name] = name if shared in frame.columns or shared in mapping.values() else shared
        renamed.append(frame.rename(columns=mapping))
    joined = pd.concat(renamed, ignore_index=True)
    for name in joined.columns:
        # Text in one file makes the column text in all, so that run 1 and run "1" are one run.
        if any(name in frame and frame[name].dtype == "str" for frame in renamed):
            joined[name] = joined[name].astype("str").fillna("")
    return joined
