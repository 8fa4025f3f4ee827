"""A file to try a model on."""

import numpy as np
import pandas as pd

from spms.classify.trained import TrainedModel
from spms.data import simulate
from spms.data.dataset import Dataset
from spms.data.export import table_bytes
from spms.readers import Upload

_SIMULATED_ROWS, _MAX_POOL_ROWS = 3_000, 10_000
_SEED = 2024  # not the demo's


def has_example(model: TrainedModel, dataset: Dataset | None) -> bool:
    return _fits_simulator(model) or (dataset is not None and bool(dataset.pool.any()))


def example(model: TrainedModel, dataset: Dataset | None) -> Upload:
    """A fresh mixture for a model of the simulator's classes; for any other, the dataset's own pool."""
    if _fits_simulator(model):
        weights = np.random.default_rng(_SEED).permutation(0.75 ** np.arange(len(model.classes)))
        table = simulate.mixture(dict(zip(model.classes, weights, strict=True)), _SIMULATED_ROWS, seed=_SEED)
        return Upload("simulated-example.csv", table_bytes(table.rename(columns={"label": "simulated_class"}), ".csv"))
    assert dataset is not None
    rows = np.flatnonzero(dataset.pool)[:_MAX_POOL_ROWS]
    metadata = dataset.metadata.iloc[rows].reset_index(drop=True)
    filled = metadata.loc[:, metadata.astype("str").fillna("").ne("").any()]
    peaks = pd.DataFrame(dataset.dense(rows), columns=list(dataset.peaks))
    return Upload("unlabeled-pool.csv", table_bytes(pd.concat([filled, peaks], axis=1), ".csv"))


def _fits_simulator(model: TrainedModel) -> bool:
    return model.simulated and model.peaks.names == simulate.PEAKS and set(model.classes) <= set(simulate.CLASSES)
