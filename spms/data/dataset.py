"""A dataset: spectra after the filter, with their fingerprints, groups and classes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.filter import Filter, alerts, drop_counts
from spms.data.fingerprint import digest, fingerprints
from spms.data.spectra import Spectra
from spms.data.split import link, time_blocks
from spms.errors import UserError

AUTOMATIC, NO_GROUP, BLOCKS = "auto", "none", "time-blocks"  # what `group` may be besides a column
GROUP_COLUMNS = ("run", "group")
MIN_SPECTRA, MIN_UNITS = 7, 3  # one unit to test on, one to validate on and one to train on
FINGERPRINTS = ["fingerprint_0", "fingerprint_1", "fingerprint_2"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows that the filter dropped are held too, so that a looser filter can make a new dataset of them."""

    x: csr_array  # (n_rows, n_peaks), float64, in the file's unit
    # A row for each row of x: particle_id, label ("" for the pool), time, size, group, n_peaks, signal,
    # FINGERPRINTS (the ledger's), identity (a fingerprint with the peaks' names), dropped_by ("" where kept),
    # duplicate (identical spectra share a number) and unit
    # (rows that no split may part share a number; -1 where dropped).
    particles: pd.DataFrame
    metadata: pd.DataFrame  # the input's non-peak columns
    peaks: tuple[str, ...]
    filter: Filter
    grouped_by: str | None
    simulated: bool
    reading_notes: tuple[str, ...]

    @cached_property
    def kept(self) -> NDArray[np.bool_]:
        return (self.particles["dropped_by"] == "").to_numpy()

    @cached_property
    def pool(self) -> NDArray[np.bool_]:
        return self.kept & (self.particles["label"] == "").to_numpy()

    @cached_property
    def class_sizes(self) -> pd.DataFrame:
        """For each label that the filter kept: spectra, units, and whether it is large enough to split."""
        labeled = self.particles[self.kept & ~self.pool]
        sizes = labeled.groupby("label")["unit"].agg(spectra="size", units="nunique")
        return sizes.assign(usable=(sizes["spectra"] >= MIN_SPECTRA) & (sizes["units"] >= MIN_UNITS))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.class_sizes.index[self.class_sizes["usable"]])

    @cached_property
    def y(self) -> NDArray[np.int64]:
        """Each row's class number; -1 for the pool, dropped rows and classes set aside."""
        return np.where(self.kept, pd.Index(self.classes).get_indexer(self.particles["label"]), -1)

    @cached_property
    def filter_counts(self) -> pd.DataFrame:
        return drop_counts(self.particles["label"], self.particles["dropped_by"].array)

    @cached_property
    def fingerprint(self) -> str:
        """Names the kept spectra and their labels, in any order of rows or columns and any unit."""
        kept = self.particles.loc[self.kept, ["identity", "label"]]
        kept = kept.sort_values(list(kept.columns))
        return digest(kept["identity"].to_numpy(), "\n".join(kept["label"]))

    @property
    def scored_on(self) -> str:
        """What a test fold holds that training does not, to follow "a score on"."""
        return f"new values of {self.grouped_by}" if self.grouped_by else "new particles from familiar runs"

    def dense(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        return self.x[rows].toarray()

    def conflicts(self) -> pd.DataFrame:
        """The labeled particles whose spectrum also occurs under another label."""
        labeled = self.particles[self.kept & ~self.pool]
        return labeled[labeled.groupby("duplicate")["label"].transform("nunique") > 1]

    def warnings(self) -> list[str]:
        """What a user must know before trusting a score on this dataset."""
        found = alerts(self.filter_counts)
        if small := self.class_sizes[~self.class_sizes["usable"]].to_dict("index"):
            names = ", ".join(f"{name} ({n['spectra']} in {n['units']})" for name, n in small.items())
            found.append(
                f"Set aside as too small to split, since a class needs {MIN_SPECTRA} spectra in "
                f"{MIN_UNITS} separate groups: {names}."
            )
        if len(conflicts := self.conflicts()):
            first = conflicts[conflicts["duplicate"] == conflicts["duplicate"].iloc[0]].drop_duplicates("label")
            example = " and ".join(f"{p.particle_id} ({p.label})" for p in first.head(2).itertuples())
            found.append(
                f"{len(conflicts):,} particles have identical spectra but different labels, such as {example}. "
                "Spectra that differ only in scale count as identical."
            )
        return found


def build(spectra: Spectra, rules: Filter, group: str = AUTOMATIC) -> Dataset:
    """Fingerprint, group and filter what a reader returned."""
    x = csr_array(spectra.x)
    particles = spectra.particles.reset_index(drop=True).assign(n_peaks=np.diff(x.indptr), signal=x.sum(axis=1))
    # The ledger errs toward calling two spectra the same, so that renaming peaks gives no second read.
    particles[FINGERPRINTS] = fingerprints(x, spectra.peaks, anonymous=True)
    named = fingerprints(x, spectra.peaks)
    particles["identity"], particles["duplicate"] = named[:, 0], link(*named.T)
    metadata = spectra.metadata.reset_index(drop=True)
    grouped_by, particles["group"] = _groups(particles, metadata, group)
    marks = metadata.get("simulated", pd.Series(dtype=str)).astype(str).str.casefold()
    simulated = bool(marks.isin(["yes", "true", "1"]).any())
    unfiltered = Dataset(x, particles, metadata, spectra.peaks, rules, grouped_by, simulated, spectra.notes)
    return refilter(unfiltered, rules)


def refilter(source: Dataset, rules: Filter) -> Dataset:
    """The same imported rows under another filter."""
    particles = source.particles.assign(dropped_by=rules.dropped_by(source.particles), unit=-1)
    kept = particles["dropped_by"] == ""
    if not kept.any():
        raise UserError(f"The filter leaves no particle: all have {' or '.join(rules.failures(particles))}.")
    particles.loc[kept, "unit"] = link(*(particles.loc[kept, key].to_numpy() for key in ("duplicate", "group")))
    dataset = Dataset(
        source.x, particles, source.metadata, source.peaks, rules, source.grouped_by, source.simulated,
        source.reading_notes,
    )  # fmt: skip
    _check_groups(dataset)
    return dataset


def regroup(source: Dataset, group: str) -> Dataset:
    """The same rows under another grouping."""
    grouped_by, groups = _groups(source.particles, source.metadata, group)
    return refilter(
        replace(source, particles=source.particles.assign(group=groups), grouped_by=grouped_by), source.filter
    )


def group_values(column: pd.Series) -> pd.Series:
    """The values as text, missing where blank. Those that differ in case, or as 4, 04 and 4.0 do, get one spelling."""
    values = column.astype(str).str.strip().str.replace(r"^0*(\d+)(?:[.,]0+)?$", r"\1", regex=True)
    values = values.where(values != "")
    return values.groupby(values.str.casefold()).transform("first").reindex(values.index)


def _groups(particles: pd.DataFrame, metadata: pd.DataFrame, group: str) -> tuple[str | None, pd.Series]:
    if group == BLOCKS:
        return "time blocks", time_blocks(particles)
    columns = {str(name).strip().casefold(): name for name in metadata.columns}
    if group == AUTOMATIC:
        group = next((name for name in GROUP_COLUMNS if name in columns), NO_GROUP)
    if group == NO_GROUP:
        return None, pd.Series(None, index=particles.index, dtype=str)
    if (column := columns.get(group.strip().casefold())) is None:
        others = ", ".join(map(str, metadata.columns)) or "none"
        raise UserError(f"There is no column {group!r} to group by. The columns besides peaks are: {others}.")
    return str(column), group_values(metadata[column])


def _check_groups(dataset: Dataset) -> None:
    """Refuse a grouping that would set most classes aside, as one run for each class does."""
    large = dataset.class_sizes[dataset.class_sizes["spectra"] >= MIN_SPECTRA]
    lumped = large[large["units"] < MIN_UNITS]
    if dataset.grouped_by and len(lumped) and 2 * len(lumped) >= len(large):
        raise UserError(
            f"Values of {dataset.grouped_by!r} cannot be held out: {len(lumped)} of {len(large)} classes, such "
            f"as {lumped.index[0]}, have fewer than {MIN_UNITS} separate ones. Hold out contiguous time blocks "
            f"within each class (--group {BLOCKS}), or single particles (--group {NO_GROUP})."
        )
