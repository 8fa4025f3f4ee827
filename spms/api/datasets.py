"""Simulating spectra, importing a dataset, and deleting."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from spms.api.calls import File, FileCheckWarning, Summary, Where, as_path, check_counts, folder_of, opened, public
from spms.api.reading import Reading, Tables, read_options, sources
from spms.data import simulate as simulator
from spms.data.dataset import Dataset, build
from spms.data.export import table_writer
from spms.data.filter import Filter
from spms.errors import UserError
from spms.readers import read_spectra
from spms.report.importing import holdings, role_table
from spms.workspace import deleting
from spms.workspace.datasets import save_dataset
from spms.workspace.outputs import Output, check_outputs, opens_with


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImportResult(Summary):
    """A new dataset: its `classes`, how the input's `columns` were taken and why, and what the filter `dropped`."""

    classes: pd.DataFrame
    columns: pd.DataFrame
    dropped: pd.DataFrame


@public
def simulate(
    folder: File | None = None,
    *,
    seed: int = 0,
    labeled: int = 18_678,
    unlabeled: int = 14_478,
    overwrite: bool = False,
    workspace: Where = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulated spectra: a labeled table and an unlabeled one.

    `labeled` and `unlabeled` count the spectra with two or more peaks; misfires come on top. With a `folder`, the
    tables are also written there as labeled.csv and unlabeled.csv. A file that is no earlier simulation is replaced
    only with `overwrite`.
    """
    check_counts(seed=seed, labeled=labeled, unlabeled=unlabeled)
    paths = [] if folder is None else [as_path(folder) / "labeled.csv", as_path(folder) / "unlabeled.csv"]
    earlier = opens_with(rb'[^\n]{0,150}"day","time","size_um","simulated","-1",')
    outputs = [Output(path, "folder", "simulated file", earlier, makes_folder=True) for path in paths]
    check_outputs(outputs, folder_of(workspace), overwrite=overwrite)
    tables = simulator.simulate(seed=seed, labeled=labeled, unlabeled=unlabeled)
    for path, table in zip(paths, tables, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        with table_writer(path) as write:
            write(table)
    return tables


@public
def import_dataset(
    name: str,
    spectra: Tables,
    *,
    unlabeled: Tables = (),
    label: str | None = None,
    label_from_filename: bool = False,
    group: str = "auto",
    min_peaks: int = 1,
    workspace: Where = None,
    **reading: Unpack[Reading],
) -> ImportResult:
    """Save `spectra` as the new dataset `name`. A dataset is never replaced.

    `spectra` and `unlabeled` are each a DataFrame, a file's path or a list of these. The rows of `unlabeled`, and
    rows with an empty label, form the pool. `label` names the column of classes, where its name does not tell; with
    `label_from_filename` each file is one class.

    No split parts the rows of one `group`: a column's name, "source-files", "time-blocks" or "none". "auto" takes
    the first of these that can be split. Spectra with fewer than `min_peaks` peaks are dropped. `reading` takes
    peaks, ignore, keep, first_mz, polarity, date_order, decimal, sheet, missing_as_zero and mass_scale.
    """
    labeled, rules, options = sources(spectra), Filter(min_peaks=min_peaks), read_options(reading)
    if label_from_filename and (label is not None or not all(isinstance(each, Path) for each in labeled)):
        raise UserError("--label-from-filename needs files, and takes the place of --label.")
    options = replace(options, label=label, label_from_filename=label_from_filename, keep=(*options.keep, group))
    read = read_spectra(labeled, options, unlabeled=sources(unlabeled))
    dataset = build(read, rules, group)
    save_dataset(opened(workspace), name, dataset)
    taken = role_table(read.columns).groupby("Taken as", sort=False)["Columns"].agg(", ".join)
    roles = ["  label: each file's name"] * label_from_filename + [
        f"  {role}: {names}" for role, names in taken.items()
    ]
    return ImportResult(
        text=_import_text(name, dataset, roles),
        warnings=[FileCheckWarning(each) for each in dataset.warnings()],
        classes=dataset.class_sizes.reset_index(),
        columns=pd.DataFrame(read.columns),
        dropped=dataset.filter_counts,
    )


@public
def delete(name: str, *, workspace: Where = None) -> Summary:
    """Delete an imported model, or a dataset with its models, scores and studies. Nothing asks, and it is final.

    The ledger stays, so a test fold that was spent remains spent.
    """
    deleting.delete(opened(workspace), name)
    return Summary(text=f"Deleted {name}.")


def _import_text(name: str, dataset: Dataset, roles: list[str]) -> str:
    lines = [
        f"Imported {name}{' (simulated data)' * dataset.simulated}: {holdings(dataset)}.",
        "Columns (change with --label, --peaks, --ignore):",
        *roles,
        f"Scores will be on {dataset.scored_on}; --group changes that. {dataset.grouping_note}".rstrip(),
    ]
    for rule, counts in dataset.filter_counts.groupby("rule", sort=False):
        drops = [f"{row.label or 'unlabeled'} {row.dropped:,}" for row in counts.itertuples() if row.dropped]
        lines.append(f"Dropped {counts['dropped'].sum():,} with {rule}{': ' if drops else ''}{', '.join(drops)}.")
    return "\n".join([*lines, *dataset.reading_notes])
