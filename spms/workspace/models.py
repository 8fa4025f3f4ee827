"""What trained models keep in the workspace: each round's safeguards, and the files of imported models."""

import uuid
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from safetensors import safe_open
from safetensors.numpy import save

from spms.drafts import write_whole
from spms.models.safeguards import Safeguards
from spms.workspace.database import Workspace, insert, now
from spms.workspace.datasets import check_name
from spms.workspace.files import storing, verify

_SHARED = ("novelty.", "reference.example", "reference.class_", "example_")  # the same for a round's models


def save_safeguards(workspace: Workspace, round_id: str, by_model: dict[str, Safeguards]) -> None:
    arrays = {
        f"{'' if name.startswith(_SHARED) else model}/{name}": array
        for model, safeguards in by_model.items()
        for name, array in safeguards.to_arrays().items()
    }
    with storing(workspace, model_path(workspace, round_id), lambda path: write_whole(path, save(arrays))):
        pass  # the round's row makes it count


def load_safeguards(
    workspace: Workspace, round_id: str, model: str, way_on: str, vouch: Callable[[Safeguards], bool]
) -> Safeguards:
    """`way_on` and `vouch` are as for `verify`. The file holds all of the round's models, and each is vouched for."""
    path = model_path(workspace, round_id)

    def vouch_for_all() -> bool:
        models = workspace.rows("SELECT model FROM store.scores WHERE round_id = ?", round_id)
        return all(vouch(_read_safeguards(path, each)) for (each,) in models)

    verify(workspace, path, way_on, vouch_for_all)
    return _read_safeguards(path, model)


def _read_safeguards(path: Path, model: str) -> Safeguards:
    with safe_open(path, "numpy") as file:
        names = [name for name in file.keys() if name.startswith(("/", f"{model}/"))]  # noqa: SIM118 (not a dict)
        return Safeguards.from_arrays({name.partition("/")[2]: file.get_tensor(name) for name in names})


def reporting_keys(workspace: Workspace, round_id: str, model: str) -> list[str]:
    """Of the fits that a read round scored for this model."""
    ((keys,),) = workspace.rows("SELECT fit_keys FROM store.scores WHERE round_id = ? AND model = ?", round_id, model)
    return keys


def recorded_calls(workspace: Workspace, round_id: str, model: str, seed: int) -> pd.DataFrame:
    """What one of those fits made of the test fold: `row`, `predicted` and `confidence`."""
    query = "SELECT row, predicted, confidence FROM store.predictions WHERE round_id = ? AND model = ? AND seed = ?"
    return workspace.query(query, round_id, model, seed)


def save_imported(workspace: Workspace, name: str, data: bytes, **about: object) -> None:
    """`about` completes its row of the table `imported_models`. The name never becomes part of a path."""
    identity = uuid.uuid4().hex
    record = {"id": identity, "name": name} | about
    with storing(workspace, model_path(workspace, identity), lambda path: write_whole(path, data)) as connection:
        check_name(connection, name)
        insert(connection, "imported_models", pd.DataFrame([record]), imported_at=now(), imported_by=workspace.user)


def imported_smoke(workspace: Workspace) -> set[str]:
    """The names of the imported models that come from smoke rounds."""
    return {name for (name,) in workspace.rows("SELECT name FROM store.imported_models WHERE smoke")}


def imported_models(workspace: Workspace) -> dict[str, Path]:
    """Each imported model's file, by name, oldest first."""
    rows = workspace.rows("SELECT name, id FROM store.imported_models ORDER BY imported_at")
    return {name: model_path(workspace, identity) for name, identity in rows}


def model_path(workspace: Workspace, identity: str) -> Path:
    return workspace.root / "models" / f"{identity}.safetensors"
