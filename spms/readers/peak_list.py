"""Long peak lists: a row for each peak. A particle's rows may lie anywhere, so the list is read whole."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spms.data import names
from spms.data.peaks import PeakAxis, parse_mz
from spms.data.spectra import Spectra
from spms.errors import UserError
from spms.readers.labels import class_key
from spms.readers.options import check_width
from spms.readers.particles import Describer
from spms.readers.roles import Roles, polarity_of_unsigned
from spms.readers.rows import summaries, undescribed
from spms.readers.table import RowBatch, batch_rows, by_position, is_text
from spms.readers.values import read_numbers, to_intensities


@dataclass(frozen=True)
class PeakList:
    peak: int  # the column of m/z values or of channel names
    area: int
    named: bool


def find_peak_list(roles: Roles) -> PeakList | None:
    """A wide table may have columns called mass and area too, but it has peak columns beside them."""
    has_axis = roles.find(("mz", "mq"))  # then columns such as O3 and NO2 are metadata
    n_peaks = sum(bool(parse_mz(name)) or (names.is_chemical(name) and not has_axis) for name in roles.names)
    if roles.options.peaks or n_peaks > 1:
        return None
    areas = roles.find(names.LIST_AREAS)
    for index in roles.find(names.LIST_CHANNELS):
        cells = roles.table.texts[index]
        if cells and all(map(names.is_chemical, cells)) and (values := areas or roles.find(("mass",))):
            return PeakList(index, values[0], named=True)
    masses = roles.find((*names.LIST_MASSES, "peak"))
    return PeakList(masses[0], areas[0], named=False) if masses and areas else None


def read_peak_list(roles: Roles, layout: PeakList) -> Iterator[Spectra]:
    table = roles.table
    roles.claim([layout.peak], "peak", "names each peak of a peak list")
    roles.claim([layout.area], "peak", "the signal of each peak of a peak list")
    roles.claim(roles.find((*names.LIST_AREAS, *names.LIST_MASSES)), "peak", "another measure of a peak; unused")
    polarity = roles.claim(roles.find(("polarity", "ionmode", "sign"))[:1], "peak", "the polarity of each peak")
    numbers = [layout.area] if layout.named else [layout.area, layout.peak]
    describer = Describer(roles, numbers)

    parts, values = [], []
    for batch in table.batches(dict.fromkeys(numbers, pa.float64()), describer.decimal):
        batch = batch.where(~summaries(table, batch, roles.label[0] if roles.label else None))
        batch = batch.where(~undescribed(batch, [*describer.carried, layout.area, layout.peak]))
        values.append(read_numbers(table, batch, numbers, describer.decimal))
        # The numbers' type may differ from batch to batch, so they are kept apart.
        columns = [pa.nulls(len(batch.rows)) if i in numbers else cells for i, cells in enumerate(batch.cells.columns)]
        parts.append(RowBatch(by_position(columns), batch.rows))
    if not sum(map(len, values)):
        raise UserError(f"{table.file} has a header but no particles.")
    rows = RowBatch(pa.concat_tables(part.cells for part in parts), np.concatenate([part.rows for part in parts]))
    area, *mz = np.concatenate(values).T.copy()
    to_intensities(table, area)

    named = rows.text(layout.peak).to_pandas() if layout.named else _unit_masses(mz[0], rows, polarity, roles)
    if (lost := (named == "").to_numpy() & (area > 0)).any():
        raise UserError(
            f"{table.file}, row {rows.rows[lost.argmax()]}, column {roles.names[layout.peak]!r} is blank, "
            "but the row has a signal."
        )
    peaks = PeakAxis(name for name in named.unique() if name).in_order()
    if not peaks:
        raise UserError(f"{table.file} lists no peak.")
    check_width(table.file, len(peaks))
    column = pd.Index(peaks).get_indexer(named)
    particle = _particle_numbers(rows, named, roles)
    about = _first_cells(rows, particle, describer.carried)

    order = np.flatnonzero(column >= 0)
    order = order[np.argsort(particle[order], kind="stable")]
    particle, column, area = particle[order], column[order], area[order]
    for start in range(0, len(about.rows), step := batch_rows(len(peaks))):
        chunk = RowBatch(about.cells.slice(start, step), about.rows[start : start + step])
        own = slice(*np.searchsorted(particle, [start, start + step]))
        x = np.zeros((len(chunk.rows), len(peaks)))
        np.add.at(x, (particle[own] - start, column[own]), area[own])
        particles, metadata = describer.describe(chunk)
        notes = table.notes.sentences() if start + step >= len(about.rows) else ()
        yield Spectra(x, peaks, particles, metadata, roles.columns(), notes, sparse=True)


def _unit_masses(mz: NDArray[np.float64], rows: RowBatch, polarity: list[int], roles: Roles) -> pd.Series:
    """The canonical name of each row's peak; "" where it has none."""
    table, scale = roles.table, roles.options.mass_scale
    if not 0 < scale < np.inf:
        raise UserError(f"{table.file}: the factor for the masses must be above zero, not {scale}.")
    if scale != 1:
        table.notes.say(f"multiplied the masses by {scale:g} before binning")
    if (huge := np.abs(mz) > 1e6 / scale).any():
        raise UserError(f"{table.file}, row {rows.rows[huge.argmax()]}: {mz[huge.argmax()]:g} is not an m/z.")
    signs = pd.Series(np.where(mz < 0, "-", ""))
    for index in polarity:
        cells = rows.text(index).to_pandas()
        meaning = {cell: _sign(cell) for cell in cells.unique()}
        if unknown := [cell for cell, sign in meaning.items() if sign is None]:
            raise UserError(
                f"{table.file}, row {rows.rows[(cells == unknown[0]).argmax()]}, column {roles.names[index]!r}: "
                f"{unknown[0]!r} is not a polarity. Write + or -, or name the column with --ignore."
            )
        signs = signs.where(signs == "-", cells.map(meaning))
    known = ~np.isnan(mz)
    signs = signs.where(signs != "", polarity_of_unsigned(signs[known].unique(), roles))
    masses = np.abs(np.nan_to_num(mz)) * scale
    if (masses % 1).any():
        table.notes.say("binned fractional masses to unit mass and summed them")
    return (signs + pd.Series(np.floor(masses + 0.5).astype(np.int64)).astype("str")).where(known, "")


def _sign(cell: str) -> str | None:
    if re.fullmatch(r"(?i)[-−]1?|n|neg(ative)?", cell):
        return "-"
    return "+" if re.fullmatch(r"(?i)\+|\+?1|p|pos(itive)?", cell) else None if cell else ""


def _particle_numbers(rows: RowBatch, named: pd.Series, roles: Roles) -> NDArray[np.int64]:
    """0, 1, ... for each row, by a particle's first appearance."""
    file = roles.table.file
    identity = roles.id or roles.find(("scan", "scanid", "scannumber", "shot", "event", "index")) or roles.time
    if not identity:
        if named.duplicated().mean() > 0.2:
            raise UserError(f"{file} is a peak list, but no column tells its particles apart. Name one 'particle'.")
        roles.table.notes.say("has no particle column, so was read as one spectrum")
        return np.zeros(len(rows.rows), np.int64)
    # Ids often start again in each run, and may be written on a particle's first row only.
    groups = [*roles.find(names.GROUPS), *(index for name in roles.options.keep for index in roles.called(name))]
    keys = pd.DataFrame({index: rows.text(index).to_pandas() for index in (*identity, *groups)})
    ids = keys[identity[0]]
    opening = (ids != "") & (ids != ids.shift())
    keys = keys.where((keys != "") | opening.to_numpy()[:, None]).ffill().fillna("")
    particle = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy(np.int64)
    for index in (*roles.label, *roles.time):
        cells = rows.text(index).to_pandas()
        cells = cells.map({cell: class_key(cell) or None for cell in cells.unique()})
        if (clash := cells.notna() & (cells != cells.groupby(particle).transform("first"))).any():
            row = int(clash.argmax())
            raise UserError(
                f"{file}, row {rows.rows[row]}, column {roles.names[index]!r} differs from the earlier rows of "
                f"particle {keys.iloc[row, 0]!r}. Give each particle its own id, or add a column 'run'."
            )
    return particle


def _first_cells(rows: RowBatch, particle: NDArray[np.int64], carried: list[int]) -> RowBatch:
    """One row a particle, with its first filled cell in each column."""
    first = np.unique(particle, return_index=True)[1]
    columns = []
    for index, cells in enumerate(rows.cells.columns):
        chosen = first.copy()
        if index in carried:
            filled = np.flatnonzero(pc.not_equal(rows.text(index), "") if is_text(cells) else cells.is_valid())
            owners, at = np.unique(particle[filled], return_index=True)
            chosen[owners] = filled[at]
        columns.append(cells.take(chosen))
    return RowBatch(by_position(columns), rows.rows[first])
