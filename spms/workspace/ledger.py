"""What the ledger keeps of each test fold, and which particles it recognizes by that."""

import io
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.copies import Copies, copies_of
from spms.data.dataset import FINGERPRINTS, Dataset
from spms.data.peaks import PeakAxis
from spms.data.sketch import N_TALLEST, Sketch, sketch
from spms.stats import N_FOLDS
from spms.workspace.database import Damaged, Workspace, insert
from spms.workspace.datasets import load_dataset

Rows = NDArray[np.int64]

TEST = N_FOLDS  # the fold number of a test row

_COLUMNS, _HEIGHTS = ([f"{kind}_{rank}" for rank in range(N_TALLEST)] for kind in ("column", "height"))
_FOUND = WeakKeyDictionary[Dataset, dict[str, Copies]]()  # by round, since neither ever changes


def sketch_record(round_id: str, dataset: Dataset, test: Rows) -> pd.DataFrame:
    """The row of `store.sketches` for these rows of the dataset."""
    particles = dataset.particles.iloc[test]
    fold = sketch(dataset.x[test], dataset.peaks, particles.assign(file=0))
    parts = [
        fold.particles.assign(row=test, label=""),
        particles[FINGERPRINTS].reset_index(drop=True),
        pd.DataFrame(fold.columns, columns=_COLUMNS),
        pd.DataFrame(fold.heights, columns=_HEIGHTS),
    ]
    table = pd.concat(parts, axis=1)
    table.attrs = {"peaks": list(fold.peaks), "measured": fold.measured.tolist()}
    return pd.DataFrame({"round_id": [round_id], "sketch": [table.to_parquet(compression="zstd")]})


def keep_sketches(workspace: Workspace, identity: str) -> None:
    """Before a dataset is deleted: store what its folds of format 1 lack, while their spectra are still there."""
    lacking = "dataset_id = ? AND state <> 'sealed' AND id NOT IN (SELECT round_id FROM store.sketches)"
    for round_id in _rounds(workspace, lacking, identity):
        if (record := _from_its_dataset(workspace, round_id)) is not None:
            with workspace.transaction() as connection:
                insert(connection, "sketches", record)


def spent_rounds(workspace: Workspace) -> list[str]:
    """The frozen and read ones, of deleted datasets too."""
    return _rounds(workspace, "state <> 'sealed'")


def unread_rounds(workspace: Workspace) -> list[str]:
    """Without those of deleted datasets, which never will be read."""
    return _rounds(workspace, "state <> 'read' AND dataset_id IN (SELECT id FROM store.datasets)")


def frozen_before(workspace: Workspace, round_id: str) -> list[str]:
    return _rounds(workspace, "frozen_at < (SELECT frozen_at FROM store.rounds WHERE id = ?)", round_id)


def fingerprints_of(workspace: Workspace, round_ids: list[str]) -> NDArray[np.uint64]:
    """Of the spectra in these rounds' test folds."""
    listed = workspace.query("SELECT fingerprint FROM store.ledger WHERE list_contains(?, round_id)", round_ids)
    return listed["fingerprint"].to_numpy(np.uint64)


def recognized(workspace: Workspace, dataset: Dataset, round_ids: list[str]) -> Copies:
    """The dataset's rows whose particles are in the test fold of one of these rounds."""
    particles, found = dataset.particles, _FOUND.setdefault(dataset, {})
    fingerprints = particles[FINGERPRINTS].to_numpy(np.uint64)
    own = cache(lambda: sketch(dataset.x, dataset.peaks, particles))
    sure, likely = np.zeros(len(particles), dtype=bool), np.zeros(len(particles), dtype=bool)
    for round_id in round_ids:
        if round_id not in found:
            found[round_id] = _in_fold(workspace, round_id, own, fingerprints, dataset)
        sure[found[round_id].sure], likely[found[round_id].likely] = True, True
    surely = dataset.sure_copies
    return Copies(
        np.flatnonzero(np.isin(surely, surely[sure])),
        np.flatnonzero(particles["duplicate"].isin(particles["duplicate"][likely])),
    )


def recognized_among(
    workspace: Workspace, spectra: Sketch, fingerprints: NDArray[np.uint64], round_ids: list[str]
) -> Rows:
    """As `recognized`, for spectra that are of no dataset."""
    found = [_in_fold(workspace, each, lambda: spectra, fingerprints, None) for each in round_ids]
    return np.unique(np.concatenate([np.zeros(0, np.int64), *(each.likely for each in found)]))


def _rounds(workspace: Workspace, condition: str, *parameters: str) -> list[str]:
    return [each for (each,) in workspace.rows(f"SELECT id FROM store.rounds WHERE {condition}", *parameters)]


def _in_fold(
    workspace: Workspace,
    round_id: str,
    spectra: Callable[[], Sketch],
    fingerprints: NDArray[np.uint64],
    dataset: Dataset | None,
) -> Copies:
    listed = fingerprints_of(workspace, [round_id])
    found = Copies(np.zeros(0, np.int64), np.zeros(0, np.int64))
    if (table := _stored(workspace, round_id)) is not None:
        rows, theirs = table["row"].to_numpy(), table[FINGERPRINTS].to_numpy(np.uint64)
        listed = listed[~np.isin(listed, theirs)]
        if dataset and _is_own(table, dataset):
            found = Copies(rows, rows)
        else:
            known = Sketch(
                PeakAxis(table.attrs["peaks"]),
                table[_COLUMNS].to_numpy(),
                table[_HEIGHTS].to_numpy(),
                table.drop(columns=[*_COLUMNS, *_HEIGHTS, *FINGERPRINTS]),
                np.array(table.attrs["measured"]),
            )
            found = copies_of(known, spectra(), np.vstack([fingerprints, theirs]))
    # Fingerprints are all that is left of a fold whose dataset was deleted in format 1.
    bare = np.flatnonzero(np.isin(fingerprints, listed).any(axis=1))
    return Copies(np.union1d(found.sure, bare), np.union1d(found.likely, bare))


def _is_own(fold: pd.DataFrame, dataset: Dataset) -> bool:
    """Whether the fold's particles lie in their places in a dataset that knows its copies, which spares the search."""
    rows, names = fold["row"].to_numpy(), ["particle_id", *FINGERPRINTS]
    return (
        "copy" in dataset.particles
        and PeakAxis(fold.attrs["peaks"]) == dataset.peaks
        and rows.max() < len(dataset.particles)
        and np.array_equal(dataset.particles.iloc[rows][names], fold[names])
    )


def _stored(workspace: Workspace, round_id: str) -> pd.DataFrame | None:
    if stored := workspace.rows("SELECT sketch FROM store.sketches WHERE round_id = ? LIMIT 1", round_id):
        return pd.read_parquet(io.BytesIO(stored[0][0]))
    if (record := _from_its_dataset(workspace, round_id)) is None:
        return None
    workspace.try_to_insert("sketches", record)
    return pd.read_parquet(io.BytesIO(record["sketch"][0]))


def _from_its_dataset(workspace: Workspace, round_id: str) -> pd.DataFrame | None:
    """None where the dataset is deleted or damaged."""
    owner = "SELECT name FROM store.datasets WHERE id IN (SELECT dataset_id FROM store.rounds WHERE id = ?)"
    for (name,) in workspace.rows(owner, round_id):
        sql = "SELECT row FROM store.assignments WHERE round_id = ? AND fold = ? ORDER BY row"
        test = workspace.query(sql, round_id, TEST)["row"].to_numpy(np.int64)
        with suppress(Damaged):
            return sketch_record(round_id, load_dataset(workspace, name), test)
    return None
