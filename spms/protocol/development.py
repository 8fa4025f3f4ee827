"""From a dataset and a round's folds to the arrays that fits may see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.models.base import POOL, Development
lazy from spms.data.dataset import Dataset
lazy from spms.protocol.rounds import TEST, free_pool


def development_rows(dataset: Dataset, folds: pd.DataFrame) -> NDArray[np.intp]:
    """The dataset's rows that fits may see: the labeled ones, then the pool."""
    tested = folds["fold"] == TEST
    return np.concatenate([folds.loc[~tested, "row"], free_pool(dataset, folds.loc[tested, "row"].to_numpy())])


def development(dataset: Dataset, folds: pd.DataFrame) -> Development:
    """The development set and its pool."""
    return Developments.of(dataset, [folds])[0]


@dataclass(frozen=True, eq=False)
class Developments:
    """One for each outer fold. Each is built when it is asked for, so that a process holds the spectra only once."""

    x: csr_array
    y: NDArray[np.int64]
    bundles: NDArray[np.int64]
    n_classes: int
    parts: list[tuple[NDArray[np.intp], NDArray[np.int8], float]]  # rows, their inner folds, and the intensity unit

    @classmethod
    def of(cls, dataset: Dataset, outer_folds: Sequence[pd.DataFrame]) -> Self:
        parts = []
        for folds in outer_folds:
            inner, rows = folds.loc[folds["fold"] != TEST, "fold"], development_rows(dataset, folds)
            fold = np.concatenate([inner, np.full(len(rows) - len(inner), POOL)]).astype(np.int8)
            parts.append((rows, fold, intensity_unit(dataset, folds)))
        return cls(dataset.x, dataset.y, dataset.bundles, len(dataset.classes), parts)

    def __getitem__(self, index: int) -> Development:
        rows, fold, unit = self.parts[index]
        bundle = pd.factorize(self.bundles[rows])[0]
        return Development(in_unit(self.x[rows], unit), self.y[rows], fold, bundle, self.n_classes)


def intensity_unit(dataset: Dataset, folds: pd.DataFrame) -> float:
    """The median base peak of the labeled development spectra."""
    labeled = folds.loc[folds["fold"] != TEST, "row"].to_numpy()
    return float(np.median(dataset.x[labeled].max(axis=1).toarray()))


def in_unit(x: NDArray[np.float64] | csr_array, unit: float) -> NDArray[np.float32]:
    """Divide before rounding to float32, so that counts and grams give a model the same numbers."""
    scaled = (x / unit).astype(np.float32)
    return scaled.toarray() if isinstance(scaled, csr_array) else scaled
