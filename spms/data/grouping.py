"""The groupings that imported rows offer, and which of them are runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.blocks import tell_classes, time_groupings, time_runs
from spms.data.columns import (
    column_groups,
    group_like,
    in_stretches,
    kind_of,
    names_particles,
    repeats,
    restarts,
    stems,
    with_clock,
)

BY_FILE, BY_TIME = "source files", "time blocks"  # what `grouped_by` may be besides a column
_STEMS, _TURNS = "runs named within the column ", "runs between restarts of the column "  # or these, with a column

_OBJECTS = ("compounds", "molecules", "subjects")  # what was measured, maybe in many runs
_LIKE_RUNS = (None, "days", "samples", "specimens", "batches", "flights", "injections")


class Rank(IntEnum):
    """How much it matters that a split keeps a grouping whole, the most first."""

    NAMED_RUNS = 0
    OBJECTS = 1
    FILES = 2
    OTHER_RUNS = 3  # known by their structure, or days, sites and the like that give away the class
    OPTIONAL = 4


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    groups: pd.Series  # each row's; missing where it has none
    rank: Rank = Rank.OPTIONAL
    is_runs: bool = False  # then a split that parts it is one of familiar runs


def shown(particles: pd.DataFrame, metadata: pd.DataFrame, labeled: NDArray[np.bool_]) -> list[Grouping]:
    """Every division of the rows that the data shows, in order of preference. The last may be the runs in time."""
    particles = with_clock(particles, metadata)
    originals = labeled & ~particles["duplicate"].where(labeled).duplicated().to_numpy()
    labels, time = particles["label"][originals], particles["time"][originals]
    columns = _without_counters(group_like(particles, metadata, originals), metadata, labels)
    # A column of runs is trusted over the clock. One of file names is not, since a run may be saved in parts.
    has_run_column = any(
        kind_of(name) == "runs" and "file" not in name.casefold() and values.nunique() > 1
        for name, values in columns.items()
    )
    has_files = "file" in particles and particles["file"][labeled].nunique() > 1

    def judged(name: str, groups: pd.Series, kind: str | None) -> Grouping:
        values = groups[originals]
        if kind == "runs":
            return Grouping(name, groups, Rank.NAMED_RUNS, is_runs=True)
        if kind in _OBJECTS and _nested(values, labels):
            return Grouping(name, groups, Rank.OBJECTS)
        # A second name for the class, such as a material, lies in stretches too.
        describes_class = kind is None and _nested(labels, values) and not values.str.contains(r"\d").any()
        if values.nunique() < 2 or describes_class or not in_stretches(values, time):
            return Grouping(name, groups)
        is_runs = kind is None or (kind in _LIKE_RUNS and not has_run_column)
        binds = kind is None or tell_classes(values, labels)
        return Grouping(name, groups, Rank.OTHER_RUNS if binds else Rank.OPTIONAL, is_runs)

    found = [judged(name, values, kind_of(name)) for name, values in columns.items()]
    if has_files:
        found.append(Grouping(BY_FILE, _home_files(particles, labeled), Rank.FILES, is_runs=True))
    found += [judged(name, groups, None) for name, groups in _hidden(metadata, columns, originals)]
    if time.nunique() > len(time) / 2 > 1 and not has_run_column:
        runs = time_runs(particles, labeled)
        rank = Rank.OTHER_RUNS if tell_classes(runs[originals], labels) else Rank.OPTIONAL
        found.append(Grouping(BY_TIME, runs, rank, is_runs=True))

    def is_annotation(grouping: Grouping) -> bool:
        """Such as a size bin: it changes from particle to particle, and each value turns up in many runs."""
        values, kind = grouping.groups[originals], kind_of(grouping.name)
        vouched_for = kind is not None and (kind != "groups" or _nested(values, labels) or _nested(labels, values))
        if grouping.is_runs or vouched_for or in_stretches(values, time):
            return False
        return any(
            runs.is_runs and (runs.name == BY_TIME or not _nested(values, runs.groups[originals])) for runs in found
        )

    return [grouping for grouping in found if not is_annotation(grouping)]


def offered(
    found: list[Grouping], particles: pd.DataFrame, metadata: pd.DataFrame, labeled: NDArray[np.bool_]
) -> Iterator[tuple[str, pd.Series]]:
    """Each grouping's name and each row's group, in order of preference. A name may come in several variants."""
    for grouping in found:
        if grouping.name == BY_FILE:
            yield BY_FILE, file_groups(particles)
        elif grouping.name == BY_TIME:
            continue
        elif (blank := grouping.groups.isna() & labeled).any():  # those of one file may well be one run
            yield grouping.name, grouping.groups.mask(blank, "blank in file " + particles["file"].astype(str))
        yield grouping.name, grouping.groups
    timed = with_clock(particles, metadata)
    if timed["time"][labeled].count() > labeled.sum() / 2 and timed["time"][labeled].nunique() > 1:
        yield from ((BY_TIME, blocks) for blocks in time_groupings(timed, labeled))
    originals = labeled & ~particles["duplicate"].where(labeled).duplicated().to_numpy()
    for name in filter(kind_of, metadata):  # nearly a value for each particle holds out little, so it comes last
        values = column_groups(metadata[name], particles)
        if not repeats(values[originals]) and values[originals].dropna().duplicated().mean() > 0.1:
            yield name, values


def is_inferred(name: str) -> bool:
    """Whether a grouping is runs that were read from the ids or paths in a column."""
    return name.startswith((_STEMS, _TURNS))


def called(name: str) -> str:
    return name if name in (BY_FILE, BY_TIME) or is_inferred(name) else f"groups of the column {name!r}"


def held_out(name: str, *, familiar: bool) -> str:
    """What a test fold of whole groups holds, to follow "a score on"."""
    if name == BY_TIME or (name == BY_FILE and familiar):
        return f"new {name} from familiar runs"
    if name == BY_FILE:
        return "new runs (whole source files)"
    kind = "runs" if is_inferred(name) else kind_of(name) or "groups"
    by = f"(by the column {name.removeprefix(_STEMS).removeprefix(_TURNS)})"
    return f"new {'groups' if kind == 'runs' else kind} {by} from familiar runs" if familiar else f"new {kind} {by}"


def file_groups(particles: pd.DataFrame) -> pd.Series:
    """By position and not by name, which files in different folders may share.

    A file without labels is no group, since copies in it would join the files that they came from.
    """
    has_labels = (particles["label"] != "").groupby(particles["file"]).transform("any")
    return ("file " + particles["file"].astype(str)).where(has_labels)


def _home_files(particles: pd.DataFrame, labeled: NDArray[np.bool_]) -> pd.Series:
    """A file that repeats particles of all the others would join them. Each belongs to the smallest that has it."""
    files = particles["file"][labeled]
    ranked = files.iloc[np.argsort(np.bincount(files)[files], kind="stable")]
    home = ranked.groupby(particles["copy"]).transform("first")
    return file_groups(particles).mask(labeled, "file " + home.astype(str))


def _without_counters(columns: dict[str, pd.Series], metadata: pd.DataFrame, labels: pd.Series) -> dict[str, pd.Series]:
    """A count of the particles in each run is no group. Runs or samples whose rows are listed in turn look like one."""

    def counts(name: str) -> bool:
        turns = restarts(metadata[name])
        if turns is None or tell_classes(columns[name][labels.index], labels):
            return False
        return kind_of(name) != "runs" or tell_classes(turns[labels.index], labels)

    return {name: values for name, values in columns.items() if not counts(name)}


def _hidden(
    metadata: pd.DataFrame, columns: dict[str, pd.Series], labeled: NDArray[np.bool_]
) -> Iterator[tuple[str, pd.Series]]:
    """Runs that show only in the particles' ids or paths."""
    for name, column in metadata.rename(columns=str).items():
        if name not in columns and names_particles(name):
            for prefix, groups in ((_STEMS, stems(column)), (_TURNS, restarts(column))):
                if groups is not None and groups[labeled].nunique() > 1 and repeats(groups[labeled]):
                    yield prefix + name, groups


def _nested(inner: pd.Series, outer: pd.Series) -> bool:
    """Whether nine in ten rows have an inner value that occurs with only one outer value."""
    return bool((outer.groupby(inner).transform("nunique").dropna() <= 1).mean() >= 0.9)
