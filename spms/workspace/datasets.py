"""Saving and loading datasets, which never change once saved, and their maps from class to category."""

import json
import uuid
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import load_npz, save_npz

from spms.data.dataset import FINGERPRINTS, Dataset
from spms.data.filter import Filter
from spms.data.fingerprint import fingerprints
from spms.data.peaks import PeakAxis
from spms.errors import UserError
from spms.workspace.database import Connection, Workspace, insert, now
from spms.workspace.files import storing, verify

MAX_NAME = 80
_ABOUT = ("peaks", "filter", "grouped_by", "simulated", "reading_notes", "grouping_note")  # the fields in about.json


def save_dataset(workspace: Workspace, name: str, dataset: Dataset) -> None:
    """Files first, then the row that makes them count. The name never becomes part of a path."""
    identity = uuid.uuid4().hex
    folder = dataset_folder(workspace, identity)
    record = {
        "id": identity,
        "name": name,
        "created_at": now(),
        "created_by": workspace.user,
        "simulated": dataset.simulated,
        "labeled": int(dataset.labeled.sum()),
        "unlabeled": int(dataset.pool.sum()),
        "classes": len(dataset.class_sizes),
        "peaks": len(dataset.peaks),
        "grouped_by": dataset.grouped_by,
        "fingerprint": dataset.fingerprint,
    }
    counts = dataset.filter_counts[["rule", "label", "dropped"]].replace({"label": {"": None}})
    with storing(workspace, folder, partial(_write, dataset=dataset)) as connection:
        check_name(connection, name)
        insert(connection, "datasets", pd.DataFrame([record]))
        insert(connection, "filter_counts", counts, dataset_id=identity)


def check_name(connection: Connection, name: str) -> None:
    """Datasets and imported models share their names, since `classify` takes either."""
    if not name.strip() or name != name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise UserError(f"A name has 1 to {MAX_NAME} printable characters and no space at either end, got {name!r}.")
    for table, kind in (("datasets", "A dataset"), ("imported_models", "An imported model")):
        if connection.execute(f"SELECT 1 FROM store.{table} WHERE name = ?", [name]).fetchall():
            raise UserError(f"{kind} named {name!r} exists, and is never replaced. Choose another name.")


def dataset_names(workspace: Workspace) -> list[str]:
    return [name for (name,) in workspace.rows("SELECT name FROM datasets")]


def dataset_ids(workspace: Workspace) -> dict[str, str]:
    """By name, newest first."""
    return dict(workspace.rows("SELECT name, id FROM store.datasets ORDER BY created_at DESC"))


def is_simulated(workspace: Workspace, name: str) -> bool:
    return bool(workspace.rows("FROM store.datasets WHERE name = ? AND simulated", name))


def dataset_id(workspace: Workspace, name: str) -> str:
    known = dataset_ids(workspace)
    if name not in known:
        others = f"It holds: {', '.join(sorted(known))}." if known else "Import one with `spms import`."
        raise UserError(f"The workspace {workspace.root} has no dataset named {name!r}. {others}")
    return known[name]


def load_dataset(workspace: Workspace, name: str) -> Dataset:
    """The dataset, shared with other callers in this process: do not change it."""
    return _load(workspace, dataset_id(workspace, name))


def dataset_folder(workspace: Workspace, identity: str) -> Path:
    return workspace.root / "datasets" / identity


def category_maps(workspace: Workspace, dataset: str) -> dict[str, dict[str, str]]:
    """The dataset's saved maps from class to category, by name."""
    maps: dict[str, dict[str, str]] = {}
    sql = "SELECT map, label, category FROM categories WHERE dataset = ? ORDER BY map"
    for name, label, category in workspace.rows(sql, dataset):
        maps.setdefault(name, {})[label] = category
    return maps


def save_categories(workspace: Workspace, name: str, map_name: str, categories: dict[str, str]) -> None:
    """Save, or replace, a named map from a dataset's classes to broader categories."""
    identity = dataset_id(workspace, name)
    rows = pd.DataFrame({"label": list(categories), "category": list(categories.values())})
    with workspace.transaction() as connection:
        connection.execute("DELETE FROM store.categories WHERE dataset_id = ? AND map = ?", [identity, map_name])
        insert(connection, "categories", rows, dataset_id=identity, map=map_name)


def _write(folder: Path, dataset: Dataset) -> None:
    folder.mkdir(parents=True)
    save_npz(folder / "spectra.npz", dataset.x, compressed=False)
    dataset.particles.to_parquet(folder / "particles.parquet")
    dataset.metadata.to_parquet(folder / "metadata.parquet")
    about = {name: getattr(dataset, name) for name in _ABOUT}
    about.update(peaks=dataset.peaks.names, filter=asdict(dataset.filter))
    (folder / "about.json").write_text(json.dumps(about), encoding="utf-8")


@lru_cache(maxsize=3)
def _load(workspace: Workspace, identity: str) -> Dataset:
    folder = dataset_folder(workspace, identity)
    way_on = "import the spectra again under another name"
    verify(workspace, folder, way_on, lambda: _agrees_with_its_row(workspace, identity, _read(folder)))
    return _read(folder)


def _agrees_with_its_row(workspace: Workspace, identity: str, dataset: Dataset) -> bool:
    """For format 1, without checksums. The spectra's file has one of its own, and the rest must follow from them."""
    row = workspace.rows("SELECT fingerprint, grouped_by, simulated FROM store.datasets WHERE id = ?", identity)
    particles = dataset.particles
    return bool(
        row == [(dataset.fingerprint, dataset.grouped_by, dataset.simulated)]
        # Another processor may round a rare height to the other side of a step.
        and np.mean(fingerprints(dataset.x, dataset.peaks)[:, 0] == particles["identity"]) > 0.9999
        and np.mean(fingerprints(dataset.x, dataset.peaks, anonymous=True) == particles[FINGERPRINTS].to_numpy())
        > 0.9999
        and np.array_equal(dataset.filter.dropped_by(particles), particles["dropped_by"])
        and np.allclose(dataset.x.sum(axis=1), particles["signal"], atol=0)
        and len(dataset.metadata) in (0, len(particles))
    )


def _read(folder: Path) -> Dataset:
    about = json.loads((folder / "about.json").read_text(encoding="utf-8"))
    rules = Filter(**about["filter"])
    about.update(peaks=PeakAxis(about["peaks"]), filter=rules, reading_notes=tuple(about["reading_notes"]))
    particles, metadata = (pd.read_parquet(folder / f"{name}.parquet") for name in ("particles", "metadata"))
    # Parquet forgets the rules that dropped nothing.
    particles["dropped_by"] = particles["dropped_by"].cat.set_categories(["", *rules.failures(particles)])
    return Dataset(load_npz(folder / "spectra.npz"), particles, metadata, **about)
