"""Making a command's Python call, and printing its result. Only a few commands do more than that."""

import csv
import inspect
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spms
from spms.errors import UserError
lazy from spms.data.export import table_bytes
lazy from spms.workspace.deleting import consequences


def run(call: str, arguments: dict[str, Any]) -> int:
    """The exit status. `call` is a public name of `spms`, and `arguments` are its keywords."""
    special: dict[str, Callable[..., None]] = {"simulate": _simulate, "delete": _delete, "sql": _sql}
    if call in special:
        special[call](**arguments)
        return 0
    if (
        call == "classify_sample"
        and (arguments["time_bin"] or arguments["categories"])
        and not arguments["composition"]
    ):
        raise UserError("--time-bin and --categories shape the composition. Name its file with --composition.")
    if "estimators" in arguments:
        arguments |= _models(arguments["models"], arguments["estimators"])
    if (result := _call(call, **arguments)) is None:
        return 0
    print(result.text)
    for warning in result.warnings:  # those of an import are part of its summary
        print(f"Warning: {warning}", file=sys.stdout if call == "import_dataset" else sys.stderr)
    return int(call == "replay" and not result.exact)


def _call(call: str, /, **arguments: Any) -> Any:
    """Without the wrapper that rewords messages for Python."""
    return inspect.unwrap(getattr(spms, call))(**arguments)


def _models(models: str | None, given: list[str]) -> dict[str, Any]:
    """The values of --model as keywords. One without "=" names models of spms, as --models does."""
    own = [each.split("=", 1) for each in given if "=" in each]
    others = [each for each in (models, *(each for each in given if "=" not in each)) if each is not None]
    if len(dict(own)) < len(own) or ":" in "".join(others):
        raise UserError("Give each of your estimators a name of its own, as in --model mine=package.module:factory.")
    if own:
        sys.path.insert(0, str(Path.cwd()))  # as `python -m` does
    return {"models": ",".join(others) if others else None, "estimators": dict(own)}


def _simulate(folder: Path, **arguments: Any) -> None:
    for name, table in zip(("labeled", "unlabeled"), _call("simulate", folder=folder, **arguments), strict=True):
        print(f"Wrote {len(table):,} simulated spectra to {folder / name}.csv")


def _delete(name: str, yes: bool, workspace: Path | None) -> None:
    place = spms.Workspace(workspace)
    if not yes:
        print(f"{consequences(place, name)}\nType its name to go on: ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip() != name:
            raise UserError("That is not its name, so nothing was deleted. In a script, pass --yes.")
    print(_call("delete", name=name, workspace=place).text)


def _sql(**arguments: Any) -> None:
    # Arrow quotes every text cell, which a shell script would have to undo.
    cells = csv.reader(io.StringIO(table_bytes(_call("sql", **arguments), ".csv").decode(), newline=""))
    csv.writer(sys.stdout, lineterminator="\n").writerows(cells)
