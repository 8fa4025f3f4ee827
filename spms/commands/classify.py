"""`spms classify`."""

from argparse import Namespace
from collections import Counter

from tqdm import tqdm

from spms.classify.model import load_model
from spms.classify.run import classify
from spms.commands.data import read_options
from spms.data.export import TableWriter
from spms.errors import UserError
from spms.workspace.database import Workspace


def classify_files(arguments: Namespace) -> None:
    if arguments.out.resolve() in [path.resolve() for path in arguments.files]:
        raise UserError(f"{arguments.out} is an input, and the results would replace it. Choose another --out.")
    model = load_model(Workspace(arguments.workspace), arguments.name, arguments.model, arguments.round)
    statuses: Counter[str] = Counter()
    with TableWriter(arguments.out) as writer, tqdm(unit=" spectra", leave=False, delay=1) as bar:
        for chunk in classify(model, arguments.files, read_options(arguments)):
            writer.write(chunk)
            statuses.update(chunk["status"].value_counts().to_dict())
            bar.update(len(chunk))
    trained = ", trained on simulated data" if model.simulated else ""
    counts = ", ".join(f"{n:,} {status}" for status, n in statuses.items())
    print(f"Wrote {arguments.out}: {counts}. Model: {model.name} of round {model.round}{trained}.")
