"""The `spms` command line. Its arguments bear the names of the Python calls' keywords."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spms import __version__
from spms.cli.commands import run
from spms.errors import UserError

_METHOD = "the semi-supervised method, such as pseudo_label, fixmatch or vat"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(argv))
    logging.basicConfig(format="%(message)s")
    logging.getLogger("spms").setLevel(logging.INFO)
    try:
        return run(arguments.pop("call"), arguments)
    except BrokenPipeError:  # as in `spms sql ... | head`
        return 0
    except (UserError, OSError) as error:
        print(f"spms: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nspms: stopped. Run the same command again to resume.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    about = "Classify single-particle mass spectra, and audit whether unlabeled data helps."
    where = "the workspace folder (default: $SPMS_WORKSPACE, else a folder in your user data)"
    parser = argparse.ArgumentParser(prog="spms", description=about)
    parser.add_argument("--version", action="version", version=f"spms {__version__}")
    parser.add_argument("--workspace", type=Path, metavar="DIR", help=where)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, call: str, summary: str, *, dataset: bool = True, under: Any = commands
    ) -> argparse.ArgumentParser:
        sub = under.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        sub.set_defaults(call=call)
        sub.add_argument("--workspace", type=Path, metavar="DIR", default=argparse.SUPPRESS, help=where)
        if dataset:
            sub.add_argument("name", metavar="NAME", help="the dataset")
        return sub

    sub = command("app", "app", "serve the dashboard", dataset=False)
    sub.add_argument("--port", type=int, default=8501, metavar="N")
    sub.add_argument("--host", default="127.0.0.1", metavar="H", help="any but a loopback address needs --auth")
    sub.add_argument("--auth", type=Path, metavar="FILE", help="sign-in settings, with the viewers and operators")
    sub.add_argument("--no-demo", dest="demo", action="store_false", help="leave an empty workspace empty")

    sub = command("simulate", "simulate", "write simulated labeled.csv and unlabeled.csv", dataset=False)
    sub.add_argument("folder", type=Path, metavar="DIR")
    _overwrite_option(sub)
    sub.add_argument("--seed", type=_count, default=0, metavar="N")
    sub.add_argument("--labeled", type=_count, default=18_678, metavar="N", help="spectra after the filter")
    sub.add_argument("--unlabeled", type=_count, default=14_478, metavar="N", help="spectra after the filter")

    sub = command("import", "import_dataset", "import spectra as a new dataset")
    sub.add_argument("spectra", type=Path, nargs="+", metavar="FILE")
    sub.add_argument("--unlabeled", type=Path, action="append", default=[], metavar="FILE", help="add to the pool")
    labels = sub.add_mutually_exclusive_group()
    labels.add_argument("--label", metavar="COLUMN", help="the column of classes")
    labels.add_argument("--label-from-filename", action="store_true", help="each file is one class")
    sub.add_argument(
        "--group",
        default="auto",
        metavar="COLUMN",
        help="keep rows with one value of this column together; or source-files, time-blocks or none "
        "(default: the first that can be split of a group-like column, source files and time blocks)",
    )
    sub.add_argument("--min-peaks", type=int, default=1, metavar="N", help="drop spectra with fewer (default: 1)")
    _reading_options(sub)

    _tuning_options(command("tune", "tune", "tune on the development set; spends no test fold"))

    sub = command("audit", "audit", "tune, freeze and read a test fold; run again, it resumes or reprints")
    _tuning_options(sub)
    sub.add_argument(
        "--design",
        choices=["fold", "all"],
        help="fold tests on a seventh of the labels (default); all scores every unread label once, and spends them all",
    )
    sub.add_argument("--new-round", action="store_true", help="spend a fresh test fold")

    sub = command("replay", "replay", "retrain the selected runs of both arms; non-zero if any differs")
    sub.add_argument("--round", type=int, metavar="N", help="default: the latest that was read")
    _placement_options(sub)

    sub = command("study", "study", "answer an open question on the development set; spends no test fold")
    sub.add_argument("study", choices=["labels", "recipe", "leakage", "shift"])
    sub.add_argument("--method", metavar="M", help=f"{_METHOD} (default: mean_teacher)")
    sub.add_argument("--preset", metavar="P", help="smoke, quick or full (default: quick)")
    sub.add_argument("--by", metavar="COLUMN", help="for shift: the day, run or lab to hold out (default: found)")
    _placement_options(sub)

    sub = command("classify", "classify_sample", "label new spectra")
    sub.add_argument("spectra", type=Path, nargs="+", metavar="FILE")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv or .parquet")
    _overwrite_option(sub)
    _model_options(sub)
    _classify_options(sub)
    _reading_options(sub)

    summary = "move a trained model between workspaces"
    actions = commands.add_parser("model", help=summary).add_subparsers(required=True, metavar="ACTION")
    sub = command("export", "export_model", "write a trained model as one file, without code", under=actions)
    sub.add_argument("--out", type=Path, required=True, metavar="FILE")
    _overwrite_option(sub)
    _model_options(sub)
    sub = command("import", "import_model", "add a model file to the workspace", dataset=False, under=actions)
    sub.add_argument("name", metavar="NAME", help="what `spms classify` will call it")
    sub.add_argument("file", type=Path, metavar="FILE")

    sub = command("report", "write_report", "write the evidence as one HTML file that opens offline")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE.html")
    sub.add_argument("--figures", type=Path, metavar="DIR", help="also write each chart as SVG, PDF, PNG and CSV")
    _overwrite_option(sub)

    sub = command("delete", "delete", "delete a dataset or an imported model; the ledger stays", dataset=False)
    sub.add_argument("name", metavar="NAME", help="the dataset or the model")
    sub.add_argument("--yes", action="store_true", help="do not ask")

    sub = command("sql", "sql", "run a read-only query and print CSV", dataset=False)
    sub.add_argument("query", metavar="QUERY")
    return parser


def _overwrite_option(parser: argparse.ArgumentParser) -> None:
    summary = "also replace a file that is no earlier output of this kind; never an input or a workspace's file"
    parser.add_argument("--overwrite", action="store_true", help=summary)


def _model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="M", help="default: the ensemble, else the best on the development set")
    parser.add_argument("--round", type=int, metavar="N", help="default: the latest that was read; smoke rounds last")


def _classify_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("composition")
    group.add_argument("--composition", type=Path, metavar="FILE", help="also write fractions, with intervals")
    group.add_argument("--time-bin", metavar="WIDTH", help="such as 15min, 1h or 1d (default: chosen from the times)")
    group.add_argument("--categories", metavar="MAP", help="merge classes by this map of the view `categories`")
    group = parser.add_argument_group("checks", "Each of these is recorded in a column of the output.")
    group.add_argument("--mass-scale", type=float, default=1.0, metavar="F", help="multiply a peak list's masses")
    group.add_argument("--intensity-scale", type=float, default=1.0, metavar="F", help="multiply all intensities")
    group.add_argument(
        "--accept",
        action="append",
        default=[],
        choices=["mass-axis", "intensity"],
        help="override this check's finding, and classify all the same",
    )


def _reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files")
    group.add_argument("--peaks", metavar="PATTERN", help="the peak columns, such as 'mz_*'")
    group.add_argument("--ignore", action="append", default=[], metavar="COLUMN", help="never take as a peak")
    group.add_argument("--first-mz", type=int, metavar="N", help="m/z of the first column of a headerless matrix")
    group.add_argument("--polarity", choices=["negative", "positive"], help="of m/z values without a sign")
    group.add_argument("--date-order", choices=["dmy", "mdy"], help="for dates such as 03/04/2010")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', for numbers such as 1,234")
    group.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, or a variable of a .mat or .npz file")
    group.add_argument("--missing-as-zero", action="store_true", help="take an absent peak column as not detected")


def _tuning_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", metavar="M", help=f"{_METHOD} (default: the open round's, else mean_teacher)")
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        dest="estimators",
        metavar="NAME=MODULE:FACTORY",
        help="also audit your own scikit-learn estimator, which FACTORY() returns; may be repeated",
    )
    parser.add_argument("--preset", metavar="P", help="smoke, quick or full (default: the open round's, else quick)")
    parser.add_argument("--models", metavar="A,B", help="default: the open round's, else all")
    parser.add_argument("--trials", type=_count, metavar="N", help="for each model; 0 keeps the untuned recipes")
    parser.add_argument("--margin", type=float, metavar="X", help="a difference of no practical effect (default: 0.01)")
    _placement_options(parser)


def _placement_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=_count, metavar="N", help="local processes (default: one a core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the fits on this Dask cluster")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, got {text!r}")
    return int(text)
