"""The trained models of a workspace: those of its read rounds, and imported ones."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from spms.classify.default import ranked_models, ranked_rounds, refusal
from spms.classify.model_file import check_model, model_bytes, read_model
from spms.classify.trained import TrainedModel
from spms.classify.vouching import holds_together, repeats_its_read
from spms.errors import UserError
from spms.protocol.rounds import list_rounds, read_round, sealed_examples
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.files import verify
from spms.workspace.fits import load_states
from spms.workspace.models import imported_models, load_safeguards, reporting_keys, save_imported

__all__ = ["TrainedModel", "import_model", "load_model", "model_bytes"]

_NEW_ROUND = "train again in a new round"
_ONE_OF_OURS = (
    "Audit one of the models that come with spms, such as the ensemble; if no label is unread, in a new workspace."
)


def load_model(workspace: Workspace, name: str, model: str | None = None, number: int | None = None) -> TrainedModel:
    """A model of a dataset's read round, or an imported one. No example in it lies in a sealed fold.

    Without `model` or `number`, it is the first in the order of `spms.classify.default`.
    """
    if path := imported_models(workspace).get(name):
        found = _imported(workspace, name, path)
        if model not in (None, found.name) or number not in (None, found.round):
            raise UserError(f"{name!r} is an imported model, and holds only {found.name} of round {found.round}.")
    else:
        found = _of_round(workspace, name, model, number)
    kept = found.safeguards
    hidden = sealed_examples(workspace, kept.reference.examples, found.peaks, kept.example_fingerprints)
    return replace(found, safeguards=kept.without_examples(hidden))


def import_model(workspace: Workspace, name: str, data: bytes, source: str = "The file") -> TrainedModel:
    """Keep a file of `model_bytes` under a new name. A file that is refused changes nothing."""
    model = read_model(data, source)
    check_model(model, source)
    save_imported(
        workspace, name, data, model=model.name, round=model.round, simulated=model.simulated, smoke=model.smoke
    )
    return model


def _imported(workspace: Workspace, name: str, path: Path) -> TrainedModel:
    def passes_its_own_checksum() -> bool:
        with suppress(UserError):
            return bool(read_model(path.read_bytes(), str(path)))
        return False

    verify(workspace, path, f"delete the imported model {name!r} and import it again", passes_its_own_checksum)
    return read_model(path.read_bytes(), f"The imported model {name!r}")


def _of_round(workspace: Workspace, name: str, model: str | None, number: int | None) -> TrainedModel:
    rounds = ranked_rounds(list_rounds(workspace, name))
    offering = (each for each in rounds if (model in each.trained if model else ranked_models(each)))
    source = read_round(workspace, name, next((each.number for each in offering), None) if number is None else number)
    assert source.plan is not None
    planned, usable = source.trained, ranked_models(source)
    model = model or next(iter([*usable, *planned]))
    if model not in planned:
        raise UserError(f"Round {source.number} of {name!r} has no model {model!r}. It has: {', '.join(planned)}.")
    if why := refusal(source, model):
        remedy = f"Choose from: {', '.join(usable)}." if usable else _ONE_OF_OURS
        raise UserError(f"{why} {remedy}")
    keys = reporting_keys(workspace, source.id, model)
    dataset = load_dataset(workspace, name)
    repeats = partial(repeats_its_read, workspace, source, dataset, model)
    return TrainedModel(
        name=model,
        round=source.number,
        config=planned[model].config,
        state=load_states(workspace, keys[0], f"choose another model, or {_NEW_ROUND}", repeats)[0],
        safeguards=load_safeguards(workspace, source.id, model, _NEW_ROUND, partial(holds_together, source)),
        peaks=dataset.peaks,
        classes=dataset.classes,
        intensity_unit=source.plan.intensity_unit,
        filter=dataset.filter,
        simulated=dataset.simulated,
        smoke=source.smoke,
    )
