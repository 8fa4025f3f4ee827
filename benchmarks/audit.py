"""Times whole audits through the command line, on simulated spectra of the study's size.

python -m benchmarks.audit demo     from starting the server to each of the demo's three rounds
python -m benchmarks.audit full     --preset full, all models
python -m benchmarks.audit scale    import and a quick audit, at the study's size and at ten times that
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.pages import LAPTOP, dashboard, find_chromium, wait_until_drawn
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
    spectra = files / "labeled.csv", "--unlabeled", files / "unlabeled.csv"
    steps = {
        "import": measured(*where, "import", "demo", *spectra, "--group", "none", "--min-peaks", 2),  # as in the study
        f"{preset} audit": measured(*where, "audit", "demo", "--preset", preset),
    }
    for step, (seconds, gigabytes) in steps.items():
        print(f"{times} x the study's size (simulated), {step}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)
    return sum(seconds for seconds, _ in steps.values())


def demo(folder: Path) -> None:
    def reached(goal: str) -> None:
        print(f"demo (simulated), {goal}: {time.perf_counter() - start:.0f} s", flush=True)

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=find_chromium()) as browser:
        page, start = browser.new_page(viewport=LAPTOP), time.perf_counter()
        (folder / "demo").mkdir()
        with dashboard(folder / "demo", demo=True) as server:
            page.set_default_timeout(600_000)
            page.goto(f"{server.url}/data")
            page.get_by_text(f"{LABELED:,} labeled").wait_for()
            wait_until_drawn(page, "Data")
            reached("Data page drawn")
            page.goto(server.url)
            page.get_by_role("heading", name="95% interval").wait_for()
            wait_until_drawn(page, "Overview")
            reached("round 1 drawn on Overview")
            workspace = Workspace(folder / "demo")
            for number in range(2, len(ROUNDS) + 1):
                while not workspace.rows("FROM scores WHERE round = ?", number):
                    if (job := list_jobs(workspace)[-1]).state in ("failed", "interrupted", "cancelled"):
                        raise SystemExit(f"The demo stopped: {job.message}")
                    page.wait_for_timeout(1000)  # the page stays open, and keeps asking for news
                reached(f"round {number} read")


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
