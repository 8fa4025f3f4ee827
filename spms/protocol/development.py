"""From a dataset and a round's folds to the arrays that fits may see."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spms.data.dataset import Dataset
from spms.models.base import POOL, Development
from spms.protocol.rounds import TEST, free_pool


def development_rows(dataset: Dataset, folds: pd.DataFrame) -> NDArray[np.intp]:
    """The dataset's rows that fits may see: the labeled ones, then the pool."""
    tested = folds["fold"] == TEST
    return np.concatenate([folds.loc[~tested, "row"], free_pool(dataset, folds.loc[tested, "row"].to_numpy())])


def development(dataset: Dataset, folds: pd.DataFrame) -> Development:
    """The development set and its pool."""
    inner, rows = folds[folds["fold"] != TEST], development_rows(dataset, folds)
    return Development(
        x=in_unit(dataset.x[rows], intensity_unit(dataset, folds)),
        y=dataset.y[rows],
        fold=np.concatenate([inner["fold"], np.full(len(rows) - len(inner), POOL)]).astype(np.int8),
        bundle=pd.factorize(dataset.bundles[rows])[0],
        n_classes=len(dataset.classes),
    )


def intensity_unit(dataset: Dataset, folds: pd.DataFrame) -> float:
    """The median base peak of the labeled development spectra."""
    labeled = folds.loc[folds["fold"] != TEST, "row"].to_numpy()
    return float(np.median(dataset.x[labeled].max(axis=1).toarray()))


def in_unit(x: NDArray[np.float64] | csr_array, unit: float) -> NDArray[np.float32]:
    """Divide before rounding to float32, so that counts and grams give a model the same numbers."""
    scaled = (x / unit).astype(np.float32)
    return scaled.toarray() if isinstance(scaled, csr_array) else scaled
