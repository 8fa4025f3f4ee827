"""`spms study`."""

from argparse import Namespace

from spms.cli.jobs import print_table, run_job
from spms.errors import UserError
from spms.protocol.plan import Tuning
from spms.report.studies import study_sections
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset

_MAX_ROWS = 15


def study(arguments: Namespace) -> None:
    workspace, name = Workspace(arguments.workspace), arguments.name
    if arguments.by and arguments.study != "shift":
        raise UserError("--by belongs to the study `shift`. The study `leakage` holds out every column that it can.")
    preset = Tuning.of(arguments.preset).preset
    run_job(workspace, arguments, "study", study=arguments.study, preset=preset, column=arguments.by)
    mark = " (simulated data)" if load_dataset(workspace, name).simulated else ""
    print(f"{name}{mark}, study {arguments.study}")
    for section in study_sections(workspace, name, arguments.study):
        print("", section.title, *section.sentences, sep="\n")
        for heading, table in section.tables.items():
            print_table(table.head(_MAX_ROWS))
            if len(table) > _MAX_ROWS:
                print(f"{heading}: {len(table) - _MAX_ROWS:,} more rows are in the dashboard, and in `spms sql`.")
