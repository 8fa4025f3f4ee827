"""The columns that describe particles: id, label, time, size and the rest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spms.data.names import key
from spms.readers.labels import label_of_file, read_labels
from spms.readers.roles import Roles
from spms.readers.table import RowBatch, as_text, is_text
from spms.readers.times import Clock
from spms.readers.values import decimal_mark, lenient_numbers


class Describer:
    """Turns a file's consecutive batches, one row a particle, into `Spectra.particles` and `.metadata`."""

    def __init__(self, roles: Roles, numbers: Sequence[int]) -> None:
        self._roles, self._table = roles, roles.table
        self.carried = roles.carried()
        self.decimal = roles.options.decimal or decimal_mark(self._table, numbers, roles.size)
        self._clock = Clock(self._table, roles.time, roles.options.date_order, self.decimal) if roles.time else None
        self.n_particles = 0

    def describe(self, batch: RowBatch) -> tuple[pd.DataFrame, pd.DataFrame]:
        roles, n = self._roles, len(batch.rows)
        if roles.label:
            labels = read_labels(batch.column(roles.label[0]), self._table.notes)
        else:
            labels = pa.repeat(label_of_file(self._table.file) if roles.options.label_from_filename else "", n)
        particles = pd.DataFrame(
            {
                "particle_id": self._ids(batch).to_pandas(),
                "label": labels.to_pandas(),
                "time": self._clock.read(batch) if self._clock else np.full(n, "NaT", "datetime64[us]"),
                "size": self._sizes(batch),
            }
        )
        self.n_particles += n
        return particles, self.metadata(batch)

    def metadata(self, batch: RowBatch) -> pd.DataFrame:
        columns = {self._roles.names[index]: _series(batch.column(index)) for index in self.carried}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(batch.rows)))

    def _ids(self, batch: RowBatch) -> pa.Array:
        rows = pa.array(self.n_particles + 1 + np.arange(len(batch.rows))).cast(pa.string())
        places = pc.binary_join_element_wise(self._table.file, rows, ":")
        if not self._roles.id:
            return places
        ids = batch.text(self._roles.id[0])
        return pc.if_else(pc.equal(ids, ""), places, ids)

    def _sizes(self, batch: RowBatch) -> np.ndarray:
        """In µm."""
        if not self._roles.size:
            return np.full(len(batch.rows), np.nan)
        (index,) = self._roles.size
        column = batch.column(index)
        if is_text(column):
            column = pc.replace_substring_regex(column, r"\s*[uµμ]m\s*$", "")
        sizes = lenient_numbers(column, self.decimal)
        unread = np.isnan(sizes) & np.asarray(pc.not_equal(pc.utf8_trim_whitespace(as_text(column)), ""))
        self._table.notes.count("found no number in {n} cell{s} of the size column", unread)
        return sizes / 1000 if key(self._roles.names[index]).endswith("nm") else sizes


def _series(column: pa.Array) -> pd.Series:
    # NumPy's integers and booleans have no blank, so the type would change from one batch to the next.
    nullable = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    if nullable and column.null_count:
        return column.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes()
    return column.to_pandas()
