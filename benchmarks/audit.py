"""Times whole audits through the command line, on simulated spectra of the study's size.

python benchmarks/audit.py demo     from starting the server to each of the demo's three rounds
python benchmarks/audit.py full     --preset full, all models
python benchmarks/audit.py scale    import and a quick audit, at the study's size and at ten times that
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from spms.protocol.demo import ROUNDS
from spms.workspace.database import Workspace
from spms.workspace.jobs import list_jobs

LABELED, UNLABELED = 18_678, 14_478
SPMS = [sys.executable, "-m", "spms"]


def measured(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak of the resident gigabytes summed over the command and its workers."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*SPMS, *map(str, arguments)], stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"spms {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - start, peak / 1e9


def import_and_audit(folder: Path, preset: str, times: int) -> float:
    files, where = folder / f"spectra-{times}", ("--workspace", folder / f"{preset}-{times}")
    measured("simulate", files, "--labeled", LABELED * times, "--unlabeled", UNLABELED * times)
    steps = {
        "import": measured(*where, "import", "demo", files / "labeled.csv", "--unlabeled", files / "unlabeled.csv"),
        f"{preset} audit": measured(*where, "audit", "demo", "--preset", preset),
    }
    for step, (seconds, gigabytes) in steps.items():
        print(f"{times} x the study's size (simulated), {step}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)
    return sum(seconds for seconds, _ in steps.values())


def demo(folder: Path) -> None:
    start = time.perf_counter()
    with subprocess.Popen([*SPMS, "--workspace", str(folder / "demo"), "app", "--port", "8599"]) as server:
        try:
            workspace = Workspace(folder / "demo")
            goals = {"dataset": "FROM datasets"}
            goals |= {f"round {n}": f"FROM scores WHERE round = {n}" for n in range(1, len(ROUNDS) + 1)}
            for goal, query in goals.items():
                while not workspace.rows(query):
                    jobs = list_jobs(workspace)
                    if jobs and jobs[-1].state in ("failed", "interrupted", "cancelled"):
                        raise SystemExit(f"The demo stopped: {jobs[-1].message}")
                    time.sleep(1)
                print(f"demo (simulated), {goal}: {time.perf_counter() - start:.0f} s", flush=True)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["demo", "full", "scale"])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the workspaces in this new folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=not arguments.keep)  # finished fits in an old folder would flatter the times
        if arguments.what == "demo":
            demo(folder)
        elif arguments.what == "full":
            import_and_audit(folder, "full", 1)
        else:
            small, large = (import_and_audit(folder, "quick", times) for times in (1, 10))
            print(f"Ten times the spectra took {large / small:.1f} times as long.")


if __name__ == "__main__":
    main()
