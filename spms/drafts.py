"""The one way to write a file: it appears whole or not at all, and what a killed process leaves can be cleared.

Work in progress has a claim beside it, a file that its process keeps locked. The lock goes when the process does,
so a claim that can be locked marks something abandoned.
"""

import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock

from spms.errors import UserError

_CLAIM, _DRAFT = ".spms-claim", ".spms-draft"


def write_whole(path: Path, content: bytes | IO[bytes]) -> None:
    """The file gets all of the content, or stays as it was."""
    with writing(path), drafted(path) as draft, draft.open("xb") as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave the name without the content


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure under the name that the user knows, which is not the draft's."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror or error}.") from error


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Where to write the file that replaces `path` if the block ends well. A link at `path` is followed, and stays."""
    target = path.resolve()
    folder = target.with_name(f".{uuid.uuid4().hex}{_DRAFT}")  # a database writes its log beside itself
    with claimed(folder):
        folder.mkdir()
        try:
            yield (draft := folder / "partial")
            _copy_rights(target, draft)
            draft.replace(target)
        finally:
            _remove(folder)


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Mark a file or folder as this process's work in progress. If the block fails, the work is removed."""
    try:
        with FileLock(_claim(path)):
            yield
    except Exception:
        _remove(path)
        _remove(_claim(path))
        raise
    _remove(_claim(path))  # Ctrl-C leaves it, since the work may have been committed a moment before


def abandon(path: Path) -> None:
    """Leave it to `clear_abandoned`, as if its writer had been killed."""
    if path.exists():
        _claim(path).touch()


def clear_abandoned(folder: Path, in_use: Callable[[Path], bool] = lambda path: path.suffix != _DRAFT) -> None:
    """Remove what dead processes claimed in the folder, unless it came into use. By default only drafts go."""
    for claim in claims(folder):
        with suppress(OSError):  # its process lives (filelock's Timeout), or it is another user's
            with FileLock(claim, timeout=0):
                if not in_use(path := claim.with_name(claim.stem[1:])):
                    _remove(path)
            claim.unlink()


def claims(folder: Path) -> list[Path]:
    return list(folder.glob(f".[0-9a-f.][0-9a-f]*{_CLAIM}"))


def _copy_rights(earlier: Path, draft: Path) -> None:
    """Whoever could write the earlier file can write the new one, as far as this user may see to that."""
    with suppress(OSError):  # there is no earlier file, or the file system has no modes
        shutil.copymode(earlier, draft)
        if sys.platform != "win32":
            os.chown(draft, -1, earlier.stat().st_gid)
            os.chown(draft, earlier.stat().st_uid, -1)


def _claim(path: Path) -> Path:
    return path.with_name(f".{path.name}{_CLAIM}")


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
