"""`spms classify`."""

import sys
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from tqdm import tqdm

from spms.classify.model import TrainedModel, load_model
from spms.classify.results import RECORD, are_results
from spms.classify.run import Classification, ClassifyOptions
from spms.classify.sentences import SMOKE, check_sentence, detection_sentence, model_phrase
from spms.cli.data import read_options
from spms.cli.outputs import Output, check_outputs
from spms.data.export import TableWriter, written_columns
from spms.errors import UserError
from spms.explore.composition import COLUMNS
from spms.workspace.database import Workspace
from spms.workspace.datasets import category_maps


def classify_files(arguments: Namespace) -> None:
    workspace = Workspace(arguments.workspace)
    model = load_model(workspace, arguments.name, arguments.model, arguments.round)
    _check_outputs(arguments, model)
    categories = _categories(workspace, arguments.name, arguments.categories) if arguments.categories else None
    settings = ClassifyOptions(tuple(arguments.accept), arguments.intensity_scale, arguments.time_bin)
    run = Classification(model, arguments.files, read_options(arguments), settings)
    with ExitStack() as stack:
        results = stack.enter_context(TableWriter(arguments.out))
        shares = stack.enter_context(TableWriter(arguments.composition)) if arguments.composition else None
        bar = stack.enter_context(tqdm(unit=" spectra", leave=False, delay=3))
        for batch in stack.enter_context(closing(run.batches())):
            results.write(batch.table)
            bar.update(len(batch.table))
        if shares:
            composition = run.composition(categories)
            shares.write(composition)

    for report in run.reports:
        print("\n".join([*report.notes, check_sentence(report)]))
    for finding in run.findings:
        print(f"Warning: {finding.message}", file=sys.stderr)
    if model.smoke:
        print(f"Warning: {SMOKE}", file=sys.stderr)
    *labeled, unknown, rejected = run.tally.counts
    print(
        f"Wrote {arguments.out}: {sum(labeled):,} ok, {unknown:,} unknown, {rejected + run.tally.others:,} rejected. "
        f"Model: {model_phrase(model)}."
    )
    if shares:
        reason = composition["withheld"].iloc[0]
        print(f"Wrote {arguments.composition}{f', without corrected fractions. {reason}' if reason else '.'}")
    print(detection_sentence(model))


def _check_outputs(arguments: Namespace, model: TrainedModel) -> None:
    def holds_labels(path: Path) -> bool:
        return are_results(written_columns(path), model.peaks)

    def holds_shares(path: Path) -> bool:
        return [name for name in written_columns(path) if name not in RECORD] == COLUMNS

    outputs = [Output(arguments.out, "--out", "table of labels", holds_labels)]
    if arguments.composition:
        outputs.append(Output(arguments.composition, "--composition", "composition", holds_shares))
    elif arguments.time_bin or arguments.categories:
        raise UserError("--time-bin and --categories shape the composition. Name its file with --composition.")
    check_outputs(arguments, outputs, arguments.files)


def _categories(workspace: Workspace, name: str, map_name: str) -> dict[str, str]:
    maps = category_maps(workspace, name)
    if map_name not in maps:
        others = f"It has: {', '.join(maps)}." if maps else "Make one on the Classes page."
        raise UserError(f"{name!r} has no category map named {map_name!r}. {others}")
    return maps[map_name]
