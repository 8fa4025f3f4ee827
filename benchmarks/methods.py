"""Each method's verdict, with all labels and with ten a class: python -m benchmarks.methods FOLDER [--sets A,B]

Every method gets its own copy of a workspace in FOLDER, so all meet the same test fold, and a second run resumes.
Real sets come from the folder in SPMS_TEST_DATA.
"""

import argparse
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import spms
from spms.data.simulate import simulate
from spms.methods import METHODS
from spms.protocol.studies import labels

SETS = ("atofms", "massbank", "demo")
_COLUMNS = ["baseline", "macro_f1", "difference", "low", "high", "verdict"]


def prepare(name: str, workspace: Path) -> None:
    """Import the set, and tune the plain network, from which every method takes its architecture."""
    real = Path(os.environ.get("SPMS_TEST_DATA", ""))
    if name == "demo":
        labeled, pool = simulate()
        spms.import_dataset(name, labeled, unlabeled=pool, group="none", min_peaks=2, workspace=workspace)
    elif name == "atofms":
        folder = real / "atofms_milwaukee"
        spms.import_dataset(name, folder / "labeled.csv", unlabeled=folder / "unlabeled.csv", workspace=workspace)
    else:
        spms.import_dataset(name, real / "massbank_negative" / "spectra.parquet", group="compound", workspace=workspace)
    spms.tune(name, models=["plain"], workspace=workspace)


def verdicts(name: str, method: str, workspace: Path, trials: int | None) -> pd.DataFrame:
    audit = spms.audit(name, method=method, models=[method, "control"], trials=trials, workspace=workspace)
    with patch.object(labels, "BUDGETS", (10,)):  # its other budgets change nothing in this one
        spms.study(name, "labels", method=method, workspace=workspace)
    scarce = spms.sql("FROM study_results WHERE setting = '10 a class' AND verdict NOT NULL", workspace=workspace)
    whole = audit.comparisons.merge(audit.scores[["model", "macro_f1"]])
    return pd.concat({"all": whole[_COLUMNS], "10": scarce.assign(baseline="no_pool")[_COLUMNS]}).droplevel(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--methods", default=",".join(METHODS))
    parser.add_argument("--trials", type=int)
    arguments = parser.parse_args()
    for name in arguments.sets.split(","):
        if not (start := arguments.folder / name).exists():
            prepare(name, start)
        for method in arguments.methods.split(","):
            if not (own := arguments.folder / f"{name}-{method}").exists():
                shutil.copytree(start, own)
            found = verdicts(name, method, own, arguments.trials)
            print(f"{name}{' (simulated)' * (name == 'demo')}, {method}\n{found.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
