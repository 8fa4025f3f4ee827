"""A dataset: spectra after the filter, with their fingerprints, groups and classes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.blocks import time_groupings
from spms.data.columns import column_groups, kind_of, with_clock
from spms.data.copies import copies_within
from spms.data.filter import Filter, alerts, drop_counts
from spms.data.fingerprint import digest, fingerprints
from spms.data.grouping import BY_FILE, BY_TIME, Grouping, Rank, called, file_groups, held_out, offered, shown
from spms.data.peaks import PeakAxis
from spms.data.sketch import sketch
from spms.data.spectra import Spectra
from spms.data.split import MIN_BUNDLES, MIN_SPECTRA, bundles, draw_test, link
from spms.errors import UserError, abridged
from spms.stats.design import MIN_GROUPS

AUTOMATIC, NO_GROUP, FILES, BLOCKS = "auto", "none", "source-files", "time-blocks"  # `group`, besides a column
FINGERPRINTS = ["fingerprint_0", "fingerprint_1", "fingerprint_2"]
_BUNDLE = "unit"  # the column's stored name


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows that the filter dropped are held too, so that a looser filter can make a new dataset of them."""

    x: csr_array  # (n_rows, n_peaks), float64, in the file's unit
    # A row for each row of x: particle_id, label ("" for the pool), time, size, file (its number), group, n_peaks,
    # signal, FINGERPRINTS (the ledger's), identity (a fingerprint with the peaks' names), dropped_by ("" where kept),
    # duplicate (likely copies of one particle share a number), copy (so do sure ones) and _BUNDLE (rows that no split
    # may part share a number; -1 where dropped). Format 1 stored neither file nor copy.
    particles: pd.DataFrame
    metadata: pd.DataFrame  # the input's non-peak columns
    peaks: PeakAxis
    filter: Filter
    grouped_by: str | None
    simulated: bool
    reading_notes: tuple[str, ...]
    grouping_note: str = ""  # why the default grouping fell as it did

    @cached_property
    def kept(self) -> NDArray[np.bool_]:
        return (self.particles["dropped_by"] == "").to_numpy()

    @cached_property
    def pool(self) -> NDArray[np.bool_]:
        return self.kept & (self.particles["label"] == "").to_numpy()

    @cached_property
    def labeled(self) -> NDArray[np.bool_]:
        return self.kept & ~self.pool

    @cached_property
    def class_sizes(self) -> pd.DataFrame:
        """For each label that the filter kept: spectra, bundles, and whether it is large enough to split."""
        labeled = self.particles[self.labeled]
        sizes = labeled.groupby("label")[_BUNDLE].agg(spectra="size", bundles="nunique")
        return sizes.assign(usable=(sizes["spectra"] >= MIN_SPECTRA) & (sizes["bundles"] >= MIN_BUNDLES))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.class_sizes.index[self.class_sizes["usable"]])

    @cached_property
    def y(self) -> NDArray[np.int64]:
        """Each row's class number; -1 for the pool, dropped rows and classes set aside."""
        return np.where(self.kept, pd.Index(self.classes).get_indexer(self.particles["label"]), -1)

    @cached_property
    def _copies(self) -> pd.DataFrame:
        """`copy`, `duplicate` and the bundle. Format 1 joined only identical spectra, so its copies are sought now."""
        if "copy" in self.particles:
            return self.particles
        found = with_groups(_with_copies(self), None, self.particles["group"]).particles
        return found.assign(**{_BUNDLE: link(self.particles[_BUNDLE].to_numpy(), found[_BUNDLE].to_numpy())})

    @property
    def sure_copies(self) -> NDArray[np.int64]:
        return self._copies["copy"].to_numpy()

    @property
    def likely_copies(self) -> pd.Series:
        return self._copies["duplicate"]

    @property
    def bundles(self) -> NDArray[np.int64]:
        """A number for each row, shared by those that no split may part."""
        return self._copies[_BUNDLE].to_numpy()

    def as_first_audited(self) -> Dataset:
        """With the stored bundles alone, on which the fits of the protocol's first revision rest."""
        return replace(self, particles=self.particles.assign(copy=self.particles["duplicate"]))

    @cached_property
    def filter_counts(self) -> pd.DataFrame:
        return drop_counts(self.particles["label"], self.particles["dropped_by"].array)

    @cached_property
    def fingerprint(self) -> str:
        """Names the kept spectra and their labels, in any order of rows or columns and any unit."""
        kept = self.particles.loc[self.kept, ["identity", "label"]]
        kept = kept.sort_values(list(kept.columns))
        return digest(kept["identity"].to_numpy(), "\n".join(kept["label"]))

    @cached_property
    def scored_on(self) -> str:
        """What a test fold holds that training does not, to follow "a score on"."""
        familiar = "new particles from familiar runs"
        if not self.grouped_by:
            return familiar
        new = held_out(self.grouped_by, familiar=self.grouped_by == BY_TIME or self._shares_runs())
        loose = self.particles["group"].isna()[self.y >= 0].groupby(self.particles["label"]).mean()
        names = abridged(loose.index[loose > 0.5].tolist(), 3)
        return f"{new}, but for {names} on {familiar}" if names else new

    def _shares_runs(self) -> bool:
        """Whether a run that the data shows can lie on both sides of a split, or nothing says what the groups are."""
        runs = [grouping for grouping in shown(self.particles, self.metadata, self.labeled) if grouping.is_runs]
        known = runs or self.grouped_by == BY_FILE or kind_of(str(self.grouped_by))
        return not known or any(self.parts(grouping) for grouping in runs)

    def parts(self, grouping: Grouping) -> bool:
        """Whether splits can put grouped rows of one of these other groups on either side."""
        rows = (self.y >= 0) & self.particles["group"].notna().to_numpy()
        return bool((pd.Series(self.bundles[rows]).groupby(grouping.groups[rows].array).nunique() > 1).any())

    def dense(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        return self.x[rows].toarray()

    @cached_property
    def conflicts(self) -> pd.DataFrame:
        """The labeled particles whose spectrum also occurs under another label."""
        labeled = self.particles[self.labeled]
        return labeled[labeled.groupby("duplicate")["label"].transform("nunique") > 1]

    def warnings(self) -> list[str]:
        """What a user must know before trusting a score on this dataset."""
        found = alerts(self.filter_counts)
        if small := self.class_sizes[~self.class_sizes["usable"]].to_dict("index"):
            names = ", ".join(f"{name} ({n['spectra']} in {n['bundles']})" for name, n in small.items())
            found.append(
                f"Set aside as too small to split, since a class needs {MIN_SPECTRA} spectra in "
                f"{MIN_BUNDLES} separate groups: {names}."
            )
        if len(conflicts := self.conflicts):
            first = conflicts[conflicts["duplicate"] == conflicts["duplicate"].iloc[0]].drop_duplicates("label")
            example = " and ".join(f"{p.particle_id} ({p.label})" for p in first.head(2).itertuples())
            found.append(
                f"{len(conflicts):,} particles have identical spectra but different labels, such as {example}. "
                "A spectrum that was rescaled, rounded or transformed counts as identical."
            )
        return found


def build(spectra: Spectra, rules: Filter, group: str = AUTOMATIC) -> Dataset:
    """Fingerprint, group and filter what a reader returned."""
    x = csr_array(spectra.x)
    particles = spectra.particles.reset_index(drop=True).assign(n_peaks=np.diff(x.indptr), signal=x.sum(axis=1))
    # The ledger errs toward calling two spectra the same, so that renaming peaks gives no second read.
    particles[FINGERPRINTS] = fingerprints(x, spectra.peaks, anonymous=True)
    particles["identity"] = fingerprints(x, spectra.peaks)[:, 0]
    metadata = spectra.metadata.reset_index(drop=True)
    sizes = [n_rows for _, n_rows in spectra.files] or [len(particles)]
    particles["file"] = np.repeat(np.arange(len(sizes)) + 1, sizes)
    particles["group"] = pd.Series(dtype=str)
    marks = metadata.get("simulated", pd.Series(dtype=str)).astype(str).str.casefold()
    simulated = bool(marks.isin(["yes", "true", "1"]).any())
    unfiltered = Dataset(x, particles, metadata, spectra.peaks, rules, None, simulated, spectra.notes)
    return regroup(refilter(unfiltered, rules), group)


def refilter(source: Dataset, rules: Filter) -> Dataset:
    """The same imported rows under another filter."""
    particles = source.particles.assign(dropped_by=rules.dropped_by(source.particles))
    if not (particles["dropped_by"] == "").any():
        raise UserError(f"The filter leaves no particle: all have {' or '.join(rules.failures(particles))}.")
    filtered = _with_copies(replace(source, particles=particles, filter=rules))
    return _checked(with_groups(filtered, source.grouped_by, particles["group"]))


def regroup(source: Dataset, group: str) -> Dataset:
    """The same rows under another grouping."""
    particles, source = source.particles, replace(source, grouping_note="")
    if group == AUTOMATIC:
        return _finest(source)
    if group == NO_GROUP:
        return _ungrouped(source)
    if group == FILES:
        return _checked(with_groups(source, BY_FILE, file_groups(particles)))
    if group == BLOCKS:
        timed = with_clock(particles, source.metadata)
        ways = [with_groups(source, BY_TIME, blocks) for blocks in time_groupings(timed, source.labeled)]
        return _checked(next((way for way in ways if way.classes == source.classes and _n_test_groups(way)), ways[-1]))
    columns = {str(name).strip().casefold(): name for name in source.metadata.columns}
    if (column := columns.get(group.strip().casefold())) is None:
        others = ", ".join(map(str, source.metadata.columns)) or "none"
        raise UserError(f"There is no column {group!r} to group by. The columns besides peaks are: {others}.")
    return _checked(with_groups(source, str(column), column_groups(source.metadata[column], particles)))


def with_groups(source: Dataset, grouped_by: str | None, groups: pd.Series) -> Dataset:
    """The same rows, each in the given group or, where that is missing, in none."""
    particles = source.particles.assign(group=groups, **{_BUNDLE: -1})
    kept = source.kept
    particles.loc[kept, _BUNDLE] = bundles(groups[kept], source.sure_copies[kept], particles["duplicate"][kept])
    return replace(source, particles=particles, grouped_by=grouped_by)


def _with_copies(source: Dataset) -> Dataset:
    if "copy" in source.particles:
        return source
    signed = fingerprints(source.x, PeakAxis(f"peak {peak}" for peak in source.peaks))  # channels keep their signs
    found = copies_within(sketch(source.x, source.peaks, source.particles), signed)
    return replace(source, particles=source.particles.assign(copy=found.sure, duplicate=found.likely))


def _ungrouped(source: Dataset) -> Dataset:
    return with_groups(source, None, pd.Series(index=source.particles.index, dtype=str))


def _finest(source: Dataset) -> Dataset:
    """The first grouping on offer that allows a round and parts no runs that could be held out, with a note on why."""
    single = _ungrouped(source)
    found = shown(source.particles, source.metadata, source.labeled)
    binding = sorted((each for each in found if each.rank < Rank.OPTIONAL), key=lambda each: each.rank)
    binding = [each for each in binding if isinstance(_tried(single, each.name, each.groups), Dataset)]
    passed: dict[str, str] = {}
    options: list[tuple[list[bool], Dataset]] = []
    for name, groups in offered(found, source.particles, source.metadata, source.labeled):
        if isinstance(grouped := _tried(single, name, groups), str):
            passed[name] = f"cannot be held out: {grouped}"
            continue
        options.append((parted := [grouped.parts(each) for each in binding], grouped))
        if not any(parted):
            break
        passed[name] = f"would part the {called(binding[parted.index(True)].name)}"
    if not options:
        why = _why(passed) or " No column, second labeled file or time in the data shows runs."
        return replace(single, grouping_note=f"Splits hold out single particles.{why}")
    best = min(options, key=lambda option: option[0])[1]
    passed.pop(str(best.grouped_by), None)
    return replace(best, grouping_note=_chosen(best) + _why(passed))


def _tried(single: Dataset, name: str, groups: pd.Series) -> Dataset | str:
    """The dataset so grouped, but for classes that have too few groups; or else why that allows no round."""
    grouped = with_groups(single, name, groups)
    lost = sorted(set(single.classes) - set(grouped.classes))
    if 2 * len(lost) >= len(single.classes) > 0:
        return f"{len(lost)} of {len(single.classes)} classes have fewer than {MIN_BUNDLES} separate ones"
    if lost:
        few = f" Too few of them hold {abridged(lost)}, whose particles are split one by one."
        grouped = with_groups(single, name, groups.mask(single.particles["label"].isin(lost)))
        grouped = replace(grouped, grouping_note=few)
    return grouped if _n_test_groups(grouped) else "they are too few or too uneven for a test fold and five inner folds"


def _chosen(dataset: Dataset) -> str:
    n_groups, n_tested = dataset.particles["group"][dataset.labeled].nunique(), _n_test_groups(dataset)
    note = f"Splits hold out whole {called(str(dataset.grouped_by))} ({n_groups:,}).{dataset.grouping_note}"
    if n_tested >= MIN_GROUPS:
        return note
    lacking = "no interval and no verdict" if n_tested == 1 else "wide intervals and no verdict"
    return f"{note} A test fold will hold only {n_tested} of them, which gives {lacking}: a verdict needs {MIN_GROUPS}."


def _why(passed: dict[str, str]) -> str:
    return "".join(f" Whole {called(name)} {why}." for name, why in passed.items())


def _n_test_groups(dataset: Dataset) -> int:
    """In the first round; 0 if that would be refused."""
    rows = dataset.y >= 0
    try:
        test = draw_test(dataset.y[rows], dataset.bundles[rows], rows[rows], dataset.classes, 1)
    except UserError:
        return 0
    return len(np.unique(dataset.bundles[rows][test]))


def _checked(dataset: Dataset) -> Dataset:
    """Refuse a grouping that would set most classes aside, as one run for each class does."""
    large = dataset.class_sizes[dataset.class_sizes["spectra"] >= MIN_SPECTRA]
    lumped = large[large["bundles"] < MIN_BUNDLES]
    if dataset.grouped_by and len(lumped) and 2 * len(lumped) >= len(large):
        raise UserError(
            f"Values of {dataset.grouped_by!r} cannot be held out: {len(lumped)} of {len(large)} classes, such "
            f"as {lumped.index[0]}, have fewer than {MIN_BUNDLES} separate ones. Hold out contiguous time blocks "
            f"within each class (--group {BLOCKS}), or single particles (--group {NO_GROUP})."
        )
    return dataset
