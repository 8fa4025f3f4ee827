"""Ten browsers page through and classify while a job runs: python -m benchmarks.load WORKSPACE

It works on a copy of the workspace, whose newest dataset must be a simulated one with a read round. A visitor
follows a random link, reads for `--reading` seconds on average, and uploads 1,000 spectra on the Classify page.
"""

import argparse
import asyncio
import random
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
from playwright.async_api import Error, Page, async_playwright

from benchmarks.pages import DRAWN, FAULTS, LAPTOP, PATIENCE, Server, dashboard, find_chromium, tuning_on_a_copy
from spms.data.simulate import simulate
from spms.ui.shell import PAGES

_ARRIVALS = 5  # seconds between one visitor and the next; the run's time counts from the last


@dataclass
class Log:
    seconds: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    faults: list[str] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)  # of the server, each second


async def visit(page: Page, url: str, upload: Path, log: Log, *, end: float, reading: float, seed: int) -> None:
    rng, title = random.Random(seed), "Overview"
    page.set_default_timeout(1000 * PATIENCE)
    await asyncio.sleep(seed * _ARRIVALS)
    action, kind = page.goto(url, wait_until="commit"), "first load"
    while True:
        start = time.perf_counter()
        try:
            await action
            await page.wait_for_function(DRAWN, arg=title, polling=100)
            log.seconds[kind].append(time.perf_counter() - start)
            if title == "Classify":
                start = time.perf_counter()
                await page.locator("input[type=file]").set_input_files(upload)
                await page.get_by_text("particles were given a class").wait_for()
                log.seconds["classify"].append(time.perf_counter() - start)
            log.faults += await page.locator(FAULTS).all_inner_texts()
        except Error as error:
            log.faults.append(f"{title}: {error.message}")
        await asyncio.sleep(rng.uniform(0.5, 1.5) * reading)
        if time.monotonic() > end:
            return
        title, kind = rng.choice([other for other in PAGES.values() if other != title]), "page"
        action = page.get_by_test_id("stSidebarNavLink").get_by_text(title, exact=True).dispatch_event("click")


async def crowd(server: Server, upload: Path, *, n_browsers: int, seconds: float, reading: float) -> Log:
    log = Log()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_chromium())
        pages = [await browser.new_page(viewport=LAPTOP) for _ in range(n_browsers)]  # each in a context of its own
        end = time.monotonic() + (n_browsers - 1) * _ARRIVALS + seconds
        visits = asyncio.gather(
            *(visit(page, server.url, upload, log, end=end, reading=reading, seed=k) for k, page in enumerate(pages))
        )
        while not visits.done():
            log.megabytes.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
            await asyncio.sleep(1)
        await visits
    return log


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--browsers", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--reading", type=float, default=10, help="seconds between a page and the next click")
    arguments = parser.parse_args()
    with tuning_on_a_copy(arguments.workspace) as workspace, dashboard(workspace) as server:
        upload = workspace.with_name("air.csv")
        simulate(seed=7, labeled=0, unlabeled=1000)[1].to_csv(upload, index=False)
        sizes = {"n_browsers": arguments.browsers, "seconds": arguments.seconds, "reading": arguments.reading}
        log = asyncio.run(crowd(server, upload, **sizes))
    log.seconds["all page loads"] = log.seconds["first load"] + log.seconds["page"]
    for kind, seconds in log.seconds.items():
        median, slow = np.quantile(seconds, [0.5, 0.95])
        under = np.mean(np.array(seconds) < 3)
        print(f"{kind}: {len(seconds)} times, median {median:.2f} s, 95% under {slow:.2f} s, {under:.1%} under 3 s")
    print("Server memory by fifth of the run, MB:", *(f"{max(part):.0f}" for part in np.array_split(log.megabytes, 5)))
    print(f"{len(log.faults)} errors or lock failures", *log.faults, sep="\n")


if __name__ == "__main__":
    main()
