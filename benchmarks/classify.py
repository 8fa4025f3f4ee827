"""How right and how fast classification is: python -m benchmarks.classify WORKSPACE [--rows N] [--parts A,B]

The workspace holds a read round of simulated data, with `control` among its models for the part `speed`.
`mixtures` compares corrected with counted composition, `axis` counts true and false stops of the mass-axis check
(on real data too, with SPMS_TEST_DATA), and `speed` times the command line, the Python call and the browser.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psutil
from numpy.typing import NDArray

import spms
from spms.classify.mass_axis import MassAxis
from spms.classify.model import TrainedModel, load_model
from spms.classify.run import Classification, ClassifyOptions
from spms.data import simulate
from spms.data.export import table_writer
from spms.data.peaks import PeakAxis
from spms.models.transforms import transform
from spms.readers import ReadOptions
from spms.workspace.database import Workspace
from spms.workspace.datasets import load_dataset

_BARE = """
import sys, pandas, xgboost
model = xgboost.XGBClassifier()
model.load_model(sys.argv[1])
frame = pandas.read_csv(sys.argv[2])
peaks = [name for name in frame if name.startswith("-")]
proba = model.predict_proba(frame[peaks].to_numpy("float32"))
out = frame.drop(columns=peaks).assign(predicted=proba.argmax(axis=1), confidence=proba.max(axis=1))
pandas.concat([out, pandas.DataFrame(proba).add_prefix("p_")], axis=1).to_csv(sys.argv[3], index=False)
"""


def mixtures(model: TrainedModel, n_mixtures: int, size: int) -> None:
    print(f"\n{n_mixtures} simulated mixtures of {size:,} spectra for each shift, with shares from a Dirichlet(0.3).")
    print("Error is half the summed absolute error of the class fractions, in points, on the same mixtures.")
    print("shift  withheld  counted  corrected  ratio  counted, ok only  coverage  of shares over 1%")
    for shift in (0, 0.25, 0.5, 0.75, 1, 2):
        rng, errors, covered, shares = np.random.default_rng(0), [], [], []
        for seed in range(n_mixtures):
            asked = dict(zip(model.classes, rng.dirichlet(np.full(len(model.classes), 0.3)), strict=True))
            frame = simulate.mixture(asked, size, seed=1000 + seed, shift=shift)
            truth = frame["label"].value_counts(normalize=True).reindex(model.classes, fill_value=0).to_numpy()
            run = Classification(model, [frame.drop(columns="label")], ReadOptions(), ClassifyOptions())
            for _ in run.batches():
                pass
            table = run.composition().query("by == 'all' and status == 'ok'")
            if not table["withheld"].iloc[0]:
                estimates = (table["fraction"], table["corrected"], table["fraction"] / table["fraction"].sum())
                errors.append([50 * np.abs(estimate - truth).sum() for estimate in estimates])
                covered += list((table["corrected_low"] <= truth) & (truth <= table["corrected_high"]))
                shares += list(truth)
        line = f"{shift:>5}{n_mixtures - len(errors):>10}"
        if errors:
            counted, corrected, among_ok = np.mean(errors, axis=0)
            line += f"{counted:>9.2f}{corrected:>11.2f}{corrected / counted:>7.2f}{among_ok:>18.2f}"
            line += f"{np.mean(covered):>10.1%}{np.mean(covered, where=np.array(shares) > 0.01):>19.1%}"
        print(line, flush=True)


def axis() -> None:
    print("\nSubsets that the mass-axis check stops. Each is one run of neighboring rows.")
    rng = np.random.default_rng(0)
    for name, peaks, labeled, y, cases in _axis_cases():
        roots = transform(labeled.astype(np.float32), "sqrt")
        check = MassAxis(PeakAxis(peaks), np.array([roots[y == k].mean(axis=0) for k in np.unique(y)]))
        for case, x in cases.items():
            z, found = transform(x[np.count_nonzero(x, axis=1) > 1].astype(np.float32), "sqrt"), []
            for size in (5, 20, 100, 1000):
                if size < len(z):
                    means = [z[start : start + size].mean(axis=0) for start in rng.integers(len(z) - size, size=100)]
                    found.append(f"{sum(map(bool, check.faults(np.array(means)))):>3} of {size:,}")
            print(f"{name:<10}{case:<34}per 100 subsets: {', '.join(found)} rows", flush=True)


def _axis_cases() -> Iterator[tuple[str, tuple[str, ...], NDArray, NDArray, dict[str, NDArray]]]:
    known, fresh, drifted = (
        simulate.draw(4000, seed=s, shift=shift, drift=1 + shift) for s, shift in enumerate((0, 0, 2))
    )
    cases = {"sound": fresh.counts, "sound, by class": fresh.counts[np.argsort(fresh.y)]}
    cases |= {"sound, drifted, by class": drifted.counts[np.argsort(drifted.y)]}
    cases |= {f"off by {factor}": _rebinned(fresh.counts, factor) for factor in (0.99, 1.006, 1.012)}
    if folder := os.environ.get("SPMS_TEST_DATA"):
        names, peaks = ("labeled", "ambient", "ambient_miscalibrated"), list(simulate.PEAKS)
        labeled, good, bad = (pd.read_csv(Path(folder, "atofms_milwaukee", f"{name}.csv")) for name in names)
        bank = pd.read_parquet(Path(folder, "massbank_negative", "spectra.parquet"))
        spectra = bank.select_dtypes("number").to_numpy()[:, -300:]
        cases |= {"sound, ATOFMS": good[peaks].to_numpy(), "sound, MassBank": spectra[:, : len(peaks)]}
        real = {"sound": good, "sound, by class": labeled.sort_values("label"), "miscalibrated": bad}
        yield "ATOFMS", simulate.PEAKS, labeled[peaks].to_numpy(), labeled["label"].to_numpy(), {
            **{name: frame[peaks].to_numpy() for name, frame in real.items()},
            "sound, MassBank": cases["sound, MassBank"],
            "sound, simulated, by class": cases["sound, by class"],
        }  # fmt: skip
        label = bank["label"].fillna("").to_numpy()
        seen = (pd.factorize(bank["compound"])[0] % 3 > 0) & (label != "")
        others = spectra[~seen][np.argsort(bank["compound"][~seen].to_numpy(), kind="stable")]
        all_peaks = tuple(f"-{mz}" for mz in range(1, 301))
        yield "MassBank", all_peaks, spectra[seen], label[seen], {"sound, new compounds": others}
    yield "simulated", simulate.PEAKS, known.counts, known.y, cases


def _rebinned(x: NDArray, factor: float) -> NDArray:
    masses = np.arange(1, x.shape[1] + 1)
    return x @ (np.rint(masses * factor)[:, None] == masses).astype(np.float32)


def speed(workspace: Workspace, name: str, n_rows: int, folder: Path) -> None:
    import xgboost

    big, small, booster, out = (folder / file for file in ("big.csv", "small.csv", "bare.ubj", "out.csv"))
    with table_writer(big) as write:
        for seed, start in enumerate(range(0, n_rows, 100_000), 1):
            write(simulate.simulate(seed=seed, labeled=0, unlabeled=100_000)[1].head(min(100_000, n_rows - start)))
    dataset = load_dataset(workspace, name)
    rows = np.flatnonzero(dataset.y >= 0)
    xgboost.XGBClassifier(n_estimators=300, max_depth=6).fit(dataset.dense(rows), dataset.y[rows]).save_model(booster)

    print(f"\n{n_rows:,} spectra, CSV to CSV, whole processes on {os.cpu_count()} cores.")
    print(f"{'':<34}{'seconds':>8}{'speed-up':>10}{'peak GB':>9}")
    classify = [
        sys.executable,
        "-m",
        "spms",
        "classify",
        name,
        big,
        "--out",
        out,
        "--overwrite",
        "--workspace",
        workspace.root,
    ]
    commands = {
        "pandas and XGBoost": [sys.executable, "-c", _BARE, booster, big, out],
        f"spms classify ({load_model(workspace, name).name})": classify,
        "spms classify --model control": [*classify, "--model", "control"],
    }
    bare = None
    for title, command in commands.items():
        seconds, peak = _measured(list(map(str, command)))
        bare = bare or seconds
        print(f"{title:<34}{seconds:>8.1f}{bare / seconds:>10.2f}{peak / 1e9:>9.2f}", flush=True)

    frame = pd.read_csv(big, nrows=10_000)
    frame.to_csv(small, index=False)
    for which in ("first", "second"):
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            spms.classify_spectra(name, frame, workspace=workspace.root)
        print(f"{len(frame):,} spectra, {which} Python call: {time.perf_counter() - began:.2f} s")
    _browser(workspace, name, small, len(frame))


def _measured(command: list[str]) -> tuple[float, int]:
    """Seconds, and the most resident bytes seen in a look every 20 ms."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.")
    return time.perf_counter() - start, peak


def _browser(workspace: Workspace, name: str, file: Path, n_rows: int) -> None:
    from playwright.sync_api import sync_playwright

    from benchmarks.pages import LAPTOP, PATIENCE, dashboard, find_chromium, wait_until_drawn

    if not (chromium := find_chromium()):
        print("There is no Chromium on PATH, so the browser was not timed.")
        return
    with dashboard(workspace.root) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport=LAPTOP)
        for which in ("first", "second", "third"):
            page.goto(f"{server.url}/classify?{urlencode({'dataset': name})}")
            wait_until_drawn(page, "Classify")
            start = time.perf_counter()
            page.locator("input[type=file]").set_input_files(file)
            page.get_by_text(f"of {n_rows:,} particles").wait_for(timeout=1000 * PATIENCE)
            wait_until_drawn(page, "Classify")
            print(f"{n_rows:,} spectra, {which} upload to drawn composition: {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--dataset", help="default: the newest simulated one with a read round")
    parser.add_argument("--parts", default="mixtures,axis,speed")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the timed file")
    parser.add_argument("--model", help="for the mixtures; default: that of spms classify")
    parser.add_argument("--mixtures", type=int, default=20)
    parser.add_argument("--mixture-size", type=int, default=10_000)
    arguments = parser.parse_args()
    if not (arguments.workspace / "spms.duckdb").exists():
        parser.error(f"{arguments.workspace} is not a workspace")
    workspace = Workspace(arguments.workspace)
    read = workspace.rows("SELECT dataset FROM ledger WHERE simulated AND state = 'read' ORDER BY read_at DESC")
    if not (name := arguments.dataset or next((name for (name,) in read), None)):
        parser.error(f"{arguments.workspace} has no read round of simulated data")
    model = load_model(workspace, name, arguments.model)
    print(f"Simulated data. Model: {model.name} of {name}, round {model.round}.")
    with tempfile.TemporaryDirectory() as folder:
        parts: dict[str, Callable[[], None]] = {
            "mixtures": partial(mixtures, model, arguments.mixtures, arguments.mixture_size),
            "axis": axis,
            "speed": partial(speed, workspace, name, arguments.rows, Path(folder)),
        }
        if unknown := set(arguments.parts.split(",")) - set(parts):
            parser.error(f"--parts takes {', '.join(parts)}, got {', '.join(unknown)}")
        for part in arguments.parts.split(","):
            parts[part]()


if __name__ == "__main__":
    main()
