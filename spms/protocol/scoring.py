"""From the predictions of a round's test folds to the tables that its read stores."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spms.data.dataset import Dataset
from spms.protocol.comparisons import judged
from spms.protocol.plan import FITTED_ONCE, Planned
from spms.protocol.rounds import Round
from spms.stats import calibration, metrics
from spms.stats.intervals import bootstrap, score_interval
from spms.workspace.fits import StoredFit


@dataclass(frozen=True, eq=False)
class FoldRead:
    """What the models of one test fold said of its `rows`."""

    rows: NDArray[np.intp]
    models: dict[str, Planned]
    probas: dict[str, NDArray[np.float32]]  # (n_seeds, n_rows, n_classes)
    records: dict[str, list[StoredFit]]  # of the reporting fits; a user's estimator has none
    failures: dict[str, str]
    development_keys: dict[str, list[str]] = field(default_factory=dict)  # of an outer fold's selected fits


def tables(dataset: Dataset, current: Round, reads: list[FoldRead]) -> list[tuple[str, pd.DataFrame]]:
    """By name. The predictions of all folds are scored together, as those of one experiment."""
    assert current.plan is not None
    rows = np.concatenate([read.rows for read in reads])
    outer_fold = np.repeat(np.arange(1, len(reads) + 1), [len(read.rows) for read in reads])
    y, particles = dataset.y[rows], dataset.particles.iloc[rows]
    probas = {model: np.concatenate([read.probas[model] for read in reads], axis=1) for model in current.trained}
    predicted = [proba.argmax(axis=2) for proba in probas.values()]
    resampled = dict(zip(probas, bootstrap(y, predicted, dataset.bundles[rows], outer_fold=outer_fold), strict=True))

    found = [("comparisons", judged(current.plan, resampled, current.n_pool))]
    for model, proba in probas.items():
        seeds = [member.seed for member in current.trained[model].members]
        interval = score_interval(resampled[model])
        notes = [
            FITTED_ONCE if len(seeds) == 1 else "",
            *dict.fromkeys(note for read in reads for record in read.records.get(model, []) for note in record.notes),
        ]
        score = {
            "low": interval.low,
            "high": interval.high,
            "note": " ".join(filter(None, notes)),
            "fit_keys": [record.key for record in reads[0].records.get(model, [])],
        }
        own = {
            "scores": pd.DataFrame([score]),
            "seed_scores": pd.DataFrame(_seed_score(y, one) for one in proba).assign(seed=seeds),
            "reliability": _reliability(y, proba),
            "predictions": pd.concat(
                _predictions(particles, dataset.classes, one).assign(seed=seed, outer_fold=outer_fold)
                for seed, one in zip(seeds, proba, strict=True)
            ),
        }
        found += [(name, table.assign(model=model)) for name, table in own.items()]
    for number, read in enumerate(reads, 1) if current.design == "all" else ():
        found += [(name, table.assign(outer_fold=number)) for name, table in _of_outer_fold(dataset, current, read)]
    return found


def _of_outer_fold(dataset: Dataset, current: Round, read: FoldRead) -> Iterator[tuple[str, pd.DataFrame]]:
    """Its own scores, on the classes that it holds. It gets no verdict: only the whole was planned to have one."""
    assert current.plan is not None
    predicted = [read.probas[model].argmax(axis=2) for model in current.trained]
    found = bootstrap(dataset.y[read.rows], predicted, dataset.bundles[read.rows], present_only=True)
    resampled = dict(zip(current.trained, found, strict=True))
    scores = (
        {
            "model": model,
            "n_test": len(read.rows),
            "macro_f1": resampled[model].by_seed.mean(),
            "dev_macro_f1": read.models[model].dev_macro_f1,
            "config": json.dumps(read.models[model].config),
            "length": read.models[model].length,
            "fit_keys": read.development_keys[model],
        }
        for model in resampled
    )
    yield "outer_scores", pd.DataFrame(scores)
    yield "outer_comparisons", judged(current.plan, resampled, current.n_pool).drop(columns=["verdict", "note"])


def _predictions(particles: pd.DataFrame, classes: tuple[str, ...], proba: NDArray[np.float32]) -> pd.DataFrame:
    return particles[["particle_id", "label"]].assign(
        row=particles.index, predicted=pd.array(classes)[proba.argmax(axis=1)], confidence=proba.max(axis=1)
    )


def _seed_score(y: NDArray[np.int64], proba: NDArray[np.float32]) -> dict[str, float]:
    predicted, confidence = proba.argmax(axis=1), proba.max(axis=1)
    counts = metrics.confusion(y, predicted, proba.shape[1])
    return {
        "macro_f1": float(metrics.macro_f1(counts)),
        "accuracy": float(metrics.accuracy(counts)),
        "balanced_accuracy": float(metrics.balanced_accuracy(counts)),
        "ece": calibration.ece(confidence, predicted == y),
        "ece_floor": calibration.ece_floor(confidence),
    }


def _reliability(y: NDArray[np.int64], probas: NDArray[np.float32]) -> pd.DataFrame:
    n, claimed, achieved = calibration.binned(probas.max(axis=2).ravel(), (probas.argmax(axis=2) == y).ravel())
    bins = np.flatnonzero(n)
    return pd.DataFrame(
        {
            "bin": bins,
            "particles": n[bins] / len(probas),
            "confidence": claimed[bins] / n[bins],
            "accuracy": achieved[bins] / n[bins],
        }
    )
