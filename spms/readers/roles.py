"""What each column is. A column is metadata unless there is a reason to take it for a peak."""

import fnmatch
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from spms.data import names
from spms.data.peaks import parse_mz
from spms.data.spectra import ColumnRole
from spms.errors import UserError, abridged
from spms.readers.options import ReadOptions
from spms.readers.table import RawTable
from spms.readers.values import is_number, lenient_numbers, mostly_numbers


class Roles:
    """The columns of one table, each claimed for at most one role; the first claim holds."""

    def __init__(self, table: RawTable, options: ReadOptions) -> None:
        self.table, self.options = table, options
        self.names = _distinct(name or f"column {index + 1}" for index, name in enumerate(table.names))
        self._claims: dict[int, tuple[str, str]] = {}
        self._bare = [names.bare_key(name) for name in self.names]
        self.label = self._claim_label()
        for name in options.ignore:
            self.claim(self.called(name), "ignored", "named by --ignore")
        self.id = self.claim(self.find(names.IDS)[:1], "id", "by its name")
        self.time = self.claim(self._time_columns(), "time", "by its name")
        sizes = [index for index in self.free() if names.is_size(self.names[index])]
        self.size = self.claim(sizes[:1], "size", "by its name")
        for name in options.keep:
            self.claim(self.called(name), "metadata", "asked for by name")

    def free(self) -> list[int]:
        return [index for index in range(len(self.names)) if index not in self._claims]

    def claim(self, columns: Iterable[int], role: str, reason: str) -> list[int]:
        claimed = [index for index in dict.fromkeys(columns) if index not in self._claims]
        self._claims |= dict.fromkeys(claimed, (role, reason))
        return claimed

    def called(self, name: str) -> list[int]:
        """The column of this name, or else those that differ from it in case and spacing."""
        if name.strip() in self.names:
            return [self.names.index(name.strip())]
        if mz := parse_mz(name):
            return [index for index, own in enumerate(self.names) if parse_mz(own) == mz]
        return [index for index, own in enumerate(self.names) if names.key(own) == names.key(name)]

    def find(self, keys: Sequence[str]) -> list[int]:
        """Unclaimed columns with one of these keys, in the keys' order."""
        return sorted((i for i in self.free() if self._bare[i] in keys), key=lambda i: keys.index(self._bare[i]))

    def is_numeric(self, index: int) -> bool:
        return mostly_numbers(self.table.texts[index])

    def columns(self) -> tuple[ColumnRole, ...]:
        def unclaimed(index: int) -> tuple[str, str]:
            if not self.table.names[index]:
                return ("metadata", "has no name") if self.table.texts[index] else ("ignored", "empty")
            return "metadata", "not named like the peaks" if self.is_numeric(index) else "holds text"

        return tuple(
            ColumnRole(self.table.file, name, *(self._claims.get(index) or unclaimed(index)))
            for index, name in enumerate(self.names)
        )

    def carried(self) -> list[int]:
        """The columns that go into the metadata: all but peaks and the void after a trailing separator."""
        return [
            index
            for index, name in enumerate(self.table.names)
            if self._claims.get(index, ("",))[0] != "peak" and (name or self.table.texts[index])
        ]

    def _claim_label(self) -> list[int]:
        options = self.options
        if options.label_from_filename:
            return []
        if options.label is None:
            spared = {index for name in options.ignore for index in self.called(name)}
            return self.claim([i for i in self.find(names.LABELS) if i not in spared][:1], "label", "by its name")
        if not (found := self.called(options.label)):
            raise UserError(
                f"{self.table.file} has no column {options.label!r} (--label). Its columns are {abridged(self.names)}."
            )
        return self.claim(found[:1], "label", "named by --label")

    def _time_columns(self) -> list[int]:
        """The time; or the date and the time of day."""
        times, dates = self.find(names.TIMES), self.find(("date",))
        if dates and times != dates and all(re.match(r"\d\d?:\d\d", cell) for cell in self.table.texts[times[0]][:1]):
            return [dates[0], times[0]]
        return times[:1]


def _distinct(columns: Iterable[str]) -> list[str]:
    seen: dict[str, None] = {}
    for name in columns:
        unique, copy = name, 1
        while unique in seen:
            copy += 1
            unique = f"{name} ({copy})"
        seen[unique] = None
    return list(seen)


def claim_peaks(roles: Roles) -> dict[int, str]:
    """The peak columns of a wide table, each with the name that says its m/z or channel."""
    table, options = roles.table, roles.options
    if not table.headed:
        return _by_position(roles, [index for index in roles.free() if not table.names[index]])
    written = {index: _tidy(table.names[index]) for index in roles.free() if table.names[index]}
    numbered = [index for index, name in written.items() if name.isdecimal()]
    if len(numbered) > 1 and [written[index] for index in numbered] == [str(n) for n in range(len(numbered))]:
        if options.first_mz is not None:
            return _by_position(roles, numbered)
        table.notes.say("read the column names 0, 1, 2 ... as m/z; if they are positions, pass --first-mz")
    if options.peaks is not None:
        found = roles.claim(_matching(options.peaks, written), "peak", "matches --peaks")
        if not found:
            raise UserError(
                f"{table.file}: no column matches --peaks {options.peaks!r}. It has {abridged(roles.names)}."
            )
        return {index: written[index] for index in found}

    expected = set(options.expect)
    found = roles.claim((i for i, name in written.items() if name in expected), "peak", "a peak of the model")
    masses = _mz_columns(written)
    if not masses and not found and (axis := roles.find(("mz", "mq"))):
        raise UserError(
            f"{table.file} has its m/z values down the column {roles.names[axis[0]]!r}. Transpose it to a row for "
            "each particle; or, if it is a peak list, name the column of signals 'area'."
        )
    channels, reason = _channels(roles, {i: name for i, name in written.items() if i not in masses})
    if masses and (len(masses) >= len(channels) or set(masses) & set(found)):
        found += roles.claim(masses, "peak", "named by its m/z")
    elif len(channels) > 1:
        found += roles.claim(channels, "peak", reason)
        written |= channels
    elif not found:
        if {"predicted", "confidence", "status"} <= set(roles.names):
            raise UserError(f"{table.file} holds the results of classify and no spectra. Give the original file.")
        found = roles.claim([*channels, *_other_numbers(roles, written)], "peak", "holds numbers; no known name")
        if len(found) > len(channels):
            table.notes.say(
                f"knows no peak by name, so took {abridged([written[index] for index in found])} for peaks; "
                "--peaks or --ignore changes that"
            )
    if not found:
        raise UserError(
            f"{table.file} has no peak columns among {abridged(roles.names)}. Name them by m/z (46, -46, mz46) or "
            "by element, or choose them with --peaks. A peak list needs the columns particle, m/z and area."
        )
    if doubtful := [roles.names[index] for index in _other_numbers(roles, written)]:
        table.notes.say(f"kept {abridged(doubtful)} as metadata, not as peaks; --peaks changes that")
    for index in roles.free():
        if min(found) < index < max(found) and not table.names[index] and table.texts[index]:
            table.notes.say(f"column {index + 1} lies among the peaks but has no name, so it is metadata")
    return {index: written[index] for index in sorted(found)}


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _matching(pattern: str, written: dict[int, str]) -> list[int]:
    """Wildcards, several if joined by commas; where they match nothing, a regular expression."""
    parts = [part.strip() for part in pattern.split(",")]
    found = [i for i, name in written.items() if any(fnmatch.fnmatchcase(name, part) for part in parts)]
    with suppress(re.error):  # then it was meant as wildcards, and the caller reports that nothing matched
        found = found or [i for i, name in written.items() if re.match(pattern, name)]
    return found


def _mz_columns(written: dict[int, str]) -> list[int]:
    masses = [index for index, name in written.items() if parse_mz(name)]
    # pandas calls a column without a name 0. It is a peak only as the start of an axis 0, 1, 2 ...
    found = [index for index in masses if written[index] != "0" or written.get(index + 1) in ("1", "-1")]
    # Beside 46 and 62, a column x1, m2 or area3 is something else.
    weak = {i for i in found if re.match(r"(?i)(x|m|mass|da|area|intensity|peak|ion)[\s_.]?[0-9]", written[i])}
    return found if 2 * len(weak) > len(found) else [index for index in found if index not in weak]


def _channels(roles: Roles, written: dict[int, str]) -> tuple[dict[int, str], str]:
    """The largest family of named channels, and what makes it one."""
    # A channel with text in it is still a channel, so that the text is reported. B or S may be anything.
    numeric = {
        index: name
        for index, name in written.items()
        if roles.is_numeric(index)
        or any(map(is_number, roles.table.texts[index]))
        or (len(name) > 1 and names.is_element(name))
    }
    chemical = {index: name for index, name in numeric.items() if names.is_chemical(name)}
    recased = {index: name.capitalize() for index, name in numeric.items() if names.is_element(name.capitalize())}
    if recased.keys() > chemical.keys() and all(numeric[i].isupper() or numeric[i].islower() for i in recased):
        chemical = recased  # a header in capitals or in lower case
    # X and Y side by side are a position, not yttrium.
    chemical = {i: name for i, name in chemical.items() if not (name == "Y" and written.get(i - 1) in ("X", "x"))}
    if 2 * len(lookalikes := {i for i, name in chemical.items() if names.is_lookalike(name)}) <= len(chemical):
        chemical = {index: name for index, name in chemical.items() if index not in lookalikes}
    series: dict[str, dict[int, str]] = defaultdict(dict)
    for index, name in numeric.items():
        if (found := re.fullmatch(r"(\D+)[0-9]+", name)) and not names.is_metadata(name):
            series[found[1].casefold()][index] = name
    if min(len(series["n"]), len(series["p"])) > 2:  # n46 and p46 are the two polarities of one spectrum
        series["n"] |= series.pop("p")
    longest = max(series.values(), key=len, default={})
    # Fe, Al and Ti are surely channels, however many sensors T1, T2 ... stand beside them.
    elements = [name for name in chemical.values() if len(name) > 1 and names.is_element(name)]
    if len(longest) > max(len(chemical), 2) and len(elements) < 3:
        return longest, "one of a numbered series"
    return chemical, "named by an element or ion"


def _other_numbers(roles: Roles, written: dict[int, str]) -> list[int]:
    return [
        index
        for index in roles.free()
        if index in written
        and not names.is_metadata(written[index])
        and any(map(is_number, roles.table.texts[index][:20]))
        and roles.is_numeric(index)
        and not _counts_rows(roles.table, index)
    ]


def _counts_rows(table: RawTable, index: int) -> bool:
    values = lenient_numbers(table.sample.column(index).combine_chunks(), ".")
    return len(values) >= 5 and bool((np.diff(values) == 1).all())


def _by_position(roles: Roles, columns: list[int]) -> dict[int, str]:
    table, first = roles.table, roles.options.first_mz
    columns = [index for index in columns if roles.is_numeric(index)]
    if not any(table.texts[index] for index in columns):
        raise UserError(f"{table.file} holds no rows of numbers. Spectra need a header and a row for each particle.")
    if first is None:
        raise UserError(
            f"{table.file} has no header that names its peaks. If the columns are consecutive m/z values, "
            "give the first with --first-mz (such as 1, or -1 for negative ions); otherwise add a header."
        )
    if not table.names[columns[0]] and _counts_rows(table, columns[0]):
        roles.claim([columns.pop(0)], "metadata", "counts the rows")
    filled = [index for index in columns if table.texts[index]]
    # A sheet's table may start in any column, and a text file's rows may end with a separator.
    start = 0 if table.separator or not filled else filled[0]
    columns = [i for i in columns if i >= start and (table.texts[i] or i < len(table.names) - 1)]
    if not columns:
        raise UserError(f"{table.file} has only a column that counts its rows, and no peaks.")
    if gaps := sorted(set(range(columns[0], columns[-1])) - set(columns) & set(roles.free())):
        raise UserError(f"{table.file}: column {gaps[0] + 1} holds text but lies among the peaks.")
    roles.claim(columns, "peak", "by its position and --first-mz")
    return {index: f"{'-' * (first < 0)}{abs(first) + step}" for step, index in enumerate(columns)}


def polarity_of_unsigned(signs: Iterable[str], roles: Roles) -> str:
    """The sign that m/z values without one get."""
    if roles.options.polarity:
        return "-" if roles.options.polarity == "negative" else "+"
    if set(signs) > {""}:
        roles.table.notes.say("read m/z values without a sign as positive ions, since others have a sign")
        return "+"
    return ""
