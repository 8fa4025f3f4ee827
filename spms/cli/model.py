"""`spms model export` and `spms model import`."""

import sys
from argparse import Namespace

from spms.classify import model as models
from spms.classify.model_file import OPENING
from spms.classify.sentences import SMOKE, model_phrase
from spms.cli.outputs import Output, check_outputs, opens_with
from spms.drafts import write_whole
from spms.workspace.database import Workspace


def export_model(arguments: Namespace) -> None:
    check_outputs(arguments, [Output(arguments.out, "--out", "model file", opens_with(OPENING))])
    model = models.load_model(Workspace(arguments.workspace), arguments.name, arguments.model, arguments.round)
    write_whole(arguments.out, models.model_bytes(model))
    _say(f"Wrote {arguments.out}", model, "It holds some of the training spectra.")


def import_model(arguments: Namespace) -> None:
    data = arguments.file.read_bytes()
    model = models.import_model(Workspace(arguments.workspace), arguments.name, data, str(arguments.file))
    _say(f"Imported {arguments.name!r}", model, "Use it with `spms classify`.")


def _say(done: str, model: models.TrainedModel, remark: str) -> None:
    print(f"{done}: {model_phrase(model)}, {len(model.classes)} classes, {len(model.peaks)} peaks. {remark}")
    if model.smoke:
        print(f"Warning: {SMOKE}", file=sys.stderr)
