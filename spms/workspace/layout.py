"""Where a workspace is, and which files are its own. Nothing here opens one."""

import os
from pathlib import Path

from platformdirs import user_data_path

DATABASE, LOCK, WAITING = "spms.duckdb", "spms.lock", "spms.waiting"
STORED = {  # each folder of stored work, and the query for the names in it that count
    "datasets": "SELECT id FROM store.datasets",
    "fits": "SELECT DISTINCT key FROM store.fits",
    "models": "SELECT id FROM store.imported_models UNION "
    "SELECT id FROM store.rounds WHERE dataset_id IN (SELECT id FROM store.datasets)",
}
_ID = "[0-9a-f]" * 24  # how the name of any stored work begins
_OWN = (DATABASE, f"{DATABASE}.wal", f"{DATABASE}.tmp", LOCK, WAITING, "jobs", *STORED)


def workspace_root(given: Path | str | None) -> Path:
    """A leading ~ is the home folder, as in a shell, unless a folder of that very name is there."""
    root = Path(given or os.environ.get("SPMS_WORKSPACE") or user_data_path("spms"))
    return (root if root.exists() else root.expanduser()).resolve()


def log_of(database: Path) -> Path:
    """DuckDB's write-ahead log. It exists during a change, and after a crash."""
    return Path(f"{database.resolve()}.wal")


def has_stored_work(root: Path) -> bool:
    """A user's own files, in a folder that happens to be called `datasets` or `models`, do not count."""
    return any(any(root.glob(f"{name}/{_ID}*")) for name in STORED)


def half_written(root: Path) -> list[Path]:
    """What killed commands left in format 1, which made no claims: drafts, and datasets without their last file."""
    drafts = [path for name in STORED for path in root.glob(f"{name}/.{_ID}*.partial")]
    return [*drafts, *(folder for folder in root.glob(f"datasets/{_ID}*") if not (folder / "about.json").exists())]


def owner_of(path: Path, root: Path) -> Path | None:
    """The workspace that a file belongs to, or would if it were made: the one at `root`, or any other above it."""
    spellings = (path.resolve(), path.parent.resolve() / path.name)  # of a link, both its target and its place
    above = [folder for place in spellings for folder in place.parents if (folder / DATABASE).exists()]
    for workspace in dict.fromkeys([root, *above]):
        own = [(workspace / name).resolve() for name in _OWN]
        if any(_folded(place).is_relative_to(_folded(each)) for place in spellings for each in own):
            return workspace
        if path.is_file() and path.stat().st_nlink > 1:
            files = (file for each in own for file in (each, *each.rglob("*")))
            if any(file.exists() and file.samefile(path) for file in files):
                return workspace
    return None


def _folded(path: Path) -> Path:
    """The file systems of macOS and Windows ignore case."""
    return Path(str(path).casefold())
