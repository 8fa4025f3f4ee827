"""The files and folders beside the database: stored with a checksum, and never used without a look at it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from spms.drafts import claimed
from spms.errors import UserError
from spms.workspace.database import Connection, Damaged, Workspace, insert


@contextmanager
def storing(workspace: Workspace, path: Path, write: Callable[[Path], object]) -> Iterator[Connection]:
    """Write a file or folder, then open the transaction whose rows make it count.

    If that fails, the files go. If the process is killed, the next one to open the workspace removes them.
    """
    workspace.check_writable()
    path.parent.mkdir(exist_ok=True)
    with claimed(path):
        write(path)
        checksums = _checksums(workspace, path)
        with workspace.transaction() as connection:
            yield connection
            connection.execute("DELETE FROM store.checksums WHERE item = ?", [_name(workspace, path)])
            insert(connection, "checksums", checksums)


def verify(workspace: Workspace, path: Path, way_on: str, vouch: Callable[[], bool], *, record: bool = True) -> None:
    """Raise Damaged unless a file or folder is as it was stored. `way_on` follows "Restore it from a backup, or".

    Format 1 kept no checksums. For such a file `vouch` says whether it agrees with the database's rows, and if it
    does, its checksum is recorded. Without `record` it is not, since `vouch` has looked at a part only.
    """
    recorded = workspace.rows("SELECT file, sha256 FROM store.checksums WHERE item = ?", _name(workspace, path))
    for name, checksum in recorded:
        if not (file := workspace.root / name).is_file() or _sha256(file) != checksum:
            raise Damaged(file, way_on)
    if recorded:
        return
    try:
        sound = vouch()
    except UserError, PermissionError, MemoryError, ImportError:  # no fault of this file
        raise
    except Exception as error:  # on a damaged file, the libraries raise errors of every class
        raise Damaged(path, way_on) from error
    if not sound:
        raise Damaged(path, way_on)
    if record:
        workspace.try_to_insert("checksums", _checksums(workspace, path))


def _checksums(workspace: Workspace, path: Path) -> pd.DataFrame:
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]  # a file manager may leave hidden ones
    rows = [(_name(workspace, path), _name(workspace, file), _sha256(file)) for file in files]
    return pd.DataFrame(rows, columns=["item", "file", "sha256"])


def _name(workspace: Workspace, path: Path) -> str:
    return path.relative_to(workspace.root).as_posix()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
