"""The peak axis, and peaks' names: "-46" and "+46", "46" where polarity is unknown, or a channel's own name."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spms.errors import UserError

NEGATIVE, UNSIGNED, POSITIVE = -1, 0, 1
SIGNS = {NEGATIVE: "-", UNSIGNED: "", POSITIVE: "+"}

_WORD = r"(?:m[/_. ]?[zq]|mass|amu|da|peak|area|intensity|ion|neg(?:ative)?|pos(?:itive)?)"
_GAP = r"[\s_.:=()\[\]]*"
# A leading x is what R and MATLAB put before a name that starts with a digit or a sign.
_MZ_NAME = re.compile(
    rf"(?:[xm]{_GAP}|(?:{_GAP}{_WORD})+{_GAP})?(?P<before>[+-])?\s*(?P<mz>[0-9]{{1,6}}(?:[.,][0-9]+)?(?:e\+?0*[0-4])?)"
    rf"\s*(?P<after>[+-])?(?:{_GAP}{_WORD})*[)\]]?"
)


class PeakAxis(tuple[str, ...]):
    """The name of each column of a matrix of spectra, which is all that is stored, and what follows from it."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self)

    @cached_property
    def mz(self) -> NDArray[np.float64]:
        """Without a sign; NaN for a named channel such as 56Fe."""
        return _frozen([abs(float(name)) if re.fullmatch(r"[+-]?[0-9]+", name) else np.nan for name in self], float)

    @cached_property
    def is_channel(self) -> NDArray[np.bool_]:
        return _frozen(np.isnan(self.mz), bool)

    @cached_property
    def polarity(self) -> NDArray[np.int8]:
        """UNSIGNED for a channel, and where the name does not say."""
        signs = [{"-": NEGATIVE, "+": POSITIVE}.get(name[:1], UNSIGNED) for name in self]
        return _frozen(np.where(self.is_channel, UNSIGNED, signs), np.int8)

    @cached_property
    def polarities(self) -> frozenset[int]:
        """Those of the peaks that have an m/z."""
        return frozenset(self.polarity[~self.is_channel].tolist())

    @property
    def is_dual(self) -> bool:
        return self.polarities >= {NEGATIVE, POSITIVE}

    def side(self, polarity: int) -> NDArray[np.intp]:
        """The columns of one polarity, by rising m/z."""
        columns = np.flatnonzero((self.polarity == polarity) & ~self.is_channel)
        return columns[np.argsort(self.mz[columns])]

    def columns(self, names: Iterable[str]) -> NDArray[np.intp]:
        """The column of each name; -1 where there is none."""
        column = {name: index for index, name in enumerate(self)}
        return np.array([column.get(name, -1) for name in names], np.intp)

    def among(self, names: Iterable[str]) -> NDArray[np.bool_]:
        """For each column, whether it has one of these names."""
        return PeakAxis(names).columns(self) >= 0

    def where(self, chosen: NDArray[np.bool_]) -> tuple[str, ...]:
        return tuple(compress(self, chosen))

    def in_order(self) -> PeakAxis:
        """Each name once: by m/z, negative ions before positive ones; then channels by name, with f_2 before f_10."""
        by_mz = [self[column] for polarity in SIGNS for column in self.side(polarity)]
        return PeakAxis(dict.fromkeys([*by_mz, *sorted(self.where(self.is_channel), key=_naturally)]))

    def with_polarity(self, polarity: int) -> PeakAxis:
        """Every m/z under this sign."""
        named = zip(self, self.is_channel, strict=True)
        return PeakAxis(name if is_channel else f"{SIGNS[polarity]}{abs(int(name))}" for name, is_channel in named)

    def spelled_as(self, known: PeakAxis, *, file: str) -> PeakAxis:
        """As `known` spells these peaks: 46 becomes -46 where polarity is not in doubt, and FE becomes Fe."""
        ours, theirs = self.polarities, known.polarities
        if ours == {UNSIGNED} and known.is_dual:
            raise UserError(
                f"{file}: its m/z values have no sign, but the spectra they must match hold both polarities. "
                "Say which they are with --polarity negative or --polarity positive."
            )
        signed = self.with_polarity(*theirs) if len(ours) == len(theirs) == 1 and UNSIGNED in ours | theirs else self
        # Co and CO may both be channels, so an exact name goes before one that differs in case.
        unmatched = {_loosely(name): name for name in known.where(~known.among(self))}
        named = zip(signed, self.is_channel & ~self.among(known), strict=True)
        return PeakAxis(unmatched.pop(_loosely(name), name) if is_new else name for name, is_new in named)

    def place(self, x: NDArray[Any], onto: PeakAxis) -> NDArray[Any]:
        """`x`, whose columns are these peaks, with those of `onto` instead; zero where a peak is absent."""
        if self == onto:
            return x
        columns, placed = self.columns(onto), np.zeros((len(x), len(onto)), x.dtype)
        placed[:, columns >= 0] = x[:, columns[columns >= 0]]
        return placed


def parse_mz(name: str) -> tuple[str, float] | None:
    """Sign ("-", "+" or "") and m/z of a file's column name such as "m/z -46" or "neg46"; None for other names."""
    text = re.sub("[−–]", "-", unicodedata.normalize("NFKC", name)).strip().lower()
    text = re.sub(r"^\(([0-9.,]+)\)$", r"-\1", text)  # a spreadsheet's accounting format
    text = re.sub(r"(pos|positive)-(?=[0-9])", r"\1_", text)
    found = _MZ_NAME.fullmatch(text)
    if not found:
        return None
    polarity = "-" if "neg" in text else "+" if "pos" in text else found["before"] or found["after"] or ""
    return polarity, float(found["mz"].replace(",", "."))


def _frozen(values: ArrayLike, dtype: type) -> NDArray[Any]:
    array: NDArray[Any] = np.array(values, dtype)
    array.flags.writeable = False
    return array


def _naturally(channel: str) -> tuple[list[str], str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", channel)], channel


def _loosely(channel: str) -> str:
    return "".join(channel.split()).casefold()
