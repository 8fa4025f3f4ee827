"""The ensemble as a scikit-learn classifier, over the fits and the blend that the audit uses."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from spms.data.copies import copies_within
from spms.data.fingerprint import fingerprints
from spms.data.peaks import PeakAxis
from spms.data.sketch import sketch
from spms.data.split import assign_folds, bundles
from spms.estimator_inputs import RandomState, intensity_scale, numbered, seeds
from spms.methods.space import Config
from spms.models.base import N_FOLDS, POOL, Budget, Development, Member, State
from spms.models.ensemble import PARTS, Ensemble, weigh
from spms.protocol.plan import DEVELOPMENT_SEEDS, PRESETS


class EnsembleClassifier(ClassifierMixin, BaseEstimator):
    """Three networks, an SVM and boosted trees on spectra, one a row, blended by weights that are fitted out of fold.

    It is the model `ensemble` of an audit. Rows with `y == -1` are ignored. Columns should be in order of m/z, since
    one network reads the spacings of peaks.

    Parameters
    ----------
    preset : "quick" or "full", which set the length of training as in an audit. "smoke" only shows that it runs.
    random_state : an integer makes the fit repeat exactly.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_ : as usual in scikit-learn.
    blend_ : the weight of each part, by name.
    state_ : the trained parts, as named arrays.
    folds_ : each row's inner fold, or -1 for an unlabeled row.
    scale_ : the labeled rows' median base peak, which takes the unit out of the intensities.
    """

    def __init__(self, preset: str = "quick", *, random_state: RandomState = None) -> None:
        self.preset = preset
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """The inner folds part no copies of a spectrum, and no rows of one of the `groups`, such as runs or days."""
        if self.preset not in PRESETS:
            raise ValueError(f"preset must be one of {tuple(PRESETS)}, got {self.preset!r}")
        x, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        group = np.full(len(x), None) if groups is None else np.asarray(groups, object)
        if group.shape != (len(x),):
            raise ValueError(f"groups must hold one value for each of the {len(x)} rows, got shape {group.shape}")
        classes, targets = numbered(labels)
        if len(classes) < 2:
            raise ValueError(f"y must hold at least two classes, got 1 class: {classes[0]}")
        labeled = targets != POOL
        x, targets, (seed,) = x[labeled], targets[labeled], seeds(self.random_state, 1)
        scale, bundle = intensity_scale(x), _bundles(x, targets, group[labeled])
        fold = assign_folds(targets, bundle, N_FOLDS, seed=seed).astype(np.int8)
        data = Development((x / scale).astype(np.float32), targets, fold, bundle, len(classes))

        self.blend_, self.state_, _ = train_ensemble(data, PRESETS[self.preset].at_size(len(x)).budget, seed)
        self.classes_, self.scale_, self.folds_ = classes, scale, np.full(len(labeled), POOL)
        self.folds_[labeled] = fold
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self, "state_")
        x = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return Ensemble().predict(self.state_, self.blend_, (x / self.scale_).astype(np.float32))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        numbers = self.predict_proba(X).argmax(axis=1)
        return self.classes_[numbers]


def train_ensemble(data: Development, budget: Budget, seed: int) -> tuple[Config, State, list[NDArray[np.float32]]]:
    """An audit's steps in one process: the blend, the parts trained on every label, and each fold's probabilities.

    A class that lies in one fold alone is trained on, but is not scored, so it has no say in the blend.
    """
    held_out = [Member(data.split(fold).known(data.y), seed + DEVELOPMENT_SEEDS[0], fold) for fold in range(N_FOLDS)]
    scored = np.isin(np.arange(len(data.y)), np.concatenate([member.split.scored for member in held_out]))
    if (n_scored := len(np.unique(data.y[scored]))) < 2:
        raise ValueError(
            "The blend is fitted on held-out rows, so at least two classes must each have two different spectra, in "
            f"different groups. That holds for {n_scored} of {data.n_classes} classes. Give more rows or finer groups."
        )
    kind, n_threads = Ensemble(), torch.get_num_threads()
    try:
        with threadpool_limits(1):  # as in an audit, so that the result does not depend on the number of cores
            parts = [[fit.proba for fit in kind.fit(data, {"part": part}, held_out, budget)] for part in PARTS]
            config, probas = weigh(replace(data, fold=np.where(scored, data.fold, POOL).astype(np.int8)), parts)
            (fit,) = kind.fit(data, config, [data.member(None, seed)], budget)
    finally:
        torch.set_num_threads(n_threads)
    return config, fit.state, probas


def _bundles(x: NDArray[np.floating], y: NDArray[np.int64], group: NDArray[Any]) -> NDArray[np.int64]:
    """As for an imported file that has no ids, times or sizes."""
    heights, peaks = csr_array(np.abs(x), dtype=np.float64), PeakAxis(f"peak {column}" for column in range(x.shape[1]))
    absent = {"particle_id": None, "time": pd.NaT, "size": np.nan}
    particles = pd.DataFrame({"label": y.astype(str), "n_peaks": np.diff(heights.indptr), **absent})
    copies = copies_within(sketch(heights, peaks, particles), fingerprints(heights, peaks))
    return bundles(pd.Series(group), copies.sure, pd.Series(copies.likely))
