"""What trained models keep in the workspace: each round's safeguards, and the files of imported models."""

import uuid
from pathlib import Path

import pandas as pd
from safetensors import safe_open
from safetensors.numpy import save

from spms.models.safeguards import Safeguards
from spms.workspace.database import Workspace, insert, now
from spms.workspace.datasets import check_name
from spms.workspace.files import write_whole

_SHARED = ("novelty.", "reference.example", "reference.class_", "example_")  # the same for a round's models


def save_safeguards(workspace: Workspace, round_id: str, by_model: dict[str, Safeguards]) -> None:
    arrays = {
        f"{'' if name.startswith(_SHARED) else model}/{name}": array
        for model, safeguards in by_model.items()
        for name, array in safeguards.to_arrays().items()
    }
    write_whole(model_path(workspace, round_id), save(arrays))


def load_safeguards(workspace: Workspace, round_id: str, model: str) -> Safeguards:
    with safe_open(model_path(workspace, round_id), "numpy") as file:
        names = [name for name in file.keys() if name.startswith(("/", f"{model}/"))]  # noqa: SIM118 (not a dict)
        return Safeguards.from_arrays({name.partition("/")[2]: file.get_tensor(name) for name in names})


def save_imported(workspace: Workspace, name: str, data: bytes, *, model: str, number: int, simulated: bool) -> None:
    """The file first, then the row that makes it count. The name never becomes part of a path."""
    identity = uuid.uuid4().hex
    record = {"id": identity, "name": name, "model": model, "round": number, "simulated": simulated}
    try:
        write_whole(model_path(workspace, identity), data)
        with workspace.transaction() as connection:
            check_name(connection, name)
            insert(connection, "imported_models", pd.DataFrame([record]), imported_at=now(), imported_by=workspace.user)
    except Exception:
        model_path(workspace, identity).unlink(missing_ok=True)
        raise


def imported_models(workspace: Workspace) -> dict[str, Path]:
    """Each imported model's file, by name, oldest first."""
    rows = workspace.rows("SELECT name, id FROM store.imported_models ORDER BY imported_at")
    return {name: model_path(workspace, identity) for name, identity in rows}


def model_path(workspace: Workspace, identity: str) -> Path:
    folder = workspace.root / "models"
    folder.mkdir(exist_ok=True)
    return folder / f"{identity}.safetensors"
