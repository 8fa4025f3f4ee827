"""What a command may write over: an earlier output of the same kind, and with --overwrite any file but its own."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spms.drafts import clear_abandoned
from spms.errors import UserError
from spms.workspace.layout import owner_of, workspace_root


@dataclass(frozen=True)
class Output:
    path: Path
    option: str  # that named it
    kind: str  # follows "an earlier"
    is_earlier: Callable[[Path], bool]  # judges the content of a file that is already there
    makes_folder: bool = False


def check_outputs(
    outputs: Sequence[Output], root: Path | None, inputs: Sequence[Path] = (), *, overwrite: bool
) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy something."""
    taken = dict.fromkeys(map(_identity, inputs), "an input")
    for output in outputs:
        path, other = output.path, f"Choose another {output.option}"
        if workspace := owner_of(path, workspace_root(root)):
            raise UserError(f"{path} is among the files of the workspace {workspace}, so it is not written. {other}.")
        if (identity := _identity(path)) in taken:
            raise UserError(f"{path} is {taken[identity]}, and would be replaced. {other}.")
        taken[identity] = f"given to {output.option}"
        if obstacle := _obstacle(output):
            raise UserError(f"{path} cannot be written: {obstacle}. {other}.")
        if not overwrite and path.exists() and path.stat().st_size and not output.is_earlier(path):
            raise UserError(
                f"{path} exists and is not an earlier {output.kind} as spms wrote it, so it was left alone. "
                f"{other}, or pass --overwrite."
            )
    for folder in {output.path.resolve().parent for output in outputs}:
        clear_abandoned(folder)


def opens_with(pattern: bytes) -> Callable[[Path], bool]:
    """A test of whether a file's first 64 kB match the regular expression."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(2**16), re.DOTALL) is not None

    return matches


def _identity(path: Path) -> object:
    """The same for every name of a file, be it a link or another spelling."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _obstacle(output: Output) -> str:
    target = output.path.resolve()
    if output.path.exists() and not output.path.is_file():
        return "it is a folder" if output.path.is_dir() else "it is not a regular file"
    if target.exists() and not os.access(target, os.W_OK):
        return "it is read-only"
    folder = next(each for each in target.parents if each.exists() or not output.makes_folder)
    if not folder.is_dir():
        return f"there is no folder {folder}"
    return "" if os.access(folder, os.W_OK) else f"the folder {folder} is read-only"
