"""The checks of one file, and of each stretch of it, against the training set."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.classify.mass_axis import Fault, MassAxis
from spms.classify.stretches import Stretches
from spms.classify.trained import Judgement, TrainedModel
from spms.data.spectra import Aligned, Spectra
from spms.errors import abridged
from spms.explore.composition import is_particle
from spms.stats.composition import wilson

MASS_AXIS, INTENSITY = "mass-axis", "intensity"  # the checks that can stop a run
SLIGHT = 0.01  # of a class's signal

_STRETCH_SIZE, _MAX_STRETCHES = 100, 100
_MIN_SAMPLE = 20  # fewer spectra say little of a file's typical intensity, or of a class's similarities
_MIN_FOR_AXIS = 5
_EXCESS_UNKNOWN = 0.03  # over the share among familiar spectra
_MIN_OVERLAP = 0.9
# A stretch may hold one material on one day, and so differs from the training set more than a whole file does.
_STRETCH_UNKNOWN, _STRETCH_OVERLAP = 0.15, 0.5
_ODD_INTENSITY, _OTHER_UNIT, _SURELY_OTHER_UNIT = 2.0, 7.0, 50.0  # ratios of base peaks

# The values summed over a stretch; the root spectrum follows them.
_ROWS, _JUDGED, _UNKNOWN, _RANK, _MEASURED, _LOG_BASE, _SPECTRUM = range(7)


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    stops: bool = False
    # Whether the model's confusions on the training set may still hold for this file.
    resembles: bool = False


@dataclass(frozen=True, eq=False)
class FileReport:
    file: str
    particles: int
    unknown_share: float  # of the spectra that pass the filter
    overlap: float  # 1 where spectra are as near the training set as its own are; 0 where all are farther
    axis_checked: bool
    peak_list: bool
    findings: list[Finding]
    stretches: pd.DataFrame  # file, stretch, particles, unknown_share, overlap, mass_factor, mass_offset
    notes: tuple[str, ...]  # of the reading


class _Stretch(NamedTuple):
    timed: bool
    first: int  # seconds, or the row's number
    last: int
    sums: NDArray[Any]


class FileCheck:
    """Takes a file chunk by chunk and keeps only sums."""

    def __init__(self, model: TrainedModel, file: str) -> None:
        self._model, self._file = model, file
        self._axes = {timed: Stretches(_SPECTRUM + len(model.peaks)) for timed in (True, False)}
        self._n_rows, self._lost, self._peak_list = 0, 0.0, False
        self._missing: dict[str, None] = {}
        self._extra: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        similarity, called = model.reference.familiar_similarity, model.reference.familiar_class
        by_class = (similarity[called == k] for k in range(len(model.classes)))
        self._familiar = [np.sort(own if len(own) >= _MIN_SAMPLE else similarity) for own in by_class]

    def add(self, spectra: Spectra, aligned: Aligned, kept: NDArray[np.bool_], judged: Judgement) -> None:
        """`judged` has a row for each `kept` row."""
        x, base_peak = aligned.x, aligned.x.max(axis=1)
        values = np.zeros((len(x), _SPECTRUM + x.shape[1]), np.float32)
        np.multiply(x, (kept / np.where(kept, x.sum(axis=1), 1))[:, None], out=values[:, _SPECTRUM:], casting="unsafe")
        np.sqrt(values, out=values)
        # In a smaller unit a rule on total signal rejects every row, so those rows count toward the intensity.
        measured = kept | (base_peak > 0) & (self._model.filter.min_signal > 0)
        values[:, _ROWS], values[:, _JUDGED], values[:, _MEASURED] = 1, kept, measured
        values[measured, _LOG_BASE] = np.log(base_peak[measured] / self._model.intensity_unit)
        values[kept, _UNKNOWN], values[kept, _RANK] = judged.unknown, self._ranks(judged)

        time = spectra.particles["time"].to_numpy("datetime64[s]")
        timed = ~np.isnat(time)
        positions = np.where(timed, time.astype(np.int64), self._n_rows + 1 + np.arange(len(x)))
        for axis, rows in ((True, timed), (False, ~timed & is_particle(spectra.particles))):
            self._axes[axis].add(positions[rows], values if rows.all() else values[rows])
        self._n_rows, self._lost = self._n_rows + len(x), self._lost + float(aligned.lost.sum())
        self._missing |= dict.fromkeys(aligned.missing)
        self._extra |= dict.fromkeys(aligned.extra)
        self._notes |= dict.fromkeys(spectra.notes)
        self._peak_list = spectra.sparse

    def report(self) -> FileReport:
        size = max(_STRETCH_SIZE, self._n_rows // _MAX_STRETCHES)
        parts = [
            _Stretch(timed, *each)
            for timed, axis in self._axes.items()
            if len(axis.first)
            for each in zip(*axis.split(size), strict=True)
        ]
        sums = np.reshape([part.sums for part in parts], (-1, _SPECTRUM + len(self._model.peaks)))
        whole = sums.sum(axis=0)
        axis = MassAxis(self._model.peaks, self._model.reference.class_means)
        both = np.vstack([whole, sums])
        overall, *faults = axis.faults(both[:, _SPECTRUM:] * (both[:, [_JUDGED]] >= _MIN_FOR_AXIS))
        findings = [
            *self._mass_axis(axis, parts, overall, faults),
            *self._intensity(parts, whole),
            *self._resemblance(parts, whole),
            *self._peaks(),
        ]
        stretches = pd.DataFrame(
            {
                "file": self._file,
                "stretch": [_span([part]) for part in parts],
                "particles": sums[:, _ROWS].astype(np.int64),
                "unknown_share": _unknown_share(sums),
                "overlap": _overlap(sums),
                "mass_factor": [fault.factor if fault and not fault.offset else np.nan for fault in faults],
                "mass_offset": [fault.offset if fault and fault.offset else np.nan for fault in faults],
            }
        )
        checked = axis.checkable and bool(whole[_JUDGED] >= _MIN_FOR_AXIS)
        share, overlap = float(_unknown_share(whole)), float(_overlap(whole))
        return FileReport(
            self._file, self._n_rows, share, overlap, checked, self._peak_list, findings, stretches, tuple(self._notes)
        )

    def _ranks(self, judged: Judgement) -> NDArray[np.float64]:
        """Each similarity's quantile among familiar spectra of the same call, so that class shares do not matter."""
        called, ranks = judged.proba.argmax(axis=1), np.zeros(len(judged.proba))
        for k, familiar in enumerate(self._familiar):
            own = judged.similarity[called == k]
            below, up_to = familiar.searchsorted(own, "left"), familiar.searchsorted(own, "right")
            ranks[called == k] = (below + up_to) / (2 * len(familiar))
        return ranks

    def _mass_axis(
        self, axis: MassAxis, parts: list[_Stretch], overall: Fault | None, faults: list[Fault | None]
    ) -> list[Finding]:
        bad = [fault is not None for fault in faults]
        if overall is None and not any(bad):
            return []
        if not any(bad):
            bad = [True] * len(parts)
        (together,) = axis.faults(np.sum([part.sums for part in parts], axis=0, where=np.c_[bad])[None, _SPECTRUM:])
        fault = together or overall or next(fault for fault in faults if fault)
        if fault.offset:
            effect = f"every peak lies one mass unit too {'high' if fault.offset > 0 else 'low'}"
            remedy = "Check the names of the peak columns, or --first-mz."
        else:
            effect = f"masses read {fault.factor:.3f} times their value, so m/z 100 lands on {100 * fault.factor:.1f}"
            remedy = "Recalibrate the raw spectra and bin them again."
            if self._peak_list and all(bad):
                remedy = f"Recalibrate, or multiply its masses by a further {1 / fault.factor:.4f} with --mass-scale."
        where = _places(parts, bad)
        message = f"{self._file}: the mass axis is off {where}: {effect}. Many labels would be wrong. {remedy}"
        return [Finding(MASS_AXIS, message, stops=True)]

    def _intensity(self, parts: list[_Stretch], whole: NDArray[Any]) -> list[Finding]:
        if not (self._model.uses_absolute_intensity or self._model.filter.min_signal > 0):
            return []
        limit = _OTHER_UNIT if whole[_MEASURED] >= _MIN_SAMPLE else _SURELY_OTHER_UNIT
        bad = [bool(abs(_log_ratio(part.sums)) > np.log(_SURELY_OTHER_UNIT)) for part in parts]
        stops = any(bad) or abs(_log_ratio(whole)) > np.log(limit)
        bad = bad if any(bad) else [True] * len(parts)
        ratio = np.exp(_log_ratio(parts[bad.index(True)].sums if not all(bad) else whole))
        user = "this model" if self._model.uses_absolute_intensity else "this model's filter"
        message = (
            f"{self._file}: base peaks are typically {ratio:.3g} times those of the training set "
            f"{_places(parts, bad)}, and {user} uses absolute intensities. If the unit differs, labels are wrong: "
            "convert it with --intensity-scale."
        )
        if not stops and abs(_log_ratio(whole)) <= np.log(_ODD_INTENSITY):
            self._notes[message] = None  # a unit this close cannot be told from another sample
            return []
        return [Finding(INTENSITY, message, stops=bool(stops))]

    def _resemblance(self, parts: list[_Stretch], whole: NDArray[Any]) -> list[Finding]:
        usual, found = self._model.reference.familiar_unknown_share, []
        if _surely_unknown(whole) > usual + _EXCESS_UNKNOWN:
            message = (
                f"{self._file}: {_unknown_share(whole):.0%} of its spectra are unknown, against {usual:.0%} of "
                "familiar ones. More of them may be of other types and still carry a label."
            )
            found.append(Finding("unknown", message))
        if _overlap_at_most(whole) < _MIN_OVERLAP:
            message = (
                f"{self._file}: its overlap with the training set is {_overlap(whole):.0%}, where familiar spectra "
                "reach about 100%. Expect more errors than the model's test score suggests."
            )
            found.append(Finding("overlap", message))
        odd = [
            _surely_unknown(part.sums) > usual + _STRETCH_UNKNOWN or _overlap_at_most(part.sums) < _STRETCH_OVERLAP
            for part in parts
        ]
        if any(odd) and not (found and 2 * sum(odd) > len(odd)):
            sums = np.sum([part.sums for part in parts], axis=0, where=np.c_[odd])
            message = (
                f"{self._file}: spectra are least like the training set {_places(parts, odd)}, with "
                f"{_unknown_share(sums):.0%} unknown and {_overlap(sums):.0%} overlap."
            )
            found.append(Finding("stretch", message))
        return found

    def _peaks(self) -> list[Finding]:
        found = []
        if self._missing:
            held = signal_share(self._model, self._model.peaks.among(self._missing))
            message = (
                f"{self._file}: {len(self._missing):,} missing peaks were taken as zero "
                f"({abridged([*self._missing])}). "
                f"They hold up to {held:.1%} of a class's signal in the training set."
            )
            found.append(Finding("missing-peaks", message, resembles=bool(held < SLIGHT)))
        if self._extra:
            lost = self._lost / max(self._n_rows, 1)
            message = (
                f"{self._file}: {len(self._extra):,} peaks that the model does not know were left out "
                f"({abridged([*self._extra])}). They hold {lost:.1%} of a spectrum's signal on average."
            )
            found.append(Finding("extra-peaks", message, resembles=lost < 0.1))
        return found


def signal_share(model: TrainedModel, peaks: NDArray[np.bool_]) -> float:
    """The largest share that these peaks have of a class's signal."""
    signal = np.square(model.reference.class_means)  # squares of a unit-length root spectrum
    return float((signal[:, peaks].sum(axis=1) / signal.sum(axis=1)).max())


def _unknown_share(sums: NDArray[Any]) -> NDArray[np.float64]:
    return wilson(sums[..., _UNKNOWN], sums[..., _JUDGED])[0]


def _surely_unknown(sums: NDArray[Any]) -> float:
    return float(wilson(sums[_UNKNOWN], sums[_JUDGED])[1])


def _overlap(sums: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.minimum(2 * sums[..., _RANK] / sums[..., _JUDGED], 1)


def _overlap_at_most(sums: NDArray[Any]) -> float:
    """Two standard errors up; twice a uniform rank has a variance of a third."""
    return float(_overlap(sums) + 2 / np.sqrt(3 * max(sums[_JUDGED], 1)))


def _log_ratio(sums: NDArray[Any]) -> float:
    return float(sums[_LOG_BASE] / max(sums[_MEASURED], 1))


def _places(parts: list[_Stretch], marked: list[bool]) -> str:
    """The marked stretches in words, with neighbors joined."""
    runs = groupby(zip(parts, marked, strict=True), key=lambda each: (each[1], each[0].timed))
    spans = abridged([_span([part for part, _ in run]) for (mark, _), run in runs if mark], 3)
    return f"in the whole file ({spans})" if all(marked) else f"in {spans}"


def _span(parts: list[_Stretch]) -> str:
    first, last = parts[0].first, parts[-1].last
    if not parts[0].timed:
        return f"rows {first:,} to {last:,}"
    return " to ".join(str(np.datetime64(int(second), "s")).replace("T", " ") for second in (first, last))
