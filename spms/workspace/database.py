"""The workspace folder and its DuckDB file: short transactions under one lock, and migrations."""

import getpass
import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from filelock import FileLock
from platformdirs import user_data_path

from spms.errors import UserError
from spms.paths import ROOT

Connection = duckdb.DuckDBPyConnection

# No statement can reach a file or download an extension. One thread leaves the cores to the fits.
_CONFIG: dict[str, Any] = {"enable_external_access": False, "lock_configuration": True, "threads": 1}
_HELD = "Another program, such as a notebook, has {path} open. Close its connection to go on."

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
        self.lock = FileLock(self.root / "spms.lock")
        self._migrate()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """All of the block's statements are stored, or none."""
        self._guard()
        with self._write() as connection:
            yield connection

    def execute(self, sql: str, *parameters: Any) -> None:
        with self.transaction() as connection:
            connection.execute(sql, parameters).fetchall()

    def query(self, sql: str, *parameters: Any) -> pd.DataFrame:
        """Run a query on a connection that cannot write."""
        with self._connect(read_only=True) as connection:
            return connection.execute(sql, parameters).df()

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """As `query`, with Python values and None for NULL."""
        with self._connect(read_only=True) as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def _write(self) -> Iterator[Connection]:
        try:
            with self._connect(read_only=False) as connection:
                connection.begin()
                yield connection
                connection.commit()
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            raise UserError(f"Cannot write to the workspace {self.root}. Is its disk full? {error}") from error

    @contextmanager
    def _connect(self, *, read_only: bool) -> Iterator[Connection]:
        told = False
        while True:
            with self.lock.acquire(poll_interval=0.004):
                try:
                    connection = duckdb.connect(self.path, read_only=read_only, config=_CONFIG)
                except duckdb.IOException as error:
                    if not any(sign in str(error) for sign in ("Could not set lock", "already open")):
                        raise UserError(f"Cannot open the workspace's database: {error}") from error
                else:
                    with connection:
                        yield connection
                    return
            if not self.wait:
                raise WorkspaceBusy(_HELD.format(path=self.path))
            if not told:
                log.warning("Waiting. %s", _HELD.format(path=self.path))
                told = True
            time.sleep(0.25)

    def _migrate(self) -> None:
        migrations = sorted((ROOT / "store" / "migrations").glob("*.sql"))
        views = (ROOT / "store" / "views.sql").read_text(encoding="utf-8")
        current = (len(migrations), hashlib.sha256(views.encode()).hexdigest())
        with self.lock.acquire(poll_interval=0.004):
            version, digest = self._format()
            if version > len(migrations):
                raise UserError(
                    f"The workspace {self.root} has format {version}, from a newer spms; this one reads up "
                    f"to format {len(migrations)}. Upgrade spms to open it. Nothing was changed."
                )
            if (version, digest) == current:
                return
            with self._write() as connection:
                for migration in migrations[version:]:
                    connection.execute(migration.read_text(encoding="utf-8"))
                connection.execute(views)
                connection.execute("UPDATE store.format SET version = ?, views = ?", current)

    def _format(self) -> tuple[Any, ...]:
        if not self.path.exists():
            return 0, ""
        try:
            return self.rows("SELECT version, views FROM store.format")[0]
        except duckdb.CatalogException:  # created, but stopped before its first commit
            return 0, ""


def insert(connection: Connection, table: str, frame: pd.DataFrame, **constants: Any) -> None:
    """Append a frame, and columns that are the same in every row, to a table of the store. NaN is NULL."""
    if len(frame):
        connection.register("incoming", frame.assign(**constants))
        connection.execute(f"INSERT INTO store.{table} BY NAME SELECT * FROM incoming").fetchall()
        connection.unregister("incoming")


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
