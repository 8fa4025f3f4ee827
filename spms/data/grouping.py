"""The groupings that imported rows offer: group-like columns, source files and time blocks."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.reading.names import is_metadata, words
from spms.data.split import ENOUGH_BLOCKS, TIME_BLOCKS, time_blocks

BY_FILE, BY_TIME = "source files", "time blocks"  # what `grouped_by` may be besides a column

# The words that name a group, with what a score is on once such groups are held out.
_KINDS = {
    **dict.fromkeys(("run", "file", "filename", "session", "experiment", "measurement", "acquisition"), "runs"),
    **dict.fromkeys(("day", "date"), "days"),
    **dict.fromkeys(("lab", "laboratory"), "labs"),
    "batch": "batches",
    **{
        word: f"{word}s"
        for word in (
            *("group", "sample", "specimen", "site", "station", "location", "flight", "campaign", "instrument"),
            *("operator", "replicate", "injection", "compound", "molecule", "subject"),
        )
    },
}
# run_id and day_of_year name groups; run_time and sample_temperature name measurements.
_GROUP_NAME = re.compile(
    rf"\b({'|'.join(_KINDS)})s?(?: ?(?:id|idx|index|n[or]|num|number|name|code|key|label|tag|path))*(?: of .*)?$"
)
_NUMBER_OR_CLOCK = r"[-+]?[\d.,]+(?:e[-+]?\d+)?|.*\d:\d\d.*"
_PAUSE = 25  # times the median wait for a particle; at a steady rate, one wait in 30 million is as long
_STRETCH = 10  # so many particles of one class in a row were measured together
_TELLING = 0.25  # of the way from guessing to a perfect score: runs that get so far by themselves stay whole


def group_values(column: pd.Series) -> pd.Series:
    """The values as text, missing where blank. Those that differ in case, or as 4, 04 and 4.0 do, get one spelling."""
    codes, distinct = pd.factorize(column.astype(str))
    values = pd.Series(distinct).str.strip().str.replace(r"^0*(\d+)(?:[.,]0+)?$", r"\1", regex=True)
    values = values.where(values != "")
    return values.groupby(values.str.casefold()).transform("first").reindex(codes).set_axis(column.index)


def kind_of(name: str) -> str | None:
    """What a column's name says that its groups are, in the plural."""
    found = _GROUP_NAME.search(words(name).strip())
    return _KINDS[found[1]] if found else None


def group_like(metadata: pd.DataFrame, labeled: NDArray[np.bool_]) -> dict[str, pd.Series]:
    """The columns in which most labeled rows have a value that repeats: first those under a group's name, finest first.

    Numbers count only under such a name.
    """
    found = {}
    for name, column in metadata.rename(columns=str).items():
        named = kind_of(name) is not None
        if not named and is_metadata(name):
            continue
        measured = _NUMBER_OR_CLOCK if not named else r".*\d:\d\d.*" if kind_of(name) == "days" else None
        first = column.dropna().head(1000).astype(str).str.strip()
        if measured and first[first != ""].str.fullmatch(measured).mean() > 0.5:
            continue
        values = group_values(column)
        if 0 < 2 * values[labeled].nunique() <= values[labeled].count() >= labeled.sum() / 2:
            found[name] = values
    return dict(sorted(found.items(), key=lambda item: (kind_of(item[0]) is None, -item[1][labeled].nunique())))


def offered(
    particles: pd.DataFrame, metadata: pd.DataFrame, labeled: NDArray[np.bool_]
) -> Iterator[tuple[str, pd.Series]]:
    """Each grouping's name and each row's group, in order of preference. A name may come in several variants."""
    originals = labeled & ~particles["duplicate"].where(labeled).duplicated().to_numpy()
    columns = group_like(metadata, originals)
    for name, values in columns.items():
        if (blank := values.isna() & labeled).any():  # those of one file may well be one run
            yield name, values.mask(blank, "blank in file " + particles["file"].astype(str))
        yield name, values
    if particles["file"][labeled].nunique() > 1:
        yield BY_FILE, file_groups(particles)
        # A file that repeats particles of all the others would join them. Each belongs to the smallest that has it.
        files = particles["file"][labeled]
        ranked = files.iloc[np.argsort(np.bincount(files)[files], kind="stable")]
        home = ranked.groupby(particles["copy"]).transform("first")
        yield BY_FILE, file_groups(particles).mask(labeled, "file " + home.astype(str))
    if particles["time"][labeled].count() > labeled.sum() / 2 and particles["time"][labeled].nunique() > 1:
        yield from ((BY_TIME, blocks) for blocks in time_groupings(particles, labeled))
    for name in metadata:  # nearly a value for each particle holds out little, so it comes last
        if kind_of(name) and name not in columns:
            values = group_values(metadata[name])
            if values[originals].dropna().duplicated().mean() > 0.1:
                yield name, values


def file_groups(particles: pd.DataFrame) -> pd.Series:
    """By position and not by name, which files in different folders may share.

    A file without labels is no group, since copies in it would join the files that they came from.
    """
    has_labels = (particles["label"] != "").groupby(particles["file"]).transform("any")
    return ("file " + particles["file"].astype(str)).where(has_labels)


def time_groupings(particles: pd.DataFrame, labeled: NDArray[np.bool_]) -> Iterator[pd.Series]:
    """Ways to cut the time axis, the best first. A block that ended within a run would leave its rest to train on."""
    timed = particles[labeled & particles["time"].notna()].sort_values("time", kind="stable")
    times = timed["time"].to_numpy()
    waits = np.diff(times) / np.timedelta64(1, "us")
    if waits.any():
        stretch = (timed["label"] != timed["label"].shift()).cumsum().to_numpy()
        steady = np.bincount(stretch)[stretch] >= _STRETCH
        changes = np.flatnonzero((np.diff(stretch) > 0) & steady[1:] & steady[:-1])
        pauses = np.flatnonzero(waits > _PAUSE * np.median(waits[waits > 0]))
        pauses = pauses[np.argsort(-waits[pauses], kind="stable")]
        interleaved = steady.mean() < 0.5 or stretch[-1] > TIME_BLOCKS * timed["label"].nunique()
        divisible = interleaved and not _tell_classes(timed["label"], np.union1d(changes, pauses) + 1)
        for n_pauses in (TIME_BLOCKS - 1, ENOUGH_BLOCKS - 1, len(pauses)):
            # Pauses of about one length are alike, so all of them are cut at or none.
            longest = pauses[waits[pauses] >= waits[pauses[:n_pauses]].min(initial=np.inf) / 4]
            starts = np.union1d(changes, longest) + 1
            if divisible:
                yield _blocks(particles["time"], times, _shortened(starts, len(times)))
            yield _blocks(particles["time"], times, starts)
        if interleaved:
            yield _blocks(particles["time"], times, _shortened(np.zeros(0, np.intp), len(times)))
    yield time_blocks(particles)


def _tell_classes(labels: pd.Series, starts: NDArray[np.intp]) -> bool:
    """Whether a model could score by knowing only in which of these runs a particle lies."""
    run = np.searchsorted(starts, np.arange(len(labels)), side="right")
    y, classes = pd.factorize(labels)
    counts = np.zeros((2, len(starts) + 1, len(classes)))  # learned from one half, and tried on the other
    np.add.at(counts, (np.random.default_rng(0).integers(2, size=len(y)), run, y), 1)
    taught, tried = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    recalls = np.take_along_axis(tried, taught.argmax(axis=1, keepdims=True), axis=1).sum()
    return bool(recalls - 1 > _TELLING * (len(classes) - 1))


def _shortened(starts: NDArray[np.intp], n_rows: int) -> NDArray[np.intp]:
    """The starts of these blocks, each cut into equal parts so that there are enough for a verdict."""
    first = np.r_[0, starts]
    sizes = np.diff(first, append=n_rows)
    n_parts = -(-sizes * ENOUGH_BLOCKS // n_rows)
    return np.concatenate([at + np.arange(n) * size // n for at, size, n in zip(first, sizes, n_parts, strict=True)])


def _blocks(time: pd.Series, labeled_times: NDArray[np.datetime64], starts: NDArray[np.intp]) -> pd.Series:
    """Blocks that begin at these of the sorted times. A pool row belongs to the block during which it was measured."""
    first = np.unique(labeled_times[np.r_[0, starts]])
    last = labeled_times[np.r_[np.searchsorted(labeled_times, first[1:]), len(labeled_times)] - 1]
    block = np.searchsorted(first, time.to_numpy(), side="right")
    within = (block > 0) & (time.to_numpy() <= last[block - 1])
    return ("block " + pd.Series(block, time.index).astype(str)).where(within)
