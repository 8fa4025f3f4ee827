"""How long each page takes to draw in Chromium: python benchmarks/pages.py WORKSPACE [--dataset NAME] [--during-job]

Cold is the first request to a fresh server from a browser with an empty cache. Warm is the median of further
visits by the navigation's link, and reload that of further loads of the URL. The browser tests share `dashboard`
and `wait_until_drawn`.
"""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, ViewportSize, sync_playwright

from spms.jobs.queue import cancel_job, start_job
from spms.ui.shell import PAGES
from spms.workspace.database import Workspace
from spms.workspace.datasets import dataset_names
from spms.workspace.jobs import list_jobs

PATIENCE = 180  # seconds
LAPTOP: ViewportSize = {"width": 1366, "height": 768}
FAULTS = "[data-testid=stException], [data-testid=stAlertContentError], :text('Jobs wait')"
_DATA_TABS = ("Spectra", "Filter", "Duplicates")
DRAWN = """title => {
    const all = selector => [...document.querySelectorAll(selector)];
    return all('h1').some(heading => heading.innerText === title)
        && all('[data-test-script-state="notRunning"]').length > 0
        && all('[data-stale="true"], [data-testid="stSkeleton"]').length === 0
        && all('[data-testid="stVegaLiteChart"], [data-testid="stDataFrame"]')
            .filter(element => element.checkVisibility() && !element.closest('details:not([open])'))
            .every(element => element.querySelector('canvas, svg.marks'));
}"""


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def dashboard(workspace: Path, *options: str, demo: bool = False, port: int | None = None) -> Iterator[Server]:
    """A fresh `spms app` that has had no request, started outside the checkout."""
    port = port or free_port()
    command = [sys.executable, "-m", "spms", "app", "--port", str(port), "--workspace", str(workspace), *options]
    command += [] if demo else ["--no-demo"]
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until_listening(port, process)
            yield Server(port, process)
        finally:
            process.terminate()


@contextmanager
def tuning_on_a_copy(original: Path, dataset: str | None = None) -> Iterator[Path]:
    """A copy of the workspace, in which a full tuning keeps the cores busy from the block's start to its end."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(shutil.copytree(original, f"{scratch}/copy"))
        job = start_job(workspace, "tune", dataset or dataset_names(workspace)[-1], preset="full")
        try:
            while (last := list_jobs(workspace)[-1]).active and not last.fraction:
                time.sleep(0.5)
            yield workspace.root
            if (last := list_jobs(workspace)[-1]).state != "running":
                raise SystemExit(f"The job did not last, so these times do not count: {last.message}")
        finally:
            cancel_job(workspace, job)
            time.sleep(1)  # for it to exit before its folder goes


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until_listening(port: int, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not listening(port):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError("The dashboard did not start.")
        time.sleep(0.05)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until_drawn(page: Page, title: str) -> None:
    """Until the page's script has ended, and each of its charts and tables is on the screen."""
    page.wait_for_function(DRAWN, arg=title, polling=20, timeout=1000 * PATIENCE)


def measure(browser: Browser, workspace: Path, stem: str, query: dict[str, str], repeats: int) -> list[float]:
    """Seconds cold, warm and on reload."""
    title, elsewhere = PAGES[stem], PAGES["classify" if stem != "classify" else "protocol"]
    with dashboard(workspace) as server, browser.new_context(viewport=LAPTOP) as context:
        page = context.new_page()
        load = partial(page.goto, f"{server.url}/{stem}?{urlencode(query)}", wait_until="commit")

        def timed(action: Callable[[], object], expected: str) -> float:
            start = time.perf_counter()
            action()
            wait_until_drawn(page, expected)
            seconds = time.perf_counter() - start
            if faults := page.locator(FAULTS).all_inner_texts():
                raise SystemExit(f"{expected} shows an error: {faults}")
            return seconds

        def follow(link: str) -> None:
            page.get_by_test_id("stSidebarNavLink").get_by_text(link, exact=True).dispatch_event("click")

        def open_tab(name: str) -> None:
            page.get_by_role("tab", name=name).dispatch_event("click")
            page.get_by_role("tabpanel", name=name).get_by_test_id("stMarkdown").first.wait_for()

        cold, warm = timed(load, title), []
        for _ in range(repeats):
            if "tab" in query:
                open_tab("Class counts")
                wait_until_drawn(page, title)
                warm.append(timed(partial(open_tab, query["tab"]), title))
            else:
                timed(partial(follow, elsewhere), elsewhere)
                warm.append(timed(partial(follow, title), title))
        return [cold, statistics.median(warm), statistics.median(timed(load, title) for _ in range(repeats))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="a workspace with a read round")
    parser.add_argument("--dataset", help="default: the newest")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--during-job", action="store_true", help="on a copy, while a full tuning runs")
    arguments = parser.parse_args()
    if not (arguments.workspace / "spms.duckdb").exists():
        parser.error(f"{arguments.workspace} is not a workspace")
    if not (chromium := find_chromium()):
        parser.error("there is no Chromium on PATH")
    dataset = {"dataset": arguments.dataset} if arguments.dataset else {}
    cases = [(title, stem, dataset) for stem, title in PAGES.items()]
    cases += [(f"Data: {tab}", "data", dataset | {"tab": tab}) for tab in _DATA_TABS]
    print(f"{'page':<26}{'cold s':>8}{'warm s':>8}{'reload s':>10}")
    folder = arguments.workspace.resolve()
    with (
        tuning_on_a_copy(folder, arguments.dataset) if arguments.during_job else nullcontext(folder) as workspace,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        for name, stem, query in cases:
            cold, warm, reload = measure(browser, workspace, stem, query, arguments.repeats)
            print(f"{name:<26}{cold:>8.2f}{warm:>8.2f}{reload:>10.2f}", flush=True)


if __name__ == "__main__":
    main()
