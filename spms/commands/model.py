"""`spms model export` and `spms model import`."""

from argparse import Namespace

from spms.classify import model as models
from spms.errors import UserError
from spms.workspace.database import Workspace
from spms.workspace.files import write_whole


def export_model(arguments: Namespace) -> None:
    if arguments.out.is_dir() or not arguments.out.parent.is_dir():
        raise UserError(f"Cannot write {arguments.out}: --out must name a file in a folder that exists.")
    model = models.load_model(Workspace(arguments.workspace), arguments.name, arguments.model, arguments.round)
    write_whole(arguments.out, models.model_bytes(model))
    print(f"Wrote {arguments.out}: {_describe(model)}. It holds some of the training spectra.")


def import_model(arguments: Namespace) -> None:
    data = arguments.file.read_bytes()
    model = models.import_model(Workspace(arguments.workspace), arguments.name, data, str(arguments.file))
    print(f"Imported {arguments.name!r}: {_describe(model)}. Use it with `spms classify`.")


def _describe(model: models.TrainedModel) -> str:
    trained = ", trained on simulated data" if model.simulated else ""
    return f"{model.name} of round {model.round}, {len(model.classes)} classes, {len(model.peaks)} peaks{trained}"
