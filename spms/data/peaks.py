"""Peak names. Canonical forms: "-46" and "+46", "46" where polarity is unknown, or a channel's own name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spms.data.spectra import Spectra
from spms.errors import UserError

_WORD = r"(?:m[/_. ]?[zq]|mass|amu|da|peak|area|intensity|ion|neg(?:ative)?|pos(?:itive)?)"
_GAP = r"[\s_.:=()\[\]]*"
# A leading x is what R and MATLAB put before a name that starts with a digit or a sign.
_MZ_NAME = re.compile(
    rf"(?:[xm]{_GAP}|(?:{_GAP}{_WORD})+{_GAP})?(?P<before>[+-])?\s*(?P<mz>[0-9]{{1,6}}(?:[.,][0-9]+)?(?:e\+?0*[0-4])?)"
    rf"\s*(?P<after>[+-])?(?:{_GAP}{_WORD})*[)\]]?"
)


def mass(peak: str) -> int | None:
    """The unsigned m/z of a canonical peak name; None for a named channel."""
    return abs(int(peak)) if re.fullmatch(r"[+-]?[0-9]+", peak) else None


def sign(peak: str) -> str:
    """The polarity of a canonical name: "-", "+", or "" where it is unknown or the peak is a channel."""
    return peak[0] if peak[0] in "+-" and mass(peak) is not None else ""


def parse_mz(name: str) -> tuple[str, float] | None:
    """Sign ("-", "+" or "") and m/z of a column name such as "m/z -46" or "neg46"; None for other names."""
    text = re.sub("[−–]", "-", unicodedata.normalize("NFKC", name)).strip().lower()
    text = re.sub(r"^\(([0-9.,]+)\)$", r"-\1", text)  # a spreadsheet's accounting format
    text = re.sub(r"(pos|positive)-(?=[0-9])", r"\1_", text)
    found = _MZ_NAME.fullmatch(text)
    if not found:
        return None
    polarity = "-" if "neg" in text else "+" if "pos" in text else found["before"] or found["after"] or ""
    return polarity, float(found["mz"].replace(",", "."))


def in_order(peaks: Iterable[str]) -> tuple[str, ...]:
    """By m/z, negative ions before positive ones; then channels by name, with f_2 before f_10."""

    def rank(peak: str) -> tuple[int, int, list[str], str]:
        mz = mass(peak)
        if mz is None:
            return (
                3,
                0,
                [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", peak)],
                peak,
            )
        return ("-", "", "+").index(sign(peak)), mz, [], peak

    return tuple(sorted(set(peaks), key=rank))


def abridged(names: Sequence[str], limit: int = 8) -> str:
    """Names for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def respell(peaks: Sequence[str], known: Sequence[str], *, file: str) -> tuple[str, ...]:
    """`peaks` as `known` spells them: 46 becomes -46 where polarity is not in doubt, and FE becomes Fe."""
    ours, theirs = ({sign(peak) for peak in names if mass(peak) is not None} for names in (peaks, known))
    if ours == {""} and {"-", "+"} <= theirs:
        raise UserError(
            f"{file}: its m/z values have no sign, but the spectra they must match hold both polarities. "
            "Say which they are with --polarity negative or --polarity positive."
        )
    polarity = None
    if (ours == {""} and len(theirs) == 1) or (theirs == {""} and len(ours) == 1):
        (polarity,) = theirs
    # Co and CO may both be channels, so an exact name goes before one that differs in case.
    unmatched = {_loosely(peak): peak for peak in set(known) - set(peaks)}
    exact = set(known)
    names = []
    for peak in peaks:
        if mass(peak) is not None:
            names.append(peak if polarity is None else f"{polarity}{mass(peak)}")
        else:
            names.append(peak if peak in exact else unmatched.pop(_loosely(peak), peak))
    return tuple(names)


def _loosely(channel: str) -> str:
    return "".join(channel.split()).casefold()


def place(x: NDArray[np.float64], names: Sequence[str], peaks: Sequence[str]) -> NDArray[np.float64]:
    """The columns of `x`, called `names`, in the order of `peaks`; zero where a peak is absent."""
    if tuple(names) == tuple(peaks):
        return x
    position = {name: index for index, name in enumerate(names)}
    shared = [index for index, peak in enumerate(peaks) if peak in position]
    placed = np.zeros((len(x), len(peaks)))
    placed[:, shared] = x[:, [position[peaks[index]] for index in shared]]
    return placed


@dataclass(frozen=True)
class Aligned:
    x: NDArray[np.float64]  # (n_particles, n_peaks), in the model's order
    missing: tuple[str, ...]  # the model's peaks that a wide table lacks, taken as zero
    extra: tuple[str, ...]  # the file's peaks that the model does not know
    lost: NDArray[np.float64]  # (n_particles,), the share of each spectrum's signal in the extra peaks


def align(spectra: Spectra, peaks: Sequence[str], *, missing_as_zero: bool) -> Aligned:
    """Spectra on a model's peaks, matched by name or m/z and never by position."""
    file = abridged(list(dict.fromkeys(column.file for column in spectra.columns))) or "The spectra"
    ours, theirs = ({sign(peak) for peak in names if mass(peak) is not None} for names in (spectra.peaks, peaks))
    if len(ours) == len(theirs) == 1 and ours | theirs == {"-", "+"}:
        found, wanted = ("negative", "positive") if ours == {"-"} else ("positive", "negative")
        raise UserError(
            f"{file}: the peaks are {found} ions, but the model was trained on {wanted} ions. "
            "Use a model of the same polarity."
        )
    names = respell(spectra.peaks, peaks, file=file)
    present, wanted_peaks = set(names), set(peaks)
    # In a peak list an absent m/z is a zero, but an absent polarity was never measured.
    unmeasured = theirs - {sign(name) for name in names if mass(name) is not None}
    missing = tuple(
        peak for peak in peaks if peak not in present and (not spectra.sparse or (ours and sign(peak) in unmeasured))
    )
    if names and not present & wanted_peaks and not (spectra.sparse and ours and theirs):
        raise UserError(
            f"{file}: none of its peaks ({abridged(spectra.peaks)}) is among the model's ({abridged(peaks)}). "
            "Use a model trained on this instrument's peaks."
        )
    if missing and not missing_as_zero:
        raise UserError(
            f"{file} lacks {len(missing):,} of the model's {len(peaks):,} peaks: {abridged(missing)}. "
            "If they were measured and never detected, pass --missing-as-zero."
        )
    extra = [index for index, name in enumerate(names) if name not in wanted_peaks]
    lost = np.zeros(len(spectra.x))
    if extra:
        total = spectra.x.sum(axis=1)
        np.divide(spectra.x[:, extra].sum(axis=1), total, out=lost, where=total > 0)
    return Aligned(place(spectra.x, names, peaks), missing, tuple(spectra.peaks[i] for i in extra), lost)
