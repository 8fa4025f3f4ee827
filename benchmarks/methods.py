"""Each method against its control, with all labels and with ten a class: python -m benchmarks.methods FOLDER [SET ...]

As in a study, the untuned recipes are cross-validated on the first round's development set, and no test fold is spent.
FOLDER keeps the fits, so a second run resumes. Real sets come from the folder in SPMS_TEST_DATA.
"""

import argparse
import os
from dataclasses import fields, replace
from pathlib import Path

import pandas as pd

import spms
from spms.jobs.progress import Progress
from spms.jobs.workers import Placement
from spms.methods import METHODS
from spms.models import CONTROL, Lineup
from spms.models.base import N_FOLDS
from spms.models.networks import SemiSupervised
from spms.protocol.development import development, development_rows
from spms.protocol.plan import PRESETS
from spms.protocol.runner import Runner
from spms.protocol.studies.bench import Arm, Bench, results
from spms.protocol.studies.folds import study_folds
from spms.protocol.studies.labels import keeping
from spms.workspace.datasets import dataset_id, dataset_names

SETS = ("atofms", "massbank", "demo")
BUDGET = PRESETS["quick"].budget


def import_set(name: str, workspace: spms.Workspace) -> None:
    real = Path(os.environ.get("SPMS_TEST_DATA", ""))
    if name == "demo":
        labeled, pool = spms.simulate()
        spms.import_dataset(name, labeled, unlabeled=pool, group="none", min_peaks=2, workspace=workspace)
    elif name == "atofms":
        folder = real / "atofms_milwaukee"
        spms.import_dataset(name, folder / "labeled.csv", unlabeled=folder / "unlabeled.csv", workspace=workspace)
    else:
        spms.import_dataset(name, real / "massbank_negative" / "spectra.parquet", group="compound", workspace=workspace)


def verdicts(name: str, workspace: spms.Workspace) -> pd.DataFrame:
    dataset, _, folds, _ = study_folds(workspace, name)
    data, arms = development(dataset, folds), []
    for method, objective in METHODS.items():
        family, own = SemiSupervised(method), {"ramp_epochs", *(field.name for field in fields(objective))}
        settings = {
            "all": (family.default(BUDGET), [data.split(fold).blind() for fold in range(N_FOLDS)]),
            "ten a class": (family.scarce(BUDGET), [keeping(10, data, fold) for fold in range(N_FOLDS)]),
        }
        for setting, (config, holdouts) in settings.items():
            # Its own settings change nothing once it is off, so methods with one recipe share their control's fits.
            off = {key: value for key, value in config.items() if key not in own} | objective.off
            control = Arm(setting, CONTROL, off, holdouts)
            arms += [control, replace(control, model=method, config=config, baseline=control)]
    with Runner(workspace, dataset_id(workspace, name), data, Progress(), Placement(), Lineup()) as runner:
        found = results(Bench(dataset, None, development_rows(dataset, folds), data, BUDGET, runner).score(arms))
    columns = ["setting", "model", "macro_f1", "difference", "low", "high", "verdict"]
    return found.loc[found["model"] != CONTROL, columns].sort_values("setting", kind="stable")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    arguments = parser.parse_args()
    for name in arguments.sets:
        if name not in dataset_names(workspace := spms.Workspace(arguments.folder / name)):
            import_set(name, workspace)
        table = verdicts(name, workspace).round(4).to_string(index=False)
        print(f"{name}{' (simulated)' * (name == 'demo')}\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
