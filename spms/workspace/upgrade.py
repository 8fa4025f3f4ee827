"""Bringing a database to the present format. That is done on a copy, so that the file itself is never half changed."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import duckdb

from spms.drafts import drafted, writing
from spms.errors import UserError
from spms.workspace.layout import log_of

_STORAGE = "v1.0.0"  # the oldest DuckDB that can open the file


@dataclass(frozen=True)
class Schema:
    migrations: tuple[str, ...]
    views: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        scripts = sorted((folder / "migrations").glob("*.sql"))
        *migrations, views = (path.read_text(encoding="utf-8") for path in (*scripts, folder / "views.sql"))
        return cls(tuple(migrations), views)

    @property
    def format(self) -> tuple[int, str]:
        """The number of migrations, and the digest of the views."""
        return len(self.migrations), hashlib.sha256(self.views.encode()).hexdigest()

    def is_that_of(self, connection: duckdb.DuckDBPyConnection, workspace: Path) -> bool:
        """A newer format is refused."""
        version, _ = found = _format(connection)
        if version > len(self.migrations):
            raise UserError(
                f"The workspace {workspace} has format {version}, from a newer spms; this one reads up "
                f"to format {len(self.migrations)}. Upgrade spms to open it. Nothing was changed."
            )
        return found == self.format


def rewrite(path: Path, schema: Schema) -> None:
    """Replace the file with an upgraded copy, or make a new one. The caller checkpoints it, and keeps others out."""
    config: dict[str, Any] = {"storage_compatibility_version": _STORAGE, "threads": 1}
    with writing(path), drafted(path) as draft:
        with duckdb.connect(draft, config=config) as connection:
            _fill(connection, path, schema)
            connection.execute("CHECKPOINT")  # closing would pass over a failure
        # A log that a crash cut off in its first change outlives a checkpoint, and would bar the new file.
        log_of(path).unlink(missing_ok=True)


def in_memory(path: Path, schema: Schema, config: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    """A connection that cannot write, to an upgraded copy of a file that cannot be written."""
    written = tuple(file.stat().st_mtime_ns for file in sorted(path.parent.glob(f"{path.name}*")))
    cursor = _copy(path, schema, tuple(config.items()), written).cursor()
    return cursor.execute("BEGIN TRANSACTION READ ONLY")


@lru_cache(maxsize=1)
def _copy(
    path: Path, schema: Schema, settings: tuple[tuple[str, Any], ...], written: tuple[int, ...]
) -> duckdb.DuckDBPyConnection:
    """Made again once the file's owner has `written` to it."""
    connection = duckdb.connect(config={"temp_directory": ""})
    _fill(connection, path, schema)
    for name, value in sorted(settings, key=lambda setting: setting[0] == "lock_configuration"):
        connection.execute(f"SET {name} = {value}")
    return connection


def _fill(connection: duckdb.DuckDBPyConnection, source: Path, schema: Schema) -> None:
    if source.exists():
        ((target,),) = connection.execute("SELECT current_database()").fetchall()
        literal = str(source).replace("'", "''")  # ATTACH takes no parameter
        connection.execute(f"ATTACH '{literal}' AS old (READ_ONLY); COPY FROM DATABASE old TO \"{target}\"; DETACH old")
    version, _ = _format(connection)
    connection.begin()
    for script in (*schema.migrations[version:], schema.views):
        connection.execute(script)
    connection.execute("UPDATE store.format SET version = ?, views = ?", schema.format)
    connection.commit()


def _format(connection: duckdb.DuckDBPyConnection) -> tuple[int, str]:
    try:
        ((version, views),) = connection.execute("SELECT version, views FROM store.format").fetchall()
    except duckdb.CatalogException:  # new
        return 0, ""
    return version, views
