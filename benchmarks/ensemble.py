"""The ensemble against default trees, and how honest its answers are: python -m benchmarks.ensemble [--sets A,B]

Outer split k is the test fold that round k of an audit would seal, so the splits of a set do not overlap. Every model
trains on the rest. The ensemble is one reporting seed of a quick audit, as `spms classify` uses it. Real sets come
from the folder in SPMS_TEST_DATA.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from spms.classify.model import TrainedModel
from spms.data.dataset import FINGERPRINTS, Dataset, build
from spms.data.filter import Filter
from spms.data.simulate import simulate
from spms.data.spectra import align
from spms.ensemble_estimator import train_ensemble
from spms.models import ENSEMBLE, family
from spms.models.base import Budget, Development
from spms.models.safeguards import Calibrator
from spms.protocol.development import development, in_unit, intensity_unit
from spms.protocol.out_of_fold import joined
from spms.protocol.plan import PRESETS
from spms.protocol.rounds import TEST, draw_folds
from spms.readers import ReadOptions, Upload, read_spectra
from spms.stats.calibration import ece, ece_floor
from spms.stats.metrics import confusion, macro_f1

SPLITS = {"atofms": 7, "massbank_grouped": 3, "massbank": 3, "demo": 3, "icp_titanium": 3}
_SINGLE = ("svm", "xgboost", "control")  # untuned, on the demo


def load(name: str, folder: Path) -> Dataset:
    if name == "demo":
        labeled, pool = (Upload("demo.csv", table.to_csv(index=False).encode()) for table in simulate())
        return build(read_spectra([labeled], unlabeled=[pool]), Filter(min_peaks=2), "none")
    if name == "atofms":
        return build(read_spectra([folder / "atofms_milwaukee" / "labeled.csv"]), Filter(), "none")
    if name == "icp_titanium":
        files = sorted((folder / name).glob("*.csv"))
        return build(read_spectra(files, ReadOptions(label_from_filename=True)), Filter())
    spectra = read_spectra([folder / "massbank_negative" / "spectra.parquet"])
    return build(spectra, Filter(), "compound" if name == "massbank_grouped" else "none")


def outer_splits(dataset: Dataset, n_splits: int) -> Iterator[pd.DataFrame]:
    unread = dataset.y >= 0
    for number in range(1, n_splits + 1):
        folds = draw_folds(dataset, unread, number)
        unread[folds.loc[folds["fold"] == TEST, "row"]] = False
        yield folds


def train(dataset: Dataset, folds: pd.DataFrame, data: Development, budget: Budget) -> TrainedModel:
    config, state, probas = train_ensemble(data, budget, seed=0)
    fingerprints = dataset.particles[FINGERPRINTS].to_numpy()[folds.loc[folds["fold"] != TEST, "row"]]
    safeguards = Calibrator(data, fingerprints).fit(*joined(data, probas), calibrated=True)
    about = dataset.peaks, dataset.classes, intensity_unit(dataset, folds), dataset.filter, dataset.simulated
    return TrainedModel(ENSEMBLE, 0, config, state, safeguards, *about)


def measure(name: str, dataset: Dataset, folds: pd.DataFrame, folder: Path) -> dict[str, float]:
    test, rest = (folds.loc[(folds["fold"] == TEST) == wanted, "row"].to_numpy() for wanted in (True, False))
    x, y, data = dataset.dense(test), dataset.y[test], development(dataset, folds)
    budget = PRESETS["quick"].at_size(len(rest)).budget

    def f1(predicted: NDArray[np.int64]) -> float:
        return float(macro_f1(confusion(y, predicted, data.n_classes)))

    model = train(dataset, folds, data, budget)
    judged = model.judge(x)
    predicted, confidence = judged.proba.argmax(axis=1), judged.proba.max(axis=1)
    found = {"ensemble": f1(predicted)}
    defaults = {"default forest": RandomForestClassifier(random_state=0), "default XGBoost": XGBClassifier(n_jobs=1)}
    for title, default in defaults.items():
        found[title] = f1(default.fit(dataset.dense(rest), dataset.y[rest]).predict(x))
    for single in _SINGLE if name == "demo" else ():
        kind = family(single)
        (fit,) = kind.fit(data, kind.default(budget), [data.member(None, 0)], budget)
        found[single] = f1(kind.predict(fit.state, kind.default(budget), in_unit(x, model.intensity_unit)).argmax(1))
    found |= {
        "ECE": ece(confidence, predicted == y),
        "ECE floor": ece_floor(confidence),
        "coverage": judged.candidates[np.arange(len(y)), y].mean(),
        "candidates": judged.candidates.sum(axis=1).mean(),
        "familiar unknown": judged.unknown.mean(),
        "left-out detection": model.reference.left_out_detection.mean(),
    }
    if name == "atofms":
        found["library refused"] = refused(model, folder / "massbank_negative" / "spectra.parquet")
    return found


def refused(model: TrainedModel, path: Path) -> float:
    """The share of a file's spectra that are rejected or unknown."""
    spectra = read_spectra([path], ReadOptions(expect=model.peaks, polarity="negative"))
    x = align(spectra, model.peaks, missing_as_zero=True).x
    kept = (x > 0).sum(axis=1) >= model.filter.min_peaks
    return float(1 - (~model.judge(x[kept]).unknown).sum() / len(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", default=",".join(SPLITS), help="default: %(default)s")
    names = parser.parse_args().sets.split(",")
    if unknown := set(names) - set(SPLITS):
        parser.error(f"there is no set {unknown.pop()!r}")
    folder = os.environ.get("SPMS_TEST_DATA", "")
    for name in names:
        if name != "demo" and not folder:
            print(f"\n{name}: skipped, since SPMS_TEST_DATA does not name a folder of real spectra")
            continue
        dataset = load(name, Path(folder))
        with threadpool_limits(1):
            rows = [measure(name, dataset, folds, Path(folder)) for folds in outer_splits(dataset, SPLITS[name])]
        table = pd.DataFrame(rows, index=[f"split {number}" for number in range(1, len(rows) + 1)])
        better = table[["default forest", "default XGBoost"]].mean().idxmax()
        table["ahead of the better default"] = table["ensemble"] - table[better]
        table = pd.concat([table, table.agg(["mean", "sem"])]).T
        error = (1 - table.at["ensemble", "mean"]) / (1 - table.at["default XGBoost", "mean"])
        print(f"\n{name}{' (simulated)' if dataset.simulated else ''}\n{table.to_string(float_format='%.3f')}")
        print(f"1 - macro-F1 is {error:.2f} of default XGBoost's", flush=True)


if __name__ == "__main__":
    main()
