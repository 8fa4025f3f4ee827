"""The trained models of a workspace: those of its read rounds, and imported ones."""

from dataclasses import replace

from spms.classify.model_file import check_model, model_bytes, read_model
from spms.classify.trained import Judgement, TrainedModel
from spms.errors import UserError
from spms.models import ENSEMBLE
from spms.models.safeguards import Reference
from spms.protocol.rounds import read_round, sealed_fingerprints
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset
from spms.workspace.fits import load_states
from spms.workspace.models import imported_models, load_safeguards, save_imported

__all__ = ["Judgement", "Reference", "TrainedModel", "import_model", "load_model", "model_bytes"]


def load_model(workspace: Workspace, name: str, model: str | None = None, number: int | None = None) -> TrainedModel:
    """A model of a dataset's read round, or an imported one. No example in it lies in a sealed fold.

    The default is the ensemble, else the best on the development set, since test scores choose nothing.
    """
    if path := imported_models(workspace).get(name):
        found = read_model(path.read_bytes(), f"The imported model {name!r}")
        if model not in (None, found.name) or number not in (None, found.round):
            raise UserError(f"{name!r} is an imported model, and holds only {found.name} of round {found.round}.")
    else:
        found = _of_round(workspace, name, model, number)
    return replace(found, safeguards=found.safeguards.without_examples(sealed_fingerprints(workspace)))


def import_model(workspace: Workspace, name: str, data: bytes, source: str = "The file") -> TrainedModel:
    """Keep a file of `model_bytes` under a new name. A file that is refused changes nothing."""
    model = read_model(data, source)
    check_model(model, source)
    save_imported(workspace, name, data, model=model.name, number=model.round, simulated=model.simulated)
    return model


def _of_round(workspace: Workspace, name: str, model: str | None, number: int | None) -> TrainedModel:
    source = read_round(workspace, name, number)
    assert source.plan is not None
    planned = source.trained
    model = model or max(planned, key=lambda each: (each == ENSEMBLE, planned[each].dev_macro_f1))
    if model not in planned:
        raise UserError(f"Round {source.number} of {name!r} has no model {model!r}. It has: {', '.join(planned)}.")
    (keys,) = workspace.rows("SELECT fit_keys FROM store.scores WHERE round_id = ? AND model = ?", source.id, model)[0]
    dataset = load_dataset(workspace, name)
    return TrainedModel(
        name=model,
        round=source.number,
        config=planned[model].config,
        state=load_states(workspace, keys[0])[0],
        safeguards=load_safeguards(workspace, source.id, model),
        peaks=dataset.peaks,
        classes=dataset.classes,
        intensity_unit=source.plan.intensity_unit,
        filter=dataset.filter,
        simulated=dataset.simulated,
    )
