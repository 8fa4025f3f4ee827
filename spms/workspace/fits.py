"""Finished fits, stored under the digest of their inputs: scores and curves in DuckDB, arrays beside it."""

import json
from collections import UserDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from spms.drafts import write_whole
from spms.models.base import Member, Outcome, State
from spms.workspace.database import Damaged, Workspace, insert
from spms.workspace.files import storing, verify

_WAY_ON = "run the job again, which trains it anew"


@dataclass(frozen=True)
class StoredFit:
    """What the protocol needs to know of a finished task."""

    key: str
    scores: list[float]
    pruned: bool
    seconds: float
    notes: list[str]


def save_fits(
    workspace: Workspace, dataset_id: str, key: str, members: Sequence[Member], outcome: Outcome
) -> StoredFit:
    """The file first, whole or not at all; then the rows that make it count."""
    arrays = {}
    for member, fit in enumerate(outcome.fits):
        arrays[f"{member}/proba"] = fit.proba.astype(np.float32, order="C")
        arrays |= {f"{member}/state/{name}": np.array(array, order="C") for name, array in fit.state.items()}
    fits = pd.DataFrame(
        {
            "member": range(len(outcome.fits)),
            "fold": [member.fold for member in members],
            "seed": [member.seed for member in members],
            "macro_f1": outcome.scores,
            "best_epoch": [None if fit.best_epoch is None else fit.best_epoch + 1 for fit in outcome.fits],
            "pruned": [fit.pruned for fit in outcome.fits],
            "note": [fit.note for fit in outcome.fits],
            "seconds": outcome.seconds / len(outcome.fits),
        }
    )
    histories = [pd.DataFrame(fit.history).assign(member=member) for member, fit in enumerate(outcome.fits)]
    epochs = pd.concat([history.assign(epoch=history.index + 1) for history in histories])
    environment = json.dumps(outcome.environment)
    with storing(workspace, fit_path(workspace, key), lambda path: write_whole(path, save(arrays))) as connection:
        if not connection.execute("SELECT 1 FROM store.fits WHERE key = ?", [key]).fetchall():
            insert(connection, "fits", fits, dataset_id=dataset_id, key=key, environment=environment)
            insert(connection, "epochs", epochs, key=key)
    return _record(key, fits)


class Finished(UserDict[str, StoredFit]):
    """A dataset's finished tasks by key. One whose file is damaged is not `in` it, and so is trained again."""

    def __init__(self, workspace: Workspace, dataset_id: str) -> None:
        query = "SELECT key, macro_f1, pruned, seconds, note FROM store.fits WHERE dataset_id = ? ORDER BY key, member"
        super().__init__({key: _record(key, fits) for key, fits in workspace.query(query, dataset_id).groupby("key")})
        self._workspace = workspace

    def __contains__(self, key: object) -> bool:
        if key in self.data:
            with suppress(Damaged):
                verify(self._workspace, fit_path(self._workspace, str(key)), _WAY_ON, lambda: False)
                return True
        return False


def environments(workspace: Workspace, round_id: str) -> dict[str, str]:
    """What trained a round's finalists and reporting fits. Where the workers differed, every value is listed."""
    recorded = workspace.rows(
        "SELECT DISTINCT environment FROM store.fits WHERE key IN (SELECT unnest(fit_keys) FROM store.scores "
        "WHERE round_id = $1 UNION SELECT unnest(fit_keys) FROM store.finalists WHERE round_id = $1) ORDER BY ALL",
        round_id,
    )
    table = pd.DataFrame(json.loads(text) for (text,) in recorded)
    return {name: ", ".join(sorted(table[name].dropna().unique())) for name in table.columns}


def validation_curves(workspace: Workspace, keys: list[str]) -> pd.DataFrame:
    """`key`, `member`, `epoch` and `val_macro_f1`, in that order."""
    query = "SELECT key, member, epoch, val_macro_f1 FROM store.epochs WHERE list_contains(?, key) ORDER BY ALL"
    return workspace.query(query, keys)


def load_probas(workspace: Workspace, key: str) -> list[NDArray[np.float32]]:
    """Each member's probabilities on the fold that it held out."""
    path = fit_path(workspace, key)

    def add_up() -> bool:
        return all(np.allclose(arrays[""].sum(axis=1), 1, atol=1e-3) for arrays in _load(path, "proba"))

    verify(workspace, path, _WAY_ON, add_up, record=False)
    return [arrays[""] for arrays in _load(path, "proba")]


def load_states(
    workspace: Workspace, key: str, way_on: str = _WAY_ON, vouch: Callable[[list[State]], bool] = lambda states: False
) -> list[State]:
    """Each member's trained model. `way_on` and `vouch` are as for `verify`."""
    path = fit_path(workspace, key)
    verify(workspace, path, way_on, lambda: vouch(_load(path, "state/")))
    return _load(path, "state/")


def _load(path: Path, prefix: str) -> list[State]:
    members: dict[int, State] = {}
    with safe_open(path, "numpy") as file:
        for stored in file.keys():  # noqa: SIM118 (not a dict)
            member, _, name = stored.partition("/")
            if name.startswith(prefix):
                members.setdefault(int(member), {})[name.removeprefix(prefix)] = file.get_tensor(stored)
    return [members[member] for member in sorted(members)]


def _record(key: str, members: pd.DataFrame) -> StoredFit:
    return StoredFit(
        key=key,
        scores=members["macro_f1"].tolist(),
        pruned=bool(members["pruned"].any()),
        seconds=float(members["seconds"].sum()),
        notes=members["note"].tolist(),
    )


def fit_path(workspace: Workspace, key: str) -> Path:
    return workspace.root / "fits" / f"{key}.safetensors"
