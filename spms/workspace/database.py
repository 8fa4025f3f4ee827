"""The workspace folder and its DuckDB file: short transactions under one lock, and migrations."""

import getpass
import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import pandas as pd
from filelock import FileLock
from platformdirs import user_data_path

from spms.errors import UserError
from spms.paths import ROOT

Connection = duckdb.DuckDBPyConnection

# No statement can reach a file or download an extension. One thread leaves the cores to the fits.
_CONFIG: dict[str, Any] = {"enable_external_access": False, "lock_configuration": True, "threads": 1}

log = logging.getLogger(__name__)


class WorkspaceBusy(UserError):
    """A program other than spms holds the DuckDB file."""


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
        self.root = Path(root or os.environ.get("SPMS_WORKSPACE") or user_data_path("spms")).resolve()
        self.path = self.root / "spms.duckdb"
        self.user = user or getpass.getuser()
        self.wait = wait
        self._guard = guard
        self.root.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.root / "spms.lock", poll_interval=0.004)
        self._waiting = self.root / "spms.waiting"  # touched by whoever waits for another program
        self._open = threading.local()  # the connection of this thread's outermost block
        self._migrate()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All of the block's statements are stored, or none."""
        self._guard()
        with self._transaction() as connection:
            yield connection

    def execute(self, sql: str, *parameters: Any) -> None:
        with self.transaction() as connection:
            connection.execute(sql, parameters).fetchall()

    def query(self, sql: str, *parameters: Any) -> pd.DataFrame:
        """Run a query on a connection that cannot write."""
        with self.locked(write=False) as connection:
            return connection.execute(sql, parameters).df()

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
        for attempt in count():
            with self._lock:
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
            self._waiting.touch()
            time.sleep(0.25)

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

    def _connect(self, *, write: bool) -> Connection | None:
        """None while another program holds the file."""
        try:
            return duckdb.connect(self.path, read_only=not write, config=_CONFIG)
        except duckdb.IOException as error:
            if any(sign in str(error) for sign in ("Could not set lock", "already open")):
                return None
            raise UserError(f"Cannot open the workspace's database: {error}") from error

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            # Closing the cursor rolls back whatever was not committed.
            with self.locked(write=True) as connection, connection.cursor() as cursor:
                cursor.begin()
                yield cursor
                cursor.commit()
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            raise UserError(f"Cannot write to the workspace {self.root}. Is its disk full? {error}") from error

    def _migrate(self) -> None:
        migrations = sorted((ROOT / "store" / "migrations").glob("*.sql"))
        views = (ROOT / "store" / "views.sql").read_text(encoding="utf-8")
        current = (len(migrations), hashlib.sha256(views.encode()).hexdigest())
        if self.path.exists() and self._format(len(migrations)) == current:
            return
        with self.locked(write=True):
            version, _ = self._format(len(migrations))  # another process may have been first
            with self._transaction() as connection:
                for migration in migrations[version:]:
                    connection.execute(migration.read_text(encoding="utf-8"))
                connection.execute(views)
                connection.execute("UPDATE store.format SET version = ?, views = ?", current)

    def _format(self, newest: int) -> tuple[int, str]:
        """The number of migrations applied, and the digest of the views."""
        try:
            ((version, views),) = self.rows("SELECT version, views FROM store.format")
        except duckdb.CatalogException:  # new, or stopped before its first commit
            return 0, ""
        if version > newest:
            raise UserError(
                f"The workspace {self.root} has format {version}, from a newer spms; this one reads up "
                f"to format {newest}. Upgrade spms to open it. Nothing was changed."
            )
        return version, views


def insert(connection: Connection, table: str, frame: pd.DataFrame, **constants: Any) -> None:
    """Append a frame, and columns that are the same in every row, to a table of the store. NaN is NULL."""
    if len(frame):
        connection.register("incoming", frame.assign(**constants))
        connection.execute(f"INSERT INTO store.{table} BY NAME SELECT * FROM incoming").fetchall()
        connection.unregister("incoming")


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
