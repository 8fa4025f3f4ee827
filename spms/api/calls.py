"""What the public calls share: the forms of their arguments, their results, and how they speak to a Python caller."""

import os
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import wraps
from numbers import Integral
from pathlib import Path

import pandas as pd

from spms.api.wording import in_python
from spms.errors import UserError
from spms.workspace.database import Workspace

type File = str | os.PathLike[str]
type Where = Workspace | File | None


class FileCheckWarning(UserWarning):
    """A check of the spectra found something that does not stop the job."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary:
    """What a call did. It shows as the text that its command prints."""

    text: str
    warnings: Sequence[Warning] = ()

    def __repr__(self) -> str:
        return in_python(self.text)


def public[**Arguments, Result](call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Reword the call's errors for Python, and issue its result's warnings. The command line unwraps it."""

    @wraps(call)
    def from_python(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            result = call(*args, **kwargs)
        except UserError as error:
            error.args = (in_python(str(error)),)
            raise
        if isinstance(result, Summary):
            issue(result.warnings, stacklevel=3)
        return result

    return from_python


def issue(found: Sequence[Warning], *, stacklevel: int) -> None:
    for each in found:
        warnings.warn(in_python(str(each)), type(each), stacklevel)


def as_path(file: File) -> Path:
    return Path(os.path.expanduser(file))  # noqa: PTH111 (Path's own refuses a name such as ~$book.xlsx)


def folder_of(workspace: Where) -> Path | None:
    return workspace.root if isinstance(workspace, Workspace) else Path(workspace) if workspace else None


def opened(workspace: Where) -> Workspace:
    return workspace if isinstance(workspace, Workspace) else Workspace(folder_of(workspace))


def as_tuple(names: str | Sequence[str]) -> tuple[str, ...]:
    """One name is not a sequence of letters."""
    return (names,) if isinstance(names, str) else tuple(names)


def check_choice(keyword: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"`{keyword}` is one of {', '.join(map(repr, choices))}, got {value!r}.")


def check_counts(**counts: int | None) -> None:
    for keyword, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and count >= 0):
            raise UserError(f"`{keyword}` is a whole number from 0 up, got {count!r}.")


def marked(table: pd.DataFrame, *, simulated: bool, smoke: bool) -> pd.DataFrame:
    """A table travels without the text that says so."""
    return table.assign(**{name: True for name, mark in (("simulated", simulated), ("smoke", smoke)) if mark})


def marked_text(text: str, *, simulated: bool) -> str:
    return f"Simulated data. {text}" if simulated else text
