"""`spms simulate`, `spms import` and `spms delete`."""

import sys
from argparse import Namespace
from dataclasses import fields, replace

import pandas as pd

from spms.cli.outputs import Output, check_outputs, opens_with
from spms.data import simulate as simulator
from spms.data.dataset import Dataset, build
from spms.data.export import TableWriter
from spms.data.filter import Filter
from spms.data.spectra import Spectra
from spms.errors import UserError, abridged
from spms.readers import ReadOptions, read_spectra
from spms.workspace import deleting
from spms.workspace.database import Workspace
from spms.workspace.datasets import save_dataset


def simulate(arguments: Namespace) -> None:
    paths = [arguments.folder / "labeled.csv", arguments.folder / "unlabeled.csv"]
    earlier = opens_with(rb'[^\n]{0,150}"day","time","size_um","simulated","-1",')
    check_outputs(arguments, [Output(path, "folder", "simulated file", earlier, makes_folder=True) for path in paths])
    tables = simulator.simulate(seed=arguments.seed, labeled=arguments.labeled, unlabeled=arguments.unlabeled)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for path, table in zip(paths, tables, strict=True):
        with TableWriter(path) as writer:
            writer.write(table)
        print(f"Wrote {len(table):,} simulated spectra to {path}")


def import_files(arguments: Namespace) -> None:
    rules = Filter(min_peaks=arguments.min_peaks)
    options = replace(read_options(arguments), keep=(arguments.group,))
    spectra = read_spectra(arguments.files, options, unlabeled=arguments.unlabeled)
    dataset = build(spectra, rules, arguments.group)
    save_dataset(Workspace(arguments.workspace), arguments.name, dataset)
    print("\n".join(_summary(arguments.name, spectra, dataset, options)))


def delete(arguments: Namespace) -> None:
    workspace, name = Workspace(arguments.workspace), arguments.name
    warning = deleting.consequences(workspace, name)
    if not arguments.yes:
        print(f"{warning}\nType its name to go on: ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip() != name:
            raise UserError("That is not its name, so nothing was deleted. In a script, pass --yes.")
    deleting.delete(workspace, name)
    print(f"Deleted {name}.")


def read_options(arguments: Namespace) -> ReadOptions:
    given = {field.name: getattr(arguments, field.name) for field in fields(ReadOptions) if field.name in arguments}
    return replace(ReadOptions(**given), ignore=tuple(arguments.ignore))


def column_roles(spectra: Spectra) -> list[str]:
    """A line for each way that columns were taken."""
    columns = pd.DataFrame(spectra.columns).drop_duplicates(["name", "role"])
    lines = []
    for role, taken in columns.groupby("role", sort=False):
        names = taken["name"].tolist()
        count = f" ({len(names):,})" if role == "peak" else ""
        # A column taken for a channel by mistake must be seen, so only long runs of peaks are cut short.
        lines.append(f"  {role}{count}: {abridged(names, 12 if role == 'peak' and len(names) > 80 else len(names))}")
    return lines


def _summary(name: str, spectra: Spectra, dataset: Dataset, options: ReadOptions) -> list[str]:
    sizes = dataset.class_sizes
    kind = " (simulated data)" if dataset.simulated else ""
    lines = [
        f"Imported {name}{kind}: {sizes['spectra'].sum():,} labeled spectra in {len(sizes)} classes, "
        f"{dataset.pool.sum():,} unlabeled, {len(dataset.peaks):,} peaks.",
        "Columns (change with --label, --peaks, --ignore):",
        *(["  label: each file's name"] if options.label_from_filename else []),
        *column_roles(spectra),
        f"Scores will be on {dataset.scored_on}; --group changes that. {dataset.grouping_note}".rstrip(),
    ]
    for rule, counts in dataset.filter_counts.groupby("rule", sort=False):
        drops = [f"{row.label or 'unlabeled'} {row.dropped:,}" for row in counts.itertuples() if row.dropped]
        lines.append(f"Dropped {counts['dropped'].sum():,} with {rule}{': ' if drops else ''}{', '.join(drops)}.")
    return [*lines, *dataset.reading_notes, *(f"Warning: {warning}" for warning in dataset.warnings())]
