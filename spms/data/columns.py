"""What the name and the values of a column say about groups."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.blocks import tell_classes
from spms.data.names import IDS, TIMES, bare_key, is_metadata, words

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
_NUMBERING = r"(?: ?(?:id|idx|index|n[or]|num|number|name|code|key|label|tag|path))*"
# run_id and day_of_year name groups; run_time and sample_temperature name measurements.
_GROUP_NAME = re.compile(rf"\b({'|'.join(_KINDS)})s?{_NUMBERING}(?: of .*)?$")
_PARTICLE_NAME = r"\b(id|idx|index|row|unnamed|shot|scan|event|hit|path|filepath)\b"
_UNIT = r"[(\[].+[)\]]|[ _](?i:[nuµμmck]?[mgsvjlw]|pp[mbt]v?|hpa|mbar|k?hz|lpm|deg|pct|[ck])$"
_CLOCK = r".*\d:\d\d.*"
_NUMBER = r"[-+]?[\d.,]+(?:e[-+]?\d+)?"
_RISING = 0.75  # of the steps of a counter or a clock; half of a measured quantity's go up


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


def column_groups(column: pd.Series, particles: pd.DataFrame) -> pd.Series:
    """`group_values`, filled down in each file where only a group's first row has one, as in merged cells."""
    values, file = group_values(column), particles.get("file", pd.Series(1, particles.index))
    written = values.notna()
    if written.sum() < 2 or (written & written.shift(fill_value=False)).sum() > written.sum() / 4:
        return values
    return values.groupby(file).ffill().where(written.groupby(file).transform("first"), values)


def group_like(particles: pd.DataFrame, metadata: pd.DataFrame, labeled: NDArray[np.bool_]) -> dict[str, pd.Series]:
    """The columns in which most labeled rows have a value that repeats: first those under a group's name, finest first.

    Under another name, numbers count only if they are whole and each has a stretch of its own.
    """
    found = {}
    for name, column in metadata.rename(columns=str).items():
        kind, first = kind_of(name), _first_cells(column)
        if kind is None and is_metadata(re.sub(rf"(?<=\w)(?= ){_NUMBERING}$", "", words(name).strip())):
            continue
        numbered = kind is None and _mostly(first, _NUMBER)
        if kind in (None, "days") and _mostly(first, _CLOCK):
            continue
        if numbered and (re.search(_UNIT, name) or not first.str.fullmatch(r"\d+(?:[.,]0+)?").all()):
            continue
        values = column_groups(column, particles)
        if repeats(values[labeled]) and (not numbered or _numbers_runs(values[labeled], particles[labeled])):
            found[name] = values
    return dict(sorted(found.items(), key=lambda item: (kind_of(item[0]) is None, -item[1][labeled].nunique())))


def repeats(values: pd.Series) -> bool:
    return bool(0 < 2 * values.nunique() <= values.count() >= len(values) / 2)


def in_stretches(values: pd.Series, time: pd.Series) -> bool:
    """Whether most rows have the value of the row before, in the order of the rows or of time, and not by chance."""
    chance = (values.value_counts(normalize=True) ** 2).sum()
    return any(len(heads) - 1 <= (1 - chance) * values.count() / 2 for heads in _heads(values, time))


def stems(column: pd.Series) -> pd.Series | None:
    """What is left of names such as run03_0017 or run03/p17.amz without the particle's own part."""
    own = r"[/\\][^/\\]*$|\d+\D*$"
    first = _first_cells(column)
    if _mostly(first, f"{_NUMBER}|{_CLOCK}") or not _mostly(first, r".*\d.*"):
        return None
    return group_values(column.astype(str).str.replace(own, "", regex=True))


def restarts(column: pd.Series) -> pd.Series | None:
    """If the column counts up and starts again, the number of each row's turn."""
    if not _mostly(_first_cells(column), r"\D*\d+(?:\.0+)?\D*"):
        return None
    count = pd.to_numeric(column.astype(str).str.replace(r"^\D+|\D+$", "", regex=True), errors="coerce")
    turns = _turns(count)
    if turns is None or not repeats(count.dropna()) or (count.diff() == 0).mean() > 0.5:
        return None
    return "turn " + turns.astype(str).reindex(column.index)


def names_particles(name: str) -> bool:
    return bare_key(name) in IDS or kind_of(name) is not None or bool(re.search(_PARTICLE_NAME, words(name)))


def with_clock(particles: pd.DataFrame, metadata: pd.DataFrame) -> pd.DataFrame:
    """Where no row has a date, times made up from elapsed seconds or the time of day, for their order and pauses."""
    clocks = [name for name in metadata if bare_key(str(name)) in TIMES or "elapsed" in words(str(name))]
    if particles["time"].notna().any() or not clocks:
        return particles
    cells = metadata[clocks[0]].astype(str).str.strip().str.replace(",", ".")
    if _mostly(_first_cells(cells), _CLOCK):
        clock = cells.str.extract(r"(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?").astype(float)
        seconds = 3600 * clock[0] + 60 * clock[1] + clock[2].fillna(0)
    else:
        seconds = pd.to_numeric(cells, errors="coerce").replace([np.inf, -np.inf], np.nan)
    share = (seconds - seconds.min()) / (seconds.max() - seconds.min())
    if (turns := _turns(seconds)) is not None:  # a clock that starts again begins a new run, after a long pause
        share = (share / 100 + turns) / (turns.max() + 1)
    return particles.assign(time=pd.to_datetime((share * 1e15).round(), unit="us"))


def _turns(count: pd.Series) -> pd.Series | None:
    """How often a rising count has fallen most of the way back; None if it does not rise."""
    count = count.dropna()
    steps = count.diff()
    if (steps > 0).sum() <= _RISING * (steps.abs() > 0).sum():
        return None
    return (-steps > (count.shift() - count.min()) / 2).cumsum()


def _numbers_runs(values: pd.Series, particles: pd.DataFrame) -> bool:
    """A slow measurement also stays level for a while, but it wanders, and has nothing to do with the class."""
    for heads in _heads(values, particles["time"]):
        numbers = pd.to_numeric(heads, errors="coerce")
        rising, dense = numbers.is_monotonic_increasing, numbers.max() - numbers.min() < 1.25 * len(numbers)
        if heads.is_unique and len(heads) > 1 and (rising or dense):
            return True
    return in_stretches(values, particles["time"]) and tell_classes(values, particles["label"])


def _heads(values: pd.Series, time: pd.Series) -> list[pd.Series]:
    """The value of each stretch, in the order of the rows and, if there are times, in theirs."""
    orders = [values, *([values.iloc[np.argsort(time.to_numpy(), kind="stable")]] if time.notna().any() else [])]
    return [each[each != each.shift()] for each in map(pd.Series.dropna, orders)]


def _first_cells(column: pd.Series) -> pd.Series:
    cells = column.dropna().astype(str) if column.dtype.kind in "OU" else column.dropna().head(1000).astype(str)
    return cells[cells != ""].head(1000).str.strip()


def _mostly(cells: pd.Series, pattern: str) -> bool:
    return len(cells) > 0 and bool(cells.str.fullmatch(pattern).mean() > 0.5)
