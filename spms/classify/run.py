"""From files of new spectra to one labeled row for each input row, in a single streaming pass."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from spms.classify import results
from spms.classify.checks import MASS_AXIS, FileCheck, FileReport, Finding
from spms.classify.correction import corrected, withheld
from spms.classify.ranges import RangeCheck, out_of_range
from spms.classify.trained import Judgement, TrainedModel
from spms.data.spectra import Aligned, Spectra, align
from spms.errors import UserError
from spms.explore.composition import Tally, is_particle
from spms.readers import ReadOptions, Source, iter_spectra
from spms.readers.options import source_name


class Stopped(UserError):
    """A check found that the labels would be wrong."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        flags = " ".join(f"--accept {finding.check}" for finding in findings)
        super().__init__(f"{' '.join(finding.message for finding in findings)} To classify it as it is, pass {flags}.")


@dataclass(frozen=True)
class ClassifyOptions:
    accept: tuple[str, ...] = ()  # checks whose finding does not stop the run
    intensity_scale: float = 1.0  # from the file's unit to the training set's
    time_bin: str | None = None  # of the composition, such as "15min"; None chooses one


@dataclass(frozen=True, eq=False)
class ClassifiedChunk:
    table: pd.DataFrame
    x: NDArray[np.float64]  # (n_rows, n_peaks), as the model saw it
    particles: pd.DataFrame  # as in Spectra
    outcome: NDArray[np.int64]  # see results.outcomes


class Classification:
    """One pass over the files. Show or keep no batch before the last: a file's checks end with its rows."""

    def __init__(
        self, model: TrainedModel, sources: Sequence[Source], options: ReadOptions, settings: ClassifyOptions
    ) -> None:
        for name, scale in {"mass": options.mass_scale, "intensity": settings.intensity_scale}.items():
            if not 0 < scale < math.inf:
                raise UserError(f"The {name} scale must be a number above zero, got {scale}.")
        self.model, self.reports = model, list[FileReport]()
        self.tally = Tally(model.classes, settings.time_bin)
        self._sources, self._settings = sources, settings
        self._options = replace(options, expect=model.peaks, every_row=True)

    @property
    def findings(self) -> list[Finding]:
        return [finding for report in self.reports for finding in report.findings]

    def batches(self) -> Generator[ClassifiedChunk]:
        """Results in the order of the input. Reading and judging each run a chunk ahead of the caller."""
        return _ahead(self._judged())

    def composition(self, categories: Mapping[str, str] | None = None, tally: Tally | None = None) -> pd.DataFrame:
        """`tally` counts the same spectra in other bins of time."""
        table = (tally or self.tally).table(
            categories, partial(corrected, self.model.reference, withheld(self.findings))
        )
        return table.assign(**self.record(()))

    def record(self, inputs: Sequence[str]) -> dict[str, str | float]:
        """Columns for what a reader of the results must know, and cannot see from the `inputs` columns."""
        values: list[str | float] = [
            self._options.mass_scale,
            self._settings.intensity_scale,
            "|".join(self._settings.accept),
            "simulated" if self.model.simulated and "simulated" not in inputs else "",
            "smoke" if self.model.smoke else "",
        ]
        return {name: value for name, value in zip(results.RECORD, values, strict=True) if value not in (1.0, "")}

    def _judged(self) -> Generator[ClassifiedChunk]:
        columns = results.shared_columns([*map(self._head, self._sources)]) if len(self._sources) > 1 else None
        for source in self._sources:
            check = FileCheck(self.model, source_name(source))
            ranges = RangeCheck(self.model, source_name(source))
            with closing(_ahead(self._read(source))) as chunks:
                for spectra, aligned, dropped_by in chunks:
                    kept = dropped_by.codes == 0
                    judged = self._judge(aligned.x[kept])
                    check.add(spectra, aligned, kept, judged)
                    ranges.add(spectra, aligned, kept, judged)
                    outcome = results.outcomes(kept, judged)
                    self.tally.add(outcome, spectra.particles)
                    inputs = results.conformed(spectra.metadata, columns) if columns else spectra.metadata
                    table = self._table(inputs, results.calls(self.model.classes, dropped_by, judged))
                    yield ClassifiedChunk(table, aligned.x, spectra.particles, outcome)
            report = check.report()
            self.reports.append(report)
            if stops := [each for each in self.findings if each.stops and each.check not in self._settings.accept]:
                raise Stopped(stops)
            shifted = any(each.check == MASS_AXIS and each.stops for each in report.findings)
            report.findings.extend(ranges.findings(missing_as_zero=self._options.missing_as_zero, shifted=shifted))

    def _head(self, source: Source) -> pd.DataFrame:
        return next((spectra.metadata.head(0) for spectra in iter_spectra(source, self._options)), pd.DataFrame())

    def _read(self, source: Source) -> Generator[tuple[Spectra, Aligned, pd.Categorical]]:
        unlisted: tuple[str, ...] | None = None
        missing_as_zero = self._options.missing_as_zero
        for spectra in iter_spectra(source, self._options):
            if self._options.mass_scale != 1 and not spectra.sparse:
                raise UserError(
                    f"{source_name(source)} is a wide table, already binned, and --mass-scale needs a peak list with "
                    "fractional masses. Recalibrate the raw spectra and bin them again."
                )
            aligned = align(spectra, self.model.peaks, missing_as_zero=missing_as_zero)
            if spectra.sparse:
                if unlisted is None:  # every chunk has the whole list's peaks
                    unlisted = out_of_range(self.model, spectra, aligned.listed, missing_as_zero=missing_as_zero)
                aligned = replace(aligned, missing=aligned.missing + unlisted)
            if self._settings.intensity_scale != 1:
                aligned = replace(aligned, x=aligned.x * self._settings.intensity_scale)
            measured = spectra.particles.assign(n_peaks=(aligned.x > 0).sum(axis=1), signal=aligned.x.sum(axis=1))
            dropped_by = self.model.filter.dropped_by(measured)
            if (other := ~is_particle(measured)).any():
                dropped_by = dropped_by.add_categories(measured["skipped"][other].unique())
                dropped_by[other] = measured["skipped"][other].to_numpy()
            yield spectra, aligned, dropped_by

    def _judge(self, x: NDArray[np.float64]) -> Judgement:
        if len(x):
            return self.model.judge(x)
        nothing = np.zeros((0, len(self.model.classes)), np.float32)
        return Judgement(nothing, nothing > 0, nothing[:, 0] > 0, nothing[:, 0])

    def _table(self, inputs: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
        calls = calls.assign(**self.record(list(inputs.columns)))
        inputs = inputs.rename(columns=results.input_names(inputs.columns, calls.columns))
        return pd.concat([inputs.reset_index(drop=True), calls], axis=1)


def _ahead[Item](items: Generator[Item]) -> Generator[Item]:
    """The same items; a thread makes the next one while the caller works on this one.

    Executor.map and joblib would run on through a whole file, however far the caller lags.
    """
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


@dataclass(frozen=True, eq=False)
class Classified:
    run: Classification
    table: pd.DataFrame
    x: csr_array  # (n_rows, n_peaks), on the model's peaks
    particles: pd.DataFrame
    outcome: NDArray[np.int64]

    @property
    def unknown(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.outcome == len(self.run.model.classes))

    @property
    def inputs(self) -> pd.DataFrame:
        return self.table.iloc[:, : self.table.columns.get_loc("predicted")]

    @property
    def simulated(self) -> bool:
        return "simulated" in self.inputs and bool(self.inputs["simulated"].eq("yes").any())

    def composition(self, categories: Mapping[str, str] | None, time_bin: str | None) -> pd.DataFrame:
        tally = Tally(self.run.model.classes, time_bin)
        tally.add(self.outcome, self.particles)
        return self.run.composition(categories, tally)


def collect(run: Classification, progress: Callable[[int], object]) -> Classified:
    """Finish the run. `progress` is told the number of spectra so far."""
    tables, x, particles, outcome = [], [], [], []
    with closing(run.batches()) as batches:
        for batch in batches:
            tables.append(batch.table)
            x.append(csr_array(batch.x))
            particles.append(batch.particles)
            outcome.append(batch.outcome)
            progress(sum(map(len, outcome)))
    table, described = (pd.concat(frames, ignore_index=True) for frames in (tables, particles))
    return Classified(run, table, vstack(x, format="csr"), described, np.concatenate(outcome))
