"""Labeling new spectra, and moving trained models between workspaces."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Unpack

import pandas as pd
from tqdm import tqdm

from spms.api.calls import (
    File,
    FileCheckWarning,
    Summary,
    Where,
    as_path,
    as_tuple,
    check_choice,
    folder_of,
    issue,
    opened,
    public,
)
from spms.api.reading import Reading, Tables, read_options, sources
from spms.classify import model as models
from spms.classify.model_file import OPENING
from spms.classify.results import RECORD, are_results
from spms.classify.run import Classification, ClassifyOptions
from spms.classify.sentences import SMOKE, check_sentence, detection_sentence, model_phrase
from spms.data.export import table_writer, written_columns
from spms.drafts import write_whole
from spms.errors import UserError
from spms.explore.composition import COLUMNS
from spms.workspace.database import Workspace
from spms.workspace.datasets import category_maps
from spms.workspace.outputs import Output, check_outputs, opens_with


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassifyResult(Summary):
    """A classified sample: its `labels`, which are None where they went to a file, and its `composition`."""

    labels: pd.DataFrame | None
    _composition: Callable[[], pd.DataFrame]

    @property
    def composition(self) -> pd.DataFrame:
        """Each class's fraction with its interval: in all, by time and by size."""
        return self._composition()


@public
def classify_sample(
    name: str,
    spectra: Tables,
    *,
    out: File | None = None,
    composition: File | None = None,
    time_bin: str | None = None,
    categories: str | None = None,
    model: str | None = None,
    round: int | None = None,
    accept: str | Sequence[str] = (),
    intensity_scale: float = 1.0,
    overwrite: bool = False,
    workspace: Where = None,
    **reading: Unpack[Reading],
) -> ClassifyResult:
    """Check and label `spectra` as `classify_spectra` does, and give their composition too.

    With `out`, a .csv or .parquet file, the labels stream into it and are not held in memory. `composition` names a
    file for the fractions. `time_bin` is the width of their bins, such as "15min", and `categories` names a saved map
    that merges classes. A file that is no earlier output of its kind is replaced only with `overwrite`.
    """
    place, given = opened(workspace), sources(spectra)
    if not given:
        raise UserError("No spectra were given.")
    for check in as_tuple(accept):
        check_choice("accept", check, ("mass-axis", "intensity"))
    trained = models.load_model(place, name, model, round)
    out, composition = (None if file is None else as_path(file) for file in (out, composition))
    inputs = [each for each in given if isinstance(each, Path)]
    check_outputs(_outputs(trained, out, composition), place.root, inputs, overwrite=overwrite)
    run = Classification(
        trained, given, read_options(reading), ClassifyOptions(as_tuple(accept), intensity_scale, time_bin)
    )
    shares = cache(partial(run.composition, _categories(place, name, categories) if categories else None))

    held: list[pd.DataFrame] = []
    with ExitStack() as stack:
        keep = stack.enter_context(table_writer(out)) if out else held.append
        write_composition = stack.enter_context(table_writer(composition)) if composition else None
        bar = stack.enter_context(tqdm(unit=" spectra", leave=False, delay=3))
        for batch in stack.enter_context(closing(run.batches())):
            keep(batch.table)
            bar.update(len(batch.table))
        if write_composition:
            write_composition(shares())
    labels = None if out else pd.concat(held, ignore_index=True)
    if labels is not None and isinstance(spectra, pd.DataFrame) and not run.reports[0].peak_list:
        labels = labels.set_axis(spectra.index)

    *labeled, unknown, rejected = run.tally.counts
    lines = [line for report in run.reports for line in (*report.notes, check_sentence(report))]
    lines.append(
        f"{f'Wrote {out}' if out else 'Classified'}: {sum(labeled):,} ok, {unknown:,} unknown, "
        f"{rejected + run.tally.others:,} rejected. Model: {model_phrase(trained)}."
    )
    if composition:
        reason = shares()["withheld"].iloc[0]
        lines.append(f"Wrote {composition}{f', without corrected fractions. {reason}' if reason else '.'}")
    return ClassifyResult(
        text="\n".join([*lines, detection_sentence(trained)]),
        warnings=[*(FileCheckWarning(finding.message) for finding in run.findings), *_if_smoke(trained)],
        labels=labels,
        _composition=shares,
    )


@public
def classify_spectra(
    name: str,
    frame: Tables,
    *,
    model: str | None = None,
    round: int | None = None,
    accept: str | Sequence[str] = (),
    intensity_scale: float = 1.0,
    workspace: Where = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Label the spectra of `frame` with a model of the dataset, or imported model, `name`.

    `frame` is a DataFrame, an array (with `first_mz`), a file's path or a list of these. A wide DataFrame gives a row
    for each of its rows, under its own index; a peak list gives a row for each particle. The default `model` is the
    ensemble, else the best on the development set, of the latest `round` that was read.

    Findings of the checks are FileCheckWarnings. One that would make the labels wrong raises UserError, unless
    `accept` names it: "mass-axis" or "intensity". `intensity_scale` multiplies all intensities. `reading` takes
    peaks, ignore, keep, first_mz, polarity, date_order, decimal, sheet, missing_as_zero and mass_scale.
    """
    sample = inspect.unwrap(classify_sample)(
        name, frame, model=model, round=round, accept=accept, intensity_scale=intensity_scale, workspace=workspace,
        out=None, **reading,
    )  # fmt: skip
    issue(sample.warnings, stacklevel=4)
    labels: pd.DataFrame = sample.labels
    return labels


@public
def export_model(
    name: str,
    out: File,
    *,
    model: str | None = None,
    round: int | None = None,
    overwrite: bool = False,
    workspace: Where = None,
) -> Summary:
    """Write a trained model of `name` as the one file `out`, which holds no code, but some of the training spectra.

    `model` and `round` default as in `classify_spectra`. A file that is no model is replaced only with `overwrite`.
    """
    out = as_path(out)
    check_outputs([Output(out, "--out", "model file", opens_with(OPENING))], folder_of(workspace), overwrite=overwrite)
    trained = models.load_model(opened(workspace), name, model, round)
    write_whole(out, models.model_bytes(trained))
    return _model_summary(f"Wrote {out}", trained, "It holds some of the training spectra.")


@public
def import_model(name: str, file: File, *, workspace: Where = None) -> Summary:
    """Add a `file` of `export_model` to the workspace under the new `name`, which `classify_spectra` then takes."""
    data = as_path(file).read_bytes()
    trained = models.import_model(opened(workspace), name, data, str(file))
    return _model_summary(f"Imported {name!r}", trained, "Use it with `spms classify`.")


def _model_summary(done: str, model: models.TrainedModel, remark: str) -> Summary:
    text = f"{done}: {model_phrase(model)}, {len(model.classes)} classes, {len(model.peaks)} peaks. {remark}"
    return Summary(text=text, warnings=_if_smoke(model))


def _if_smoke(model: models.TrainedModel) -> list[Warning]:
    return [UserWarning(SMOKE)] if model.smoke else []


def _outputs(model: models.TrainedModel, out: Path | None, composition: Path | None) -> list[Output]:
    def holds_labels(path: Path) -> bool:
        return are_results(written_columns(path), model.peaks)

    def holds_shares(path: Path) -> bool:
        return [name for name in written_columns(path) if name not in RECORD] == COLUMNS

    outputs = [Output(out, "--out", "table of labels", holds_labels)] if out else []
    return outputs + ([Output(composition, "--composition", "composition", holds_shares)] if composition else [])


def _categories(workspace: Workspace, name: str, map_name: str) -> dict[str, str]:
    maps = category_maps(workspace, name)
    if map_name not in maps:
        others = f"It has: {', '.join(maps)}." if maps else "Make one on the Classes page."
        raise UserError(f"{name!r} has no category map named {map_name!r}. {others}")
    return maps[map_name]
