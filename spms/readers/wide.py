"""Wide tables: a row for each particle and a column for each peak."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from spms.data.peaks import PeakAxis, parse_mz
from spms.data.spectra import Spectra
from spms.errors import UserError
from spms.readers.options import check_width
from spms.readers.particles import Describer
from spms.readers.roles import Roles, claim_peaks, polarity_of_unsigned
from spms.readers.rows import A_TOTAL, is_sum, summaries, undescribed
from spms.readers.values import read_numbers, to_intensities


def read_wide(roles: Roles) -> Iterator[Spectra]:
    """Chunks of spectra. The last one carries the notes on the whole file."""
    table = roles.table
    written = claim_peaks(roles)
    check_width(table.file, len(written))
    canonical = _canonical(written, roles)
    peaks = PeakAxis(canonical.values()).in_order()
    rank = dict(zip(canonical, peaks.columns(canonical.values()), strict=True))
    columns = sorted(rank, key=rank.__getitem__)
    starts = np.unique(sorted(rank.values()), return_index=True)[1]
    describer = Describer(roles, columns)
    whole = all(cell.isdigit() and len(cell) < 9 for index in columns for cell in table.texts[index])
    types = dict.fromkeys(columns, pa.int32() if whole else pa.float64())
    taken = roles.columns()

    held: list[Spectra] = []  # from the chunk with the last particle on, since that one may prove to be a total
    last, last_row, last_is_bare, n_particles = 0, 0, False, 0
    sums = np.zeros(len(peaks))
    for written_rows in table.batches(types, describer.decimal):
        batch = written_rows.emptied(summaries(table, written_rows, roles.label[0] if roles.label else None))
        x = read_numbers(table, batch, columns, describer.decimal)
        empty = np.isnan(x[:, 0])
        if empty.any():
            empty = np.isnan(x).all(axis=1) & undescribed(batch, describer.carried)
        if empty.any() and not roles.options.every_row:
            batch, x, empty = batch.where(~empty), x[~empty], empty[~empty]
        if not len(x):
            continue
        blank = _blank_beside_zeros(x, starts) if roles.options.every_row else None
        to_intensities(table, x)
        if len(columns) > len(peaks):
            x = np.add.reduceat(x, starts, axis=1)
        particles, metadata = describer.describe(batch)
        if roles.options.every_row:
            particles["skipped"] = ""
            if empty.any():
                reasons = table.notes.reasons(batch.rows[empty])
                particles.loc[empty, "skipped"] = np.where(reasons == "", "an empty row", reasons)
                metadata = describer.metadata(written_rows)
        if not empty.all():
            yield from held
            held, last = [], int(np.flatnonzero(~empty)[-1])
            last_row = batch.rows[last]
            last_is_bare = bool(undescribed(batch, [*roles.id, *roles.label, *roles.time])[last])
        held.append(Spectra(x, peaks, particles, metadata, taken, blank=blank))
        n_particles += int((~empty).sum())
        with np.errstate(over="ignore"):
            sums += x.sum(axis=0)
    if not held:
        raise UserError(f"{table.file} has a header but no particles.")
    if last_is_bare and is_sum((chunk := held[0]).x[last], sums, n_particles):
        table.notes.skip(A_TOTAL, last_row)
        if roles.options.every_row:
            chunk.x[last], chunk.particles.loc[last, "skipped"] = 0, A_TOTAL
        else:
            held = [replace(chunk, x=chunk.x[:-1], particles=chunk.particles[:-1], metadata=chunk.metadata[:-1])]
    yield from held[:-1]
    yield replace(held[-1], notes=table.notes.sentences())


def _blank_beside_zeros(x: NDArray[np.float64], starts: NDArray[np.intp]) -> NDArray[np.bool_] | None:
    """By peak, whose columns begin at `starts`. A single zero may be a rounded value, and so does not count."""
    if not (blank := np.isnan(x)).any():
        return None
    return np.logical_and.reduceat(blank, starts, axis=1) & ((x == 0).sum(axis=1, keepdims=True) > 1)


def _restore_minus(written: dict[int, str], roles: Roles) -> dict[int, str]:
    """R writes -46 and 46 as X.46 and X46, and MATLAB as x_46 and x46. Alone, X.46 may also have been +46."""
    restored = {index: re.sub(r"^(X\.|x_)(?=[0-9])", "-", name) for index, name in written.items()}
    if restored == written or not any(re.match(r"[Xx][0-9]", name) for name in written.values()):
        return written
    example = next(name for index, name in written.items() if name != restored[index])
    roles.table.notes.say(f"read names such as {example} as negative ions")
    return restored


def _refuse_renamed_twins(written: dict[int, str], roles: Roles) -> None:
    """pandas and R rename a second column 46 to 46.1. Binning would add up the two polarities."""
    fractional = [name for name in written.values() if (mz := parse_mz(name)) and mz[1] % 1]
    names = set(written.values())
    if fractional and all(name.endswith(".1") and name[:-2] in names for name in fractional):
        raise UserError(
            f"{roles.table.file}: the column {fractional[0]!r} looks like a second {fractional[0][:-2]!r}, renamed by "
            "pandas or R. Remove one, or give them their signs if they differ in polarity."
        )


def _canonical(written: dict[int, str], roles: Roles) -> dict[int, str]:
    _refuse_renamed_twins(written, roles)
    parsed = {index: parse_mz(name) for index, name in _restore_minus(written, roles).items()}
    unsigned = polarity_of_unsigned((mz[0] for mz in parsed.values() if mz), roles)
    canonical = {}
    seen: dict[object, int] = {}
    for index, mz in parsed.items():
        exact = (mz[0] or unsigned, mz[1]) if mz else written[index]
        if (first := seen.setdefault(exact, index)) != index:
            raise UserError(
                f"{roles.table.file}: columns {first + 1} ({written[first]!r}) and {index + 1} ({written[index]!r}) "
                "are the same peak. Remove one, or give them their signs if they differ in polarity."
            )
        canonical[index] = f"{mz[0] or unsigned}{math.floor(mz[1] + 0.5)}" if mz else written[index]
    if any(mz and mz[1] % 1 for mz in parsed.values()):
        roles.table.notes.say("binned fractional m/z columns to unit mass and summed them")
    return canonical
