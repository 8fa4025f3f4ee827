"""Kills an audit at random moments and resumes it: python -m benchmarks.kills [--kills N]

Each audit is a smoke round on simulated spectra, in a fresh workspace. A third of the kills fall in the read.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import psutil

from spms.data.dataset import build
from spms.data.filter import Filter
from spms.data.simulate import simulate
from spms.readers import read_spectra
from spms.workspace.database import Workspace
from spms.workspace.datasets import save_dataset

MODELS = "mean_teacher,control,xgboost,logistic"
_VIEWS = ("test_predictions", "curves", "finalists", "comparisons", "seed_scores")
_PATIENCE = 240  # seconds


@dataclass(frozen=True)
class Kill:
    state: str  # of the round when the audit was killed
    left_behind: int  # processes
    shown_early: int  # rows of test results before the read was whole
    same_numbers: bool
    ledger: list[str]

    @property
    def harmless(self) -> bool:
        return self.same_numbers and self.ledger == ["read"] and not self.left_behind and not self.shown_early


def numbers(workspace: Workspace) -> list[list[tuple[object, ...]]]:
    return [workspace.rows(f"FROM {view} ORDER BY ALL") for view in _VIEWS]


def wait_until(condition: Callable[[], object], seconds: float = _PATIENCE) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := bool(condition())) and time.monotonic() < deadline:
        time.sleep(0.05)
    return met


def kills(folder: Path, n: int, *, seed: int) -> Iterator[Kill]:
    fresh = Workspace(folder / "fresh")
    labeled, unlabeled = simulate(labeled=600, unlabeled=300)
    save_dataset(fresh, "a", build(read_spectra([labeled], unlabeled=[unlabeled]), Filter(min_peaks=2), "none"))
    whole = Workspace(shutil.copytree(fresh.root, folder / "whole"))
    with _audit(whole):
        wait_until(lambda: _states(whole) in (["frozen"], ["read"]))
        n_tuning = _n_fits(whole)
    expected, rng, n_killed = numbers(whole), random.Random(seed), 0
    assert all(expected)

    # Moments go by progress and not by the clock, so that they cover the audit however busy the machine is.
    for attempt in count():
        n_fits = rng.randint(n_tuning, _n_fits(whole)) if n_killed % 3 == 0 else rng.randint(-10, n_tuning)
        workspace = Workspace(shutil.copytree(fresh.root, folder / str(attempt)))
        if kill := _kill(workspace, n_fits, rng.uniform(0, 2 if n_fits <= 0 else 0.2), expected):
            yield kill
            if (n_killed := n_killed + 1) == n:
                return


def _kill(workspace: Workspace, n_fits: int, delay: float, expected: object) -> Kill | None:
    """Kill the audit `delay` seconds after it has stored `n_fits`. None if it had ended by then."""
    with _audit(workspace) as audit:
        wait_until(lambda: _n_fits(workspace) >= n_fits)
        time.sleep(delay)
        audit.kill()
    if audit.returncode == 0:
        return None
    wait_until(lambda: not _processes(workspace), 20)
    left, (state,) = len(_processes(workspace)), _states(workspace) or ["unsealed"]
    early = 0 if state == "read" else len(workspace.rows("FROM test_predictions") + workspace.rows("FROM scores"))
    _audit(workspace).wait()
    return Kill(state, left, early, numbers(workspace) == expected, _states(workspace))


def _n_fits(workspace: Workspace) -> int:
    return int(workspace.rows("SELECT count(*) FROM store.fits")[0][0])


def _audit(workspace: Workspace) -> subprocess.Popen[bytes]:
    """It runs in the workspace's folder, by which its processes are found even after it has died."""
    command = [sys.executable, "-m", "spms", "audit", "a", "--workspace", ".", "--preset", "smoke", "--models", MODELS]
    return subprocess.Popen(command, cwd=workspace.root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _states(workspace: Workspace) -> list[str]:
    return [state for (state,) in workspace.rows("SELECT state FROM ledger")]


def _processes(workspace: Workspace) -> list[psutil.Process]:
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(workspace.root)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments, harmless = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for kill in kills(Path(scratch), arguments.kills, seed=arguments.seed):
            print(kill, flush=True)
            harmless += kill.harmless
    print(f"{harmless} of {arguments.kills} kills were harmless.")
    sys.exit(harmless < arguments.kills)


if __name__ == "__main__":
    main()
