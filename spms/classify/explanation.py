"""Why a spectrum got its call: its nearest labeled spectrum, its class's average, and the peaks that decided."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.classify.trained import TrainedModel
from spms.data.dataset import Dataset
from spms.data.ions import candidate_ions

_MAX_TRIED, _MAX_DECIDING = 60, 5
_SURE = 1e-6  # probabilities are float32, so log-odds beyond this are rounding


@dataclass(frozen=True, eq=False)
class Library:
    """Labeled spectra that may be shown."""

    x: csr_array
    y: NDArray[np.int64]
    names: NDArray[np.str_]

    @classmethod
    def of_dataset(cls, dataset: Dataset, hidden: NDArray[np.bool_]) -> Library:
        rows = np.flatnonzero((dataset.y >= 0) & ~hidden)
        return cls(dataset.x[rows], dataset.y[rows], dataset.particles["particle_id"].to_numpy()[rows])

    @classmethod
    def of_model(cls, model: TrainedModel) -> Library:
        """An imported model brings a sample of its training set."""
        roots, y = model.reference.examples, model.reference.example_class
        return cls(csr_array(np.square(roots, dtype=np.float64)), y, np.full(len(y), "from the model's file"))

    def nearest(self, spectrum: NDArray[np.float64]) -> tuple[int, float]:
        """The row with the highest cosine on square roots, and that cosine."""
        cosines = self.x.sqrt() @ np.sqrt(spectrum / spectrum.sum()) / np.sqrt(self.x.sum(axis=1))
        return int(cosines.argmax()), float(cosines.max())


def deciding_peaks(model: TrainedModel, spectrum: NDArray[np.float64]) -> pd.DataFrame:
    """The peaks whose removal, one at a time, most lowers the log-odds of the likeliest class."""
    n_peaks = np.count_nonzero(spectrum)
    tried = np.argsort(-spectrum, kind="stable")[: min(n_peaks, _MAX_TRIED) if n_peaks > 1 else 0]
    variants = np.tile(spectrum, (len(tried) + 1, 1))
    variants[np.arange(len(tried)) + 1, tried] = 0
    proba = model.proba(variants).astype(np.float64)
    own = proba[:, proba[0].argmax()]
    log_odds = np.log(own + _SURE) - np.log(proba.sum(axis=1) - own + _SURE)
    table = pd.DataFrame(
        {
            "peak": [model.peaks[index] for index in tried],
            "ions": [candidate_ions(model.peaks[index]) for index in tried],
            "share": spectrum[tried] / spectrum.sum(),
            "probability_without": own[1:],
            "likeliest_without": np.array(model.classes)[proba[1:].argmax(axis=1)],
            "log_odds_lost": log_odds[0] - log_odds[1:],
        }
    )
    return table[table["log_odds_lost"] > 0.01].nlargest(_MAX_DECIDING, "log_odds_lost").reset_index(drop=True)
