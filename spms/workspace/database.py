"""The workspace folder and its DuckDB file: short transactions under one lock."""

import getpass
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NoReturn, Self

import duckdb
import pandas as pd
from filelock import FileLock

from spms.drafts import abandon, claims, clear_abandoned
from spms.errors import UserError
from spms.paths import ROOT
from spms.workspace import upgrade
from spms.workspace.layout import DATABASE, LOCK, STORED, WAITING, half_written, has_stored_work, log_of, workspace_root

Connection = duckdb.DuckDBPyConnection

# No statement can reach a file or download an extension. One thread leaves the cores to the fits.
_CONFIG: dict[str, Any] = {"enable_external_access": False, "lock_configuration": True, "threads": 1}
# DuckDB gives these no class of their own.
_HELD = re.compile("Could not set lock|already open")
_DAMAGE = re.compile("Corrupt database|not a valid DuckDB|Could not read enough bytes|Serialization Err")

log = logging.getLogger(__name__)


class WorkspaceBusy(UserError):
    """A connection that spms did not open holds the DuckDB file."""


class Damaged(UserError):
    """A file of the workspace is missing, or is not as it was written."""

    def __init__(self, path: Path, way_on: str = "") -> None:
        fault = "is damaged or cut off, so it was not used" if path.exists() else "is missing"
        super().__init__(f"{path} {fault}. Restore it from a backup{f', or {way_on}' if way_on else ''}.")


class Workspace:
    """A DuckDB writer locks out every other process, so no connection outlives one `with` block."""

    def __init__(
        self,
        root: Path | str | None = None,
        *,
        user: str | None = None,
        wait: bool = True,
        guard: Callable[[], None] = lambda: None,
    ) -> None:
        """With `wait`, outlast a program that holds the file; without, raise WorkspaceBusy.

        `guard` is called before every transaction, and raises to forbid it.
        """
        self.root = workspace_root(root)
        self.path = self.root / DATABASE
        self.user = user or getpass.getuser()
        self.wait = wait
        self._guard = guard
        self.root.mkdir(parents=True, exist_ok=True)
        needed = (self.root, self.path, self.root / LOCK)
        self.read_only = any(path.exists() and not os.access(path, os.W_OK) for path in needed)
        # Who cannot write cannot take the lock. DuckDB's own then keeps them apart from a writer.
        self._lock = nullcontext() if self.read_only else FileLock(self.root / LOCK, poll_interval=0.004)
        self._waiting = self.root / WAITING  # touched by whoever waits for another program
        self._open = threading.local()  # the connection of this thread's outermost block
        self._in_memory: upgrade.Schema | None = None  # that a read-only file of another format is brought to
        self._upgrade(upgrade.Schema.read(ROOT / "store"))
        self.clear_abandoned()

    def __eq__(self, other: object) -> bool:
        """By folder, so that the sessions of a server share what is cached for it."""
        return isinstance(other, Workspace) and other.root == self.root

    def __hash__(self) -> int:
        return hash(self.root)

    def guarded(self, guard: Callable[[], None]) -> Self:
        """The same workspace, with one more guard."""

        def both() -> None:
            self._guard()
            guard()

        other = copy(self)
        other._guard = both
        return other

    def check_writable(self) -> None:
        self._guard()
        if self.read_only:
            raise self._read_only_error()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All of the block's statements are stored, or none."""
        self._guard()
        # Closing the cursor rolls back whatever was not committed.
        with self.locked(write=True) as connection, connection.cursor() as cursor:
            cursor.begin()
            yield cursor
            cursor.commit()

    def try_to_insert(self, table: str, rows: pd.DataFrame) -> None:
        """For rows that only save work later, whoever asks. Where the file cannot be written now, nothing happens."""
        if not self.read_only and not getattr(self._open, "connection", None):
            with suppress(UserError, OSError, duckdb.Error), self._lock:
                if connection := self._connect(write=True):
                    with connection:
                        insert(connection, table, rows)

    def execute(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self.transaction() as connection:
            return connection.execute(sql, parameters).fetchall()

    def query(self, sql: str, *parameters: Any) -> pd.DataFrame:
        """Run a query on a connection that cannot write."""
        with self.locked(write=False) as connection:
            return connection.execute(sql, parameters).df()

    def select(self, sql: str, *parameters: Any) -> pd.DataFrame:
        """As `query`, for what a user typed: anything but one sound SELECT raises UserError."""
        try:
            if [each.type for each in duckdb.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise UserError("`spms sql` is read-only: give it one query, such as 'SELECT * FROM scores'.")
            return self.query(sql, *parameters)
        except duckdb.Error as error:
            raise UserError(str(error)) from error

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """As `query`, with Python values and None for NULL."""
        with self.locked(write=False) as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def locked(self, *, write: bool) -> Iterator[Connection]:
        """Nobody else reads or writes during the block, and its queries and transactions share one connection.

        Waiting for another program happens outside the lock, so that pages can still say why.
        """
        if connection := getattr(self._open, "connection", None):
            yield connection
            return
        if write and self.read_only:
            raise self._read_only_error()
        for attempt in count():
            with self._lock, self._explaining(write=write):
                if connection := self._connect(write=write):
                    self._open.connection = connection
                    try:
                        with connection:
                            yield connection
                    finally:
                        self._open.connection = None
                    return
            if not self.wait:
                raise WorkspaceBusy(self._held)
            if not attempt:
                log.warning("Waiting. %s", self._held)
            if not self.read_only:
                self._waiting.touch()
            time.sleep(0.25)

    def clear_abandoned(self) -> None:
        """Remove the files and folders of killed or deleted work, which no row refers to."""
        folders = [folder for folder in (self.root, *(self.root / name for name in STORED)) if claims(folder)]
        if folders and not self.read_only:
            with self.locked(write=False) as connection:  # no row arrives meanwhile
                used = stored_names(connection)
                for folder in folders:
                    clear_abandoned(folder, lambda path: path.stem in used)

    def check_no_one_waits(self) -> None:
        """Raise WorkspaceBusy if a job is waiting. A program that holds the file read-only stops only writers."""
        if self._waiting.exists() and time.time() - self._waiting.stat().st_mtime < 1:
            raise WorkspaceBusy(self._held)

    def exit_process(self, status: int) -> NoReturn:
        """End this process at once, but between transactions."""
        with self._lock:
            os._exit(status)

    @property
    def _held(self) -> str:
        return f"Another program, such as a notebook, has {self.path} open. Close its connection to go on."

    def _read_only_error(self) -> UserError:
        return UserError(
            f"The workspace {self.root} is read-only: it can be queried, reported and classified from. To change "
            "it, work on a copy of the folder that you may write to."
        )

    def _connect(self, *, write: bool) -> Connection | None:
        """None while another program holds the file."""
        if not self.path.exists():  # DuckDB would make an empty one, with an empty ledger
            raise self._damaged()
        try:
            if self._in_memory:
                return upgrade.in_memory(self.path, self._in_memory, _CONFIG)
            return duckdb.connect(self.path, read_only=not write, config=_CONFIG)
        except (duckdb.ConnectionException, duckdb.ResourceInUseException) as error:
            raise WorkspaceBusy(  # waiting would never end, since the caller holds the other connection
                f"This Python process, such as a notebook, has its own connection to {self.path} open. Close that "
                "connection to go on. Workspace().query(...) holds the file only while it runs."
            ) from error
        except duckdb.Error as error:
            if _HELD.search(str(error)):
                return None
            if "replaying WAL" in str(error):
                raise Damaged(log_of(self.path), "remove it and lose the last changes before a crash") from error
            if _DAMAGE.search(str(error)):
                raise self._damaged() from error
            raise UserError(f"Cannot open {self.path}: {str(error).splitlines()[0]}") from error

    def _damaged(self) -> Damaged:
        return Damaged(self.path, "start a new workspace in another folder")

    @contextmanager
    def _explaining(self, *, write: bool) -> Iterator[None]:
        """DuckDB checks each block as it reads it, so damage can come to light in any statement."""
        try:
            yield
        except duckdb.Error as error:
            if _DAMAGE.search(str(error)):
                raise self._damaged() from error
            if write and isinstance(error, duckdb.IOException | duckdb.TransactionException | duckdb.FatalException):
                raise UserError(f"Cannot write to the workspace {self.root}. Is its disk full? {error}") from error
            raise

    def _upgrade(self, schema: upgrade.Schema) -> None:
        with self._lock, self._explaining(write=True):
            if not self.path.exists() and not has_stored_work(self.root):
                if self.read_only:
                    raise UserError(f"{self.root} holds no workspace, and is read-only. Choose another folder.")
                upgrade.rewrite(self.path, schema)
        with self.locked(write=False) as connection:
            if schema.is_that_of(connection, self.root):
                return
        if self.read_only:
            self._in_memory = schema
            return
        with self.locked(write=True) as connection:
            if not schema.is_that_of(connection, self.root):  # another process may have been first
                connection.execute("CHECKPOINT")
                connection.close()
                for path in half_written(self.root):
                    abandon(path)
                upgrade.rewrite(self.path, schema)


def insert(connection: Connection, table: str, frame: pd.DataFrame, **constants: Any) -> None:
    """Append a frame, and columns that are the same in every row, to a table of the store. NaN is NULL."""
    if len(frame):
        connection.register("incoming", frame.assign(**constants))
        connection.execute(f"INSERT INTO store.{table} BY NAME SELECT * FROM incoming").fetchall()
        connection.unregister("incoming")


def stored_names(connection: Connection) -> set[str]:
    """Of the files and folders that rows refer to, without their endings."""
    return {name for query in STORED.values() for (name,) in connection.execute(query).fetchall()}


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
