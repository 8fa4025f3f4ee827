"""`spms classify`."""

import sys
from argparse import Namespace
from contextlib import ExitStack, closing

from tqdm import tqdm

from spms.classify.model import load_model
from spms.classify.run import Run, Settings
from spms.classify.sentences import check_sentence, detection_sentence
from spms.commands.data import read_options
from spms.data.export import TableWriter
from spms.errors import UserError
from spms.workspace.database import Workspace
from spms.workspace.datasets import category_maps


def classify_files(arguments: Namespace) -> None:
    _check_outputs(arguments)
    workspace = Workspace(arguments.workspace)
    model = load_model(workspace, arguments.name, arguments.model, arguments.round)
    categories = _categories(workspace, arguments.name, arguments.categories) if arguments.categories else None
    settings = Settings(tuple(arguments.accept), arguments.intensity_scale, arguments.time_bin)
    run = Run(model, arguments.files, read_options(arguments), settings)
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
    *labeled, unknown, rejected = run.tally.counts
    trained = ", trained on simulated data" if model.simulated else ""
    print(
        f"Wrote {arguments.out}: {sum(labeled):,} ok, {unknown:,} unknown, {rejected:,} rejected. "
        f"Model: {model.name} of round {model.round}{trained}."
    )
    if shares:
        reason = composition["withheld"].iloc[0]
        print(f"Wrote {arguments.composition}{f', without corrected fractions. {reason}' if reason else '.'}")
    print(detection_sentence(model))


def _check_outputs(arguments: Namespace) -> None:
    taken = {path.resolve(): "an input" for path in arguments.files}
    for flag, path in {"--out": arguments.out, "--composition": arguments.composition}.items():
        if path and path.resolve() in taken:
            raise UserError(f"{path} is {taken[path.resolve()]}, and would be replaced. Choose another {flag}.")
        taken |= {path.resolve(): f"given to {flag}"} if path else {}
    if (arguments.time_bin or arguments.categories) and not arguments.composition:
        raise UserError("--time-bin and --categories shape the composition. Name its file with --composition.")


def _categories(workspace: Workspace, name: str, map_name: str) -> dict[str, str]:
    maps = category_maps(workspace, name)
    if map_name not in maps:
        others = f"It has: {', '.join(maps)}." if maps else "Make one on the Classes page."
        raise UserError(f"{name!r} has no category map named {map_name!r}. {others}")
    return maps[map_name]
