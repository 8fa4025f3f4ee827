"""`spms app`, `spms report` and `spms sql`."""

import csv
import io
import sys
from argparse import Namespace

from spms.cli.outputs import Output, check_outputs, opens_with
from spms.data.export import table_bytes
from spms.drafts import write_whole
from spms.errors import UserError
from spms.workspace.database import Workspace

_REPORT = rb'\s*<!DOCTYPE html>.*<p class="about">Written [-0-9: ]+ UTC by spms '


def app(arguments: Namespace) -> None:
    from spms.server import serve

    workspace = Workspace(arguments.workspace)
    serve(workspace, host=arguments.host, port=arguments.port, demo=not arguments.no_demo, auth=arguments.auth)


def report(arguments: Namespace) -> None:
    from spms.report.figures import figure_files, write_figures
    from spms.report.html import report_html

    if arguments.out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{arguments.out}: the report is an HTML file. Give its name the ending .html.")
    workspace = Workspace(arguments.workspace)
    outputs = [Output(arguments.out, "--out", "report", opens_with(_REPORT))]
    for file, is_earlier in figure_files(workspace, arguments.name).items() if arguments.figures else ():
        outputs.append(Output(arguments.figures / file, "--figures", "figure", is_earlier, makes_folder=True))
    check_outputs(arguments, outputs)
    write_whole(arguments.out, report_html(workspace, arguments.name).encode())
    print(f"Wrote {arguments.out}")
    if arguments.figures:
        write_figures(workspace, arguments.name, arguments.figures)
        print(f"Wrote the figures to {arguments.figures}")


def sql(arguments: Namespace) -> None:
    table = Workspace(arguments.workspace).select(arguments.query)
    # Arrow quotes every text cell, which a shell script would have to undo.
    cells = csv.reader(io.StringIO(table_bytes(table, ".csv").decode(), newline=""))
    csv.writer(sys.stdout, lineterminator="\n").writerows(cells)
