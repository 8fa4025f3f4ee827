"""The models' own numerical code against the libraries that it stands in for: python -m benchmarks.libraries

Times are CPU seconds of one thread. Real sets come from the folder in SPMS_TEST_DATA, and are skipped without it.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.stats import binned_statistic
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.ensemble import load
from spms.data.simulate import draw
from spms.models import boosting, kernels
from spms.models.rows import class_weights
from spms.models.transforms import transform
from spms.models.xgboost_runtime import xgboost
from spms.stats.calibration import N_BINS, binned

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Rivals = Iterator[tuple[str, Callable[[], object], Callable[[], object]]]  # the job, ours, and the library's

_FIVE_CLASSES = {"Na Feldspar": 1, "K Feldspar": 2, "Feldspar cSA": 1, "Feldspar cSOA": 1, "Illite": 2}


def predicting(z: Floats, y: NDArray[np.int64]) -> Rivals:
    gamma, cost, n_classes = _gamma(z), 16 * class_weights(y, 0.75), int(y.max()) + 1
    some = z[:: len(z) // 3000 + 1]
    yield "RBF kernel", partial(kernels.rbf, some, some, gamma), partial(rbf_kernel, some, some.copy(), gamma)

    state = kernels.train(z, y, cost, n_classes, gamma, exact=True)
    model = SVC(gamma=gamma).fit(z, y, sample_weight=cost)
    yield "SVM, predicting", partial(kernels.margins, state, some), partial(model.predict, some)

    params = {"objective": "multi:softprob", "num_class": n_classes, "max_depth": 4, "max_bin": 32, "nthread": 1}
    booster = xgboost.train(params, xgboost.DMatrix(z, label=y, missing=0.0, nthread=1), 40)
    trees = boosting._save(booster) | {"class_sizes": np.bincount(y)}
    ours = partial(boosting.Boosting().proba, trees, z)
    yield "boosted trees, predicting", ours, partial(booster.inplace_predict, z, missing=0.0)

    proba = ours()
    confidence, correct = proba.max(axis=1), proba.argmax(axis=1) == y
    scipys = partial(binned_statistic, -confidence, [np.ones(len(y)), confidence, correct], "sum", N_BINS, (-1, 0))
    yield "calibration bins", partial(binned, confidence, correct), scipys


def approximating(z: Floats, y: NDArray[np.int64]) -> Rivals:
    ours = partial(kernels.train, z, y, 16 * class_weights(y, 0.75), int(y.max()) + 1, _gamma(z), exact=False)
    yield "Nyström SVM, fitting", ours, patch.object(kernels, "_nystroem", _liblinear)(ours)


def _liblinear(features: Floats, kernel: Doubles, sign: Doubles, cost: Doubles) -> kernels.Pair:
    """The same objective, with a loose tolerance and a Cholesky factor, since `Nystroem` would spend an SVD."""
    root = cholesky(kernel + 1e-3 * np.eye(len(kernel)), lower=True).astype(np.float32)
    whitened = solve_triangular(root, features.T, lower=True, check_finite=False).T
    model = LinearSVC(C=0.5, dual=False, tol=1e-2).fit(whitened, sign, sample_weight=cost)
    return solve_triangular(root.T, model.coef_[0]), float(model.intercept_[0])


def _gamma(z: Floats) -> float:
    return 0.5 / float(z.var(axis=0).sum())


def _simulated(n: int, shares: dict[str, int] | None = None) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    sample = draw(n, shares=shares, duplicates=0)
    return sample.counts, np.unique(sample.y, return_inverse=True)[1]


def _real(name: str) -> tuple[Doubles, NDArray[np.int64]]:
    dataset = load(name, Path(os.environ["SPMS_TEST_DATA"]))
    rows = np.flatnonzero(dataset.y >= 0)
    return dataset.dense(rows), dataset.y[rows]


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    sets: list[tuple[str, Callable[[Floats, NDArray[np.int64]], Rivals], tuple[NDArray, NDArray[np.int64]]]] = [
        ("simulated", predicting, _simulated(16_000)),
        ("simulated", approximating, _simulated(60_000)),
        ("simulated", approximating, _simulated(60_000, _FIVE_CLASSES)),
    ]
    if "SPMS_TEST_DATA" in os.environ:
        sets += [("MassBank", predicting, _real("massbank")), ("titanium", approximating, _real("icp_titanium"))]
    rows = []
    for name, rivals, (x, y) in sets:
        with threadpool_limits(1):
            for job, *sides in rivals(transform(x.astype(np.float32), "cbrt"), y):
                n_repeats = 3 if rivals is predicting else 1
                ours, theirs = np.min([[_seconds(side) for side in sides] for _ in range(n_repeats)], axis=0)
                rows.append((job, name, len(y), y.max() + 1, ours, theirs, theirs / ours))
    table = pd.DataFrame(rows, columns=["job", "set", "spectra", "classes", "spms", "library", "library / spms"])
    print(table.sort_values("job", kind="stable").to_string(index=False, float_format="%.3g"))


if __name__ == "__main__":
    main()
